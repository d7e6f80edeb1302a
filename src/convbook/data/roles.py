"""Telling the folders of a ready-made split from the folders of classes."""

import re
from pathlib import Path

from convbook.data import listing
from convbook.errors import ConvbookError

WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation", "holdout", "heldout"), "test"),
}
# Such as "Train", "cars_train", "TestSet", "hold-out" and "val2017".
NAME = re.compile(
    rf"(?P<before>.*[-_. ]|(?-i:.*[a-z](?=[A-Z])))??(?P<word>{'|'.join(WORDS)}|h[eo]ld[-_ ]out)"
    r"(?:[-_ ]?(?:set|data|dataset|images|imgs|split))?(?P<after>[-_. ].*|\d+)?",
    re.IGNORECASE,
)


def _parts(name: str) -> tuple[str, str] | None:
    """The role that a name suggests, and the rest of the name apart from numbers."""
    if not (match := NAME.fullmatch(name)):
        return None
    rest = re.sub(r"[\W\d_]", "", f"{match['before'] or ''}{match['after'] or ''}").casefold()
    return WORDS[re.sub(r"[-_ ]", "", match["word"]).lower()], rest


def role_of(name: str) -> str | None:
    """Whether a name suggests "train", "validation" or "test"."""
    return (_parts(name) or (None,))[0]


def _inner_names(folder: Path) -> set[str]:
    """The names of the subfolders, if those hold all of a folder's images."""
    folders, images = listing.level(folder)
    return set() if images else {inner.name for inner in folders}


def suggested(folders: list[Path]) -> dict[Path, str]:
    """The role of each of some sibling folders that is a split. If they are classes, nothing.

    "train" beside "bus" and "car" is a class, and so are "freight train" and "test tube".
    """
    named = {folder: parts for folder in folders if (parts := _parts(folder.name))}
    for rest in sorted({rest for _, rest in named.values()}):
        roles = {folder: role for folder, (role, other) in named.items() if other == rest}
        if len(set(roles.values())) > 1:
            return roles
    roles = {folder: role for folder, (role, _) in named.items()}
    if len(roles) == len(folders) > 1 and all(len(_inner_names(folder)) > 1 for folder in folders):
        return roles
    # A lone name is a split if it has the look of one: classes below it, and no images of its own.
    fewest_classes = 2 if len(folders) > 1 else 1
    return {
        folder: role
        for folder, (role, rest) in named.items()
        if not rest and len(_inner_names(folder)) >= fewest_classes
    }


def splits_in(root: Path) -> dict[str, Path]:
    """The ready-made splits in a folder by their role, or nothing if it holds classes."""
    folders, loose = listing.level(root)
    folders = list(filter(listing.has_images, folders))
    if not (roles := suggested(folders)):
        return {}
    strays = [folder for folder in folders if folder not in roles]
    if strays or loose or len(set(roles.values())) < len(roles) or "train" not in roles.values():
        names = ", ".join(path.name for path in [*roles, *strays, *loose[:1]])
        training = next((folder for folder in roles if roles[folder] == "train"), next(iter(roles)))
        raise ConvbookError(
            f"{root} holds {names}, which are neither classes nor one set of splits: give "
            f"{training} as the data, or keep one folder each for training, validation and test. "
            f"If {training.name} is a class, rename it."
        )
    return {role: folder for folder, role in roles.items()}
