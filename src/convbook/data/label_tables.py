"""Tables of file names and labels, as spreadsheets, Kaggle and Roboflow save them."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from convbook.data import listing, photos, roles
from convbook.data.file_names import FileNames
from convbook.errors import ConvbookError

SEPARATORS = ",;\t"
# Headings of the column of labels, where a table has several. Earlier ones go first.
LABEL_HEADINGS = (
    r"labels?",
    r"class(es)?([-_ ]?name)?",
    r"category|target|species|breed|diagnosis",
)
FILE_HEADING = re.compile(r"(file|image|img|photo|path|name|id|[-_ ])+", re.IGNORECASE)
SPLIT_HEADING = re.compile(r"split|set|subset|usage|partition", re.IGNORECASE)
TICKS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}
NAMED_AT_MOST = 10

Cells = dict[int, str]  # by the number of the line


@dataclass(frozen=True)
class Row:
    """A file with its label and, if the table has a column for it, the role of its split."""

    file: Path
    label: str
    role: str | None = None


def _lines(table: Path) -> dict[int, list[str]]:
    """The cells of each line that is not blank, by its number."""
    try:
        text = table.read_text("utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        first = text.splitlines()[:100]
        separator = max(SEPARATORS, key=lambda s: sum(s in line for line in first))
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = [(reader.line_num, [listing.as_text(c.strip()) for c in row]) for row in reader]
    except OSError as error:
        raise ConvbookError(
            f"{table} cannot be read ({error.strerror}): check its name."
        ) from error
    except (UnicodeError, csv.Error) as error:
        raise ConvbookError(f"{table} is no text table in UTF-8: save it as CSV UTF-8.") from error
    return {number: row for number, row in rows if any(row)}


class Table:
    """A table's column of file names, and its other columns with their headings."""

    def __init__(self, path: Path, names: FileNames) -> None:
        self.path, lines = path, _lines(path)
        columns: dict[int, Cells] = defaultdict(dict)
        for number, row in lines.items():
            for place, cell in enumerate(row):
                if cell:
                    columns[place][number] = cell

        def files_named(place: int) -> int:
            return sum(bool(names.find(cell)) for cell in set(columns[place].values()))

        # pandas saves its row numbers first, under no heading, and they may look like files' names.
        top = next(iter(lines.values()), [""])
        unnumbered = [place for place in columns if place or top[0]]
        file_column = max(unnumbered, key=files_named, default=None)
        if file_column is None or not files_named(file_column):
            raise ConvbookError(
                f"{path} names none of the images in {names.root}: give a table with a column of "
                "their file names and a column of labels."
            )
        files = columns.pop(file_column)
        others = [cells for place, cells in columns.items() if place in unnumbered]
        header = _header_line(files, others, names)
        self.files = {number: name for number, name in files.items() if number > header}
        self.has_header = header > 0
        self.columns = [
            (cells.get(header, ""), {n: cell for n, cell in cells.items() if n in self.files})
            for cells in others
        ]

    def take_roles(self) -> Cells:
        """The role of each line, if a column says which split it is in."""
        for heading, cells in self.columns:
            found = {number: roles.role_of(cell) or "" for number, cell in cells.items()}
            if SPLIT_HEADING.fullmatch(heading) and found and all(found.values()):
                self.columns.remove((heading, cells))
                return found
        return {}

    def _candidates(self) -> tuple[list[tuple[str, Cells]], list[Cells]]:
        """The columns that may hold the labels, and those into which a second label has spilt."""
        if self.has_header:
            spilt = [cells for heading, cells in self.columns if not heading]
            return [column for column in self.columns if column[0]], spilt
        full = [cells for _, cells in self.columns if 2 * len(cells) >= len(self.files)]
        spilt = [cells for _, cells in self.columns if 2 * len(cells) < len(self.files)]
        # Beside a column of words, numbers are something else, such as the corners of a box.
        words = [cells for cells in full if not all(map(str.isdecimal, cells.values()))]
        return [("", cells) for cells in words or full], spilt

    def label_reader(self) -> Callable[[int], list[str]]:
        """A function from the number of a line to its labels."""
        headed, spilt = self._candidates()
        cells = (cell.lower() for _, own in headed for cell in own.values())
        has_only_ticks = self.has_header and all(cell in TICKS for cell in cells)
        if len(headed) > 1 and has_only_ticks and not _named_label(headed):  # a column a class
            return lambda n: [name for name, own in headed if TICKS[own.get(n, "").lower()]]
        chosen = headed[0][1] if len(headed) == 1 else _named_label(headed)
        if chosen is None:
            raise ConvbookError(
                f"It is not clear which column of {self.path} holds the labels: give it one that "
                "is headed `label`."
            )
        known = set(chosen.values())

        def labels(number: int) -> list[str]:
            found = [own[number] for own in (chosen, *spilt) if number in own]
            parts = re.split(r"\s*[,;|]\s*", found[0]) if len(found) == 1 else found
            return parts if known.issuperset(parts) else found

        return labels


def _named_label(columns: Sequence[tuple[str, Cells]]) -> Cells | None:
    for pattern in LABEL_HEADINGS:
        found = [cells for name, cells in columns if re.fullmatch(pattern, name, re.IGNORECASE)]
        if found:
            return found[0] if len(found) == 1 else None
    return None


def _header_line(files: Cells, others: Sequence[Cells], names: FileNames) -> int:
    """The line of the headings, below any title. It is 0 if there is none."""
    counts, header = [Counter(cells.values()) for cells in others], 0
    for number, name in files.items():
        if FILE_HEADING.fullmatch(name) and any(number in cells for cells in others):
            return number
        # The line of a missing file has a file's suffix, or a label that other lines have too.
        repeats = any(
            own[cells.get(number, "")] > 1 for own, cells in zip(counts, others, strict=True)
        )
        if names.find(name) or Path(name).suffix.lower() in photos.SUFFIXES or repeats:
            break
        if any(number in cells for cells in others):
            header = number
    return header


def read(table: Path, root: Path, notes: list[str]) -> list[Row]:
    """The files below `root` that have one label. What is left out, and why, joins the `notes`."""
    names = FileNames(root, table.parent)
    found = Table(table, names)
    role_of_line, labels_of = found.take_roles(), found.label_reader()
    faults: dict[str, list[str]] = defaultdict(list)
    lines_of: dict[Path, list[int]] = defaultdict(list)
    for number, name in found.files.items():
        matches = names.find(name)
        if len(matches) > 1:
            raise ConvbookError(
                f"Line {number} of {table} names {name}, which may be {matches[0]} or "
                f"{matches[1]}: write each file's folder and suffix."
            )
        if matches:
            lines_of[matches[0]].append(number)
        else:
            faults["Left out, as there is no such file"].append(f"{name} (line {number})")

    rows = []
    for file, numbers in lines_of.items():
        labels = sorted({label for number in numbers for label in labels_of(number)})
        lines = f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
        where = f"{found.files[numbers[0]]} ({lines})"
        if len(labels) > 1:
            faults["Left out, with more than one label"].append(f"{where}: {' and '.join(labels)}")
        elif not labels:
            faults["Left out, with no label"].append(where)
        else:
            rows.append(Row(file, labels[0], role_of_line.get(numbers[0])))
            if len(numbers) > 1:
                faults["Repeated, and counted once"].append(where)
    if unlisted := [str(file) for file in names.images if file not in lines_of]:
        faults["Left out, as no line names them"] = unlisted

    for fault, cases in faults.items():
        more = f"; and {len(cases) - NAMED_AT_MOST} more" * (len(cases) > NAMED_AT_MOST)
        notes.append(f"{table}: {fault}: {'; '.join(cases[:NAMED_AT_MOST])}{more}.")
    if not rows:
        raise ConvbookError(f"No image has exactly one label in {table}: give each of them one.")
    return rows
