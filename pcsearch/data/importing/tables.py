"""A file's rows as columns under their headings. Every cell is text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from pcsearch.data import headings
from pcsearch.data.cohort import Columns
from pcsearch.data.importing.lines import Line, read_lines
from pcsearch.data.importing.walking import MAX_IMAGES
from pcsearch.data.pixels import is_image_name
from pcsearch.data.text import folded, is_missing
from pcsearch.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_HEADER_SEARCH_ROWS = 50
_ROWS_AT_ONCE = 1000
_USUAL_NAMES = (*headings.IMAGE, *headings.LABEL, "id")


class NoImagesError(InputError):
    """A table was read, and it lists no image."""


@dataclass(frozen=True)
class Sheet:
    """`numbers` are the rows' lines in the file, and `titles` those of any titles."""

    name: str
    columns: Columns
    numbers: list[int]
    titles: list[int]


def read_sheets(path: Path) -> list[Sheet]:
    """Those of a file's sheets that are tables, the longest first."""
    if path.suffix.lower() not in (*TABLE_SUFFIXES, ".txt"):
        raise InputError(f"{path} is not a table. Save it as .xlsx, .csv or .tsv.")
    sheets, faults = [], []
    for name, lines in read_lines(path).items():
        try:
            sheets.append(_sheet(path, name, lines))
        except InputError as error:
            faults.append(error)
    if not sheets:
        raise faults[0] if faults else InputError(f"{path} has no sheet to read. Unhide one.")
    return sorted(sheets, key=lambda sheet: -len(sheet.numbers))


def _sheet(path: Path, name: str, lines: Iterable[Line]) -> Sheet:
    lines = iter(lines)
    head = list(islice(lines, _HEADER_SEARCH_ROWS))
    if not head:
        raise NoImagesError(f"{path} is empty. Name the columns in a row, and add the data below.")
    top = _header_among(path, head)
    header = head[top].cells
    counts = Counter(folded(heading) for heading in header if heading)
    if twice := [heading for heading, count in counts.items() if count > 1]:
        raise InputError(f"{path} has two columns called {twice[0]!r}. Rename one.")
    # A column may have lost its title, and still hold the images or the patients.
    names = [heading or f"column {at}" for at, heading in enumerate(header, start=1)]
    sheet = Sheet(name, {name: [] for name in names}, [], [line.number for line in head[:top]])
    below = chain(head[top + 1 :], lines)
    while some := list(islice(below, _ROWS_AT_ONCE)):
        _add_rows(path, sheet, header, some)
    if not sheet.numbers:
        raise NoImagesError(f"{path} has no row below its header. Add the images or patients.")
    return sheet


def _add_rows(path: Path, sheet: Sheet, header: list[str], lines: list[Line]) -> None:
    rows = []
    for number, cells in lines:
        if any(cells[len(header) :]):
            raise InputError(
                f"Row {number} of {path} has more cells than the header: {cells}. "
                "Put quotes around a value that holds the separator."
            )
        if cells == header:
            sheet.titles.append(number)
        else:
            rows.append(cells[: len(header)] + [""] * (len(header) - len(cells)))
            sheet.numbers.append(number)
    for column, more in zip(sheet.columns.values(), zip(*rows, strict=True), strict=False):
        column.extend(more)
    if len(sheet.numbers) > MAX_IMAGES:
        raise InputError(f"{path} has over {MAX_IMAGES:,} rows, the limit. Use a subset.")


def _header_among(path: Path, head: Sequence[Line]) -> int:
    """The row with the most cells that are words, and are unlike the others of their column.

    A title has fewer cells than that, and a row of data has cells that recur in other rows.
    """

    def pattern(cell: str) -> str:
        return re.sub(r"\d+", "0", cell)

    def is_comment(cells: Sequence[str]) -> bool:
        return cells[0].startswith("#")

    rows = {tuple(line.cells) for line in head if not is_comment(line.cells)}
    counts = Counter((at, pattern(cell)) for cells in rows for at, cell in enumerate(cells))

    def merit(line: Line) -> tuple[int, bool, int]:
        words = [
            cell
            for at, cell in enumerate(line.cells)
            if counts[at, pattern(cell)] <= 2 and re.search(r"[^\W\d]", cell)
            if not is_missing(cell) and not is_image_name(cell)
        ]
        usual = sum(bool(headings.id_kind(c)) or headings.is_named(c, _USUAL_NAMES) for c in words)
        return len(words), not is_comment(line.cells), usual

    best = max(head, key=merit)
    if not merit(best)[0] or any(map(is_image_name, best.cells)):
        raise InputError(f"{path} has no header row. Name the columns in a row above the data.")
    return head.index(best)
