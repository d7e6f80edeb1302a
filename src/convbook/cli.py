"""The command line: it parses, calls and prints. Keras loads only when a command needs it."""

import contextlib
import gc
import importlib
import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from convbook import ConvbookError, catalogue, files, reports, start, terminal

app = typer.Typer(
    help="Train, use and test AlexNet, Network In Network and DenseNet.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Data = Annotated[
    str, Option(metavar="NAME|FOLDER", help="`sample`, a TFDS name, or a folder of classes.")
]
Trained = Annotated[str, Argument(metavar="FILE|NAME", help="A model.keras, or MODEL@DATASET.")]
Labels = Annotated[
    Path | None, Option(metavar="FILE.csv", help="A table of the folder's files and their labels.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Limit = Annotated[int | None, Option(min=1, metavar="N", help="Keep N images of each split.")]
Replicas = Annotated[
    int | None,
    Option(min=1, metavar="N", help="Devices that share a batch; by default all GPUs."),
]
Precision = Annotated[
    str, Option(metavar="auto|float32", help="`auto` may run densenet-121 in bfloat16.")
]
Code = Annotated[
    Path | None, Option(metavar="FILE.py", help="Run this first, to define your own layers.")
]


def _start(code: Path | None = None) -> None:
    # Loading makes a million objects that stay for good. The garbage collector would go through
    # them again and again, and once more at the exit.
    gc.disable()
    try:
        with terminal.progress_bar("Loading Keras"):
            start()
            importlib.import_module("convbook.training")
    finally:
        gc.freeze()
        gc.enable()
    if code:
        from convbook.models import user_code

        user_code.File.read(code).run()


def _pairs(assignments: list[str] | None) -> dict[str, Any]:
    """Read NAME=VALUE. A value is JSON, such as 0.5 or false, or else a bare word."""
    pairs = {}
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        if not equals:
            raise ConvbookError(f"{assignment!r} sets nothing: write NAME=VALUE.")
        try:
            value = json.loads(text.lower() if text in ("True", "False") else text)
        except json.JSONDecodeError:
            value = text
        pairs[name.replace("-", "_")] = value
    return pairs


@contextlib.contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped: run the same command again to resume.", file=sys.stderr)
        raise typer.Exit(130) from None


def _save(figure: Any, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with files.atomic(path) as partial:
            figure.savefig(partial, metadata=files.OUR_PICTURE)
    except OSError as error:
        raise ConvbookError(f"{path} cannot be written ({error.strerror}): use another.") from error


@app.command("list")
def list_models() -> None:
    """Show the models' names."""
    rows = [(n, "x".join(map(str, e.input_shape)), e.summary) for n, e in catalogue.MODELS.items()]
    rows += [(name, "32x32x3", summary) for name, summary in catalogue.FAMILIES.items()]
    print(terminal.table([("MODEL", "INPUT", "DESCRIPTION"), *rows], 3), end="\n\n")
    print(terminal.table([("TRAINED", "FOR"), *catalogue.PRETRAINED.items()], 2))


@app.command()
def train(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A name from `convbook list`, or FILE.py:FUNCTION.")
    ],
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="The run folder.")],
    labels: Labels = None,
    recipe: Annotated[
        str | None,
        Option(
            metavar="muon|short|paper|fine-tune|head",
            help="How to train. MODEL or MODEL:paper borrows a recipe.",
        ),
    ] = None,
    epochs: Annotated[int | None, Option(min=1, metavar="N", help="Stretch the schedule.")] = None,
    batch_size: Annotated[int | None, Option(min=1, metavar="N", help="Over all replicas.")] = None,
    rate: Annotated[float | None, Option(help="The highest learning rate.")] = None,
    size: Annotated[
        int | None, Option(min=1, metavar="N", help="Scale the images' shorter side to N pixels.")
    ] = None,
    mirror: Annotated[
        bool | None,
        Option(help="Swap left and right at random; by default where known to be safe."),
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Fixes every random draw.")] = 0,
    limit: Limit = None,
    holdout: Annotated[
        int | None, Option(min=1, metavar="N", help="Test on N training images, for tuning.")
    ] = None,
    option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Change the network, as in lrn=false.")
    ] = None,
    weights: Annotated[str | None, Option(metavar="FILE|NAME", help="Fine-tune these.")] = None,
    replicas: Replicas = None,
    precision: Annotated[str, Option(metavar="auto|float32|bfloat16|float16")] = "auto",
    xla: Annotated[bool | None, Option(help="Compile each step; by default on GPUs.")] = None,
    sync_batch_norm: Annotated[
        bool, Option("--sync-batch-norm", help="Pool batch statistics over the replicas.")
    ] = False,
    split_towers: Annotated[
        bool, Option("--split-towers", help="Put AlexNet's towers on two devices.")
    ] = False,
    checkpoint_seconds: Annotated[float, Option(min=0, help="Between checkpoints.")] = 300,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Write TensorBoard logs.")] = False,
) -> None:
    """Train a model. The same command continues an interrupted run."""
    if ".py" not in model:
        catalogue.lookup(model)  # so that a wrong name is refused before Keras loads
    changes: dict[str, Any] = {"epochs": epochs, "batch_size": batch_size, "rate": rate}
    changes |= {"frame": size, "mirror": mirror}
    options = _pairs(option) | ({"synchronized": True} if sync_batch_norm else {})
    _start()
    from convbook import training

    with _resumable():
        run = training.train(
            model, data, out, recipe=recipe, seed=seed, limit=limit, holdout=holdout,
            labels=labels, weights=weights, replicas=replicas, precision=precision, xla=xla,
            split_towers=split_towers, checkpoint_seconds=checkpoint_seconds,
            tensorboard=tensorboard, options=options,
            **{name: value for name, value in changes.items() if value is not None},
        )  # fmt: skip
    summary = reports.summary(run.record["test"])
    print(terminal.plain(f"{'Held-out' if holdout else 'Test'} {summary}. Saved in {out}"))


@app.command()
def evaluate(
    models: Annotated[
        list[str],
        Argument(metavar="FILE|NAME...", help="A trained model; several form an ensemble."),
    ],
    data: Data,
    labels: Labels = None,
    ten_crop: Annotated[bool, Option("--ten-crop", help="Average ten views.")] = False,
    replicas: Replicas = None,
    limit: Limit = None,
    confusion: Annotated[
        Path | None, Option(metavar="FILE.png", help="Save the confusion matrix.")
    ] = None,
    mistakes: Annotated[int, Option(min=0, metavar="N", help="List the N surest mistakes.")] = 0,
    precision: Precision = "auto",
    as_json: Json = False,
    code: Code = None,
) -> None:
    """Measure a model's error on a test split, in all and in each class."""
    if confusion and confusion.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ConvbookError(f"{confusion} is no name for a picture: end it in .png, .svg or .pdf.")
    if confusion:
        files.check_picture_is_ours(confusion)
    _start(code)
    from convbook import training

    found = training.assess(
        models, data, labels=labels, ten_crop=ten_crop, replicas=replicas, limit=limit,
        precision=precision, verbose=True,
    )  # fmt: skip
    test, worst = found.test, found.mistakes(mistakes)
    if as_json:
        print(json.dumps(test | ({"mistakes": worst} if mistakes else {})))
    else:
        print(reports.classes(test), end="\n\n")
        if worst:
            print(reports.mistakes(worst), end="\n\n")
        print(f"Test {reports.summary(test)}")
    if confusion:
        with terminal.progress_bar("Drawing the confusion matrix"):
            from convbook import figures

            _save(figures.confusion(found), confusion)


def _save_pictures(model: Any, answers: Sequence[Any], folder: Path) -> None:
    paths = [folder / f"{n:04}-{answer.path.stem[:50]}.png" for n, answer in enumerate(answers, 1)]
    photos = {answer.path.resolve() for answer in answers}
    for path in paths:
        files.check_picture_is_ours(path)
        if path.resolve() in photos:
            raise ConvbookError(
                f"{path} is one of the images, and would be replaced: write elsewhere."
            )
    with terminal.progress_bar("Drawing the pictures", len(paths)) as bar:
        from convbook import figures

        for path, figure in zip(paths, figures.predictions(model, answers), strict=True):
            _save(figure, path)
            bar.advance()


@app.command()
def predict(
    model: Trained,
    paths: Annotated[list[Path], Argument(metavar="IMAGE|FOLDER...", readable=False)],
    top: Annotated[int, Option(min=1, metavar="K", help="Classes for each image.")] = 3,
    pictures: Annotated[
        Path | None,
        Option(metavar="DIR", help="Save a picture of each answer, with its class map."),
    ] = None,
    as_json: Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV, with a row for each image.")] = False,
    precision: Precision = "auto",
    code: Code = None,
) -> None:
    """Classify images. A file that cannot be read is named, and the rest still are classified."""
    if as_json and as_csv:
        raise ConvbookError("The answers are printed in one format: choose --json or --csv.")
    _start(code)
    from convbook import training

    with terminal.progress_bar("Opening the model"):
        loaded, answers, faults = training.Classifier.of(training.load(model)), [], 0
    for answer in training.predict(loaded, paths, top, verbose=True, precision=precision):
        if answer.fault:
            faults += 1
            terminal.remark(f"Left out {answer.path}: {answer.fault}.")
        else:
            answers.append(answer)
    if as_json:
        print(json.dumps([answer.as_json() for answer in answers]))
    elif as_csv:
        print(reports.predictions_as_csv(answers, min(top, len(loaded.classes))), end="")
    elif answers:
        print(reports.predictions(answers))
    if pictures:
        _save_pictures(loaded, answers, pictures)
    if faults:
        raise typer.Exit(1)


@app.command()
def export(
    model: Trained,
    kind: Annotated[str, Option("--format", metavar="keras|saved-model|onnx|litert")],
    out: Annotated[Path, Option(metavar="PATH", help="The new file or folder.")],
    code: Code = None,
) -> None:
    """Write a model that runs without convbook, with its class names and its input beside it."""
    _start(code)
    from convbook import training
    from convbook.inference.export import check_request

    check_request(kind, out)
    with terminal.progress_bar("Converting the model"):
        loaded = training.load(model)
        names = training.export(loaded, kind, out)
    print(terminal.plain(f"Wrote {out}, {names} and {out}.input.json."))
    print(reports.export_input(training.Classifier.of(loaded)))


@app.command()
def reproduce(
    claims: Annotated[
        list[str] | None,
        Argument(metavar="[CLAIM...]", help="Claims, or alexnet, nin or densenet; by default all."),
    ] = None,
    scale: Annotated[str, Option(metavar="quick|short|paper", help="How much to train.")] = "quick",
    out: Annotated[Path, Option(metavar="DIR", help="Keeps the runs.")] = Path("runs"),
    seeds: Annotated[int | None, Option(min=1, metavar="N", help="At most N seeds.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say how long it takes.")] = False,
    recorded: Annotated[bool, Option("--recorded", help="Show the shipped results.")] = False,
) -> None:
    """Test the papers' claims. The same command continues where it was stopped."""
    _start()
    from convbook import claims as library

    names = claims or []
    if recorded:
        print(library.recorded(*names))
        return
    with _resumable():
        table = library.reproduce(*names, scale=scale, out=out, seeds=seeds, dry_run=dry_run)
    print(table)
    if any(result.failed for result in table):
        raise typer.Exit(1)


def main() -> None:
    """Run a command. A fault that the user can mend is one sentence, not a traceback."""
    try:
        app()
    except ConvbookError as error:
        terminal.remark(str(error))
        if os.environ.get("TF_CONFIG"):
            os._exit(1)  # a clean exit would wait for workers that may be gone
        sys.exit(1)
