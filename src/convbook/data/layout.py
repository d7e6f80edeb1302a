"""Finding the classes and the splits of a folder's images, as people really keep them."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from convbook.data import label_tables, listing, roles
from convbook.errors import ConvbookError

type Classes = dict[str, list[str]]  # the files of each class
TABLES_OF_A_SPLIT = ("_classes.csv", "val_annotations.txt")  # Roboflow's and Tiny-ImageNet's


@dataclass
class Layout:
    """Image files by class. `test` is empty unless the folder has a ready-made split.

    Attributes:
        others: The files that are no images.
        notes: What the user should be told.
    """

    train: Classes = field(default_factory=dict)
    test: Classes = field(default_factory=dict)
    others: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def take(self, splits: dict[str, tuple[Path | str, Classes]]) -> None:
        """Choose what to train and to test on, from the name and the classes of each role."""
        self.train = dict(sorted(splits["train"][1].items()))
        for role in (role for role in ("validation", "test") if role in splits):
            name, classes = splits[role]
            if self.test:
                self.notes.append(f"{name} is kept back: name it to `evaluate` at the very end.")
                continue
            self.test = {label: files for label, files in sorted(classes.items()) if files}
            if unknown := [label for label in self.test if label not in self.train]:
                raise ConvbookError(
                    f"The class {unknown[0]!r} is only in {name}, the {role} split: "
                    "give it training images too, or remove it."
                )


def _own_table(folder: Path) -> Path | None:
    return next((folder / name for name in TABLES_OF_A_SPLIT if (folder / name).is_file()), None)


def _unwrap(folder: Path, classes: frozenset[str] = frozenset()) -> Path:
    """Step into the only folder with images if it holds folders, as unzipping leaves it."""
    for _ in range(32):  # a link may lead in a circle
        folders, images = listing.level(folder)
        folders = list(filter(listing.has_images, folders))
        if images or len(folders) != 1 or listing.as_text(folders[0].name) in classes:
            break
        inner_folders, inner_images = listing.level(folders[0])
        if not inner_folders or (inner_images and len(inner_folders) < 2):
            break
        folder = folders[0]
    return folder


def table_hint(folder: Path) -> str:
    """The end of a message, on how to give labels that are in a table."""
    tables = (path for near in (folder, folder.parent) for path in sorted(near.glob("*.csv")))
    table = min(tables, key=lambda path: "submission" in path.name.lower(), default="FILE.csv")
    return f"or give a table of their labels with `--labels {table}`."


def _classes_in(folder: Path, layout: Layout) -> Classes:
    if table := _own_table(folder):
        found = defaultdict(list)
        for row in label_tables.read(table, folder, layout.notes):
            found[row.label].append(str(row.file))
        return dict(found)
    folders, loose = listing.level(folder)
    if loose:
        raise ConvbookError(
            f"{folder} has {len(loose)} loose images with no class, such as {loose[0].name}: put "
            f"each image in a subfolder that is named for its class, {table_hint(folder)}"
        )
    classes: Classes = {}
    for subfolder in folders:
        images = classes.setdefault(listing.as_text(subfolder.name), [])
        for path in listing.walk(subfolder, frozenset([folder.resolve()])):
            (images if listing.is_image(path) else layout.others).append(str(path))
    return classes


def _is_unlabelled(split: Path, classes: frozenset[str]) -> bool:
    """Whether a split's images are loose, or all in one folder that is no class."""
    names = {listing.as_text(folder.name) for folder in listing.level(split)[0]}
    return not _own_table(split) and len(names) <= 1 and not names & classes


def _from_folders(root: Path, layout: Layout) -> None:
    folders = roles.splits_in(root)
    train = _unwrap(folders.pop("train")) if folders else root
    splits: dict[str, tuple[Path | str, Classes]] = {"train": (train, _classes_in(train, layout))}
    classes = frozenset(splits["train"][1])
    for role in (role for role in ("validation", "test") if role in folders):
        split = _unwrap(folders[role], classes)
        if role == "test" and _is_unlabelled(split, classes):
            layout.notes.append(f"{split} is not used, since its images have no classes.")
        else:  # a third split is kept back, and need not be read
            splits[role] = (split, {} if len(splits) > 1 else _classes_in(split, layout))
    layout.take(splits)


def _from_table(root: Path, table: Path, layout: Layout) -> None:
    folders = roles.suggested(listing.level(root)[0])
    splits: dict[str, tuple[Path | str, Classes]] = {}
    for row in label_tables.read(table, root, layout.notes):
        top = root / row.file.relative_to(root).parts[0]
        role = row.role or folders.get(top, "train")
        name = f"the {role} split of {table}" if row.role else top
        splits.setdefault(role, (name, defaultdict(list)))[1][row.label].append(str(row.file))
    if "train" not in splits:  # a table of test images alone, for `evaluate`
        splits = {"train": splits.get("test") or splits["validation"]}
    layout.take(splits)


def find(folder: Path, labels: Path | None = None) -> Layout:
    """Read a folder with one subfolder a class, perhaps below folders for the splits.

    Args:
        labels: A table that gives each file's class, in place of the subfolders.
    """
    root, layout = _unwrap(folder), Layout()
    # Each split has a table of that name, which is read wherever it lies.
    is_own = labels and labels.name in TABLES_OF_A_SPLIT and labels.is_file()
    if labels and not (is_own and labels.resolve().is_relative_to(root.resolve())):
        _from_table(root, labels, layout)
    else:
        _from_folders(root, layout)
    if not any(layout.train.values()):
        raise ConvbookError(f"{folder} has no images: give it one subfolder of images a class.")
    return layout
