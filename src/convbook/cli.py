"""The command line: it parses, calls and prints. Keras loads only when a command needs it."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from convbook import ConvbookError, catalogue, start

app = typer.Typer(
    help="Train and evaluate AlexNet, Network In Network and DenseNet.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Data = Annotated[str, Option(metavar="NAME", help="`sample`, or a tensorflow-datasets name.")]
Limit = Annotated[int | None, Option(min=1, metavar="N", help="Keep N images of each split.")]
Replicas = Annotated[
    int | None,
    Option(min=1, metavar="N", help="Devices that share a batch; by default all GPUs."),
]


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


def _summary(test: dict[str, Any]) -> str:
    return f"error {test['error']:.2f}%, top-5 {test['top5_error']:.2f}%, {test['count']} images"


@app.command("list")
def list_models() -> None:
    """Show the models' names."""
    print(f"{'MODEL':18}{'INPUT':11}DESCRIPTION")
    for name, entry in catalogue.MODELS.items():
        print(f"{name:18}{f'{entry.side}x{entry.side}x{entry.channels}':11}{entry.summary}")
    for name, summary in catalogue.FAMILIES.items():
        print(f"{name:18}{'32x32x3':11}{summary}")


@app.command()
def train(
    model: Annotated[str, Argument(metavar="MODEL", help="A name from `convbook list`.")],
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="The run folder.")],
    recipe: Annotated[str, Option(metavar="short|paper", help="How to train.")] = "short",
    epochs: Annotated[int | None, Option(min=1, metavar="N", help="Stretch the schedule.")] = None,
    batch_size: Annotated[int | None, Option(min=1, metavar="N", help="Over all replicas.")] = None,
    rate: Annotated[float | None, Option(help="The highest learning rate.")] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Fixes every random draw.")] = 0,
    limit: Limit = None,
    holdout: Annotated[
        int | None, Option(min=1, metavar="N", help="Test on N training images, for tuning.")
    ] = None,
    option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Change the network, as in lrn=false.")
    ] = None,
    weights: Annotated[str | None, Option(metavar="FILE", help="First weights.")] = None,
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
    catalogue.lookup(model)
    changes: dict[str, Any] = {"epochs": epochs, "batch_size": batch_size, "rate": rate}
    options = _pairs(option) | ({"synchronized": True} if sync_batch_norm else {})
    start()
    from convbook import training

    try:
        run = training.train(
            model, data, out, recipe=recipe, seed=seed, limit=limit, holdout=holdout,
            weights=weights, replicas=replicas, precision=precision, xla=xla,
            split_towers=split_towers, checkpoint_seconds=checkpoint_seconds,
            tensorboard=tensorboard, options=options,
            **{name: value for name, value in changes.items() if value is not None},
        )  # fmt: skip
    except KeyboardInterrupt:
        print("Stopped: run the same command again to resume.", file=sys.stderr)
        raise typer.Exit(130) from None
    print(f"{'Held-out' if holdout else 'Test'} {_summary(run.record['test'])}. Saved in {out}")


@app.command()
def evaluate(
    models: Annotated[
        list[str], Argument(metavar="FILE...", help="A model.keras; several form an ensemble.")
    ],
    data: Data,
    ten_crop: Annotated[bool, Option("--ten-crop", help="Average ten views.")] = False,
    replicas: Replicas = None,
    limit: Limit = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure a model's error on a test split."""
    start()
    from convbook import training

    test = training.evaluate(
        models, data, ten_crop=ten_crop, replicas=replicas, limit=limit, verbose=True
    )
    print(json.dumps(test) if as_json else f"Test {_summary(test)}")


def main() -> None:
    """Run a command. A fault that the user can mend is one sentence, not a traceback."""
    try:
        app()
    except ConvbookError as error:
        print(error, file=sys.stderr, flush=True)
        if os.environ.get("TF_CONFIG"):
            os._exit(1)  # a clean exit would wait for workers that may be gone
        sys.exit(1)
