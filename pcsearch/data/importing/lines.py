"""A CSV, TSV or xlsx file as rows of text, before anything is known of their meaning."""

import csv
import warnings
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from pcsearch.data.text import shape_of, tidy
from pcsearch.errors import InputError

MAX_TABLE_BYTES = 50 << 20
MAX_CELLS = 20_000_000
_SEPARATORS = "\t;|,"  # the one that is rarest within a cell first
_SNIFFED_ROWS = 200
_END = "\0"
# Equal cells then share one string, which is most of a large sheet's memory.
_tidied = lru_cache(1 << 16)(tidy)


class Line(NamedTuple):
    """A row that is not empty. `number` is the one that an editor or a spreadsheet shows."""

    number: int
    cells: list[str]


def read_lines(path: Path) -> dict[str, Iterable[Line]]:
    """The rows of each sheet that is not hidden. A text file is one sheet."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the 50 MB limit for a table. Drop unneeded columns.")
    if path.suffix.lower() == ".xlsx":
        return _workbook_lines(path)
    return {path.name: _split(path, _text_lines(path), _separator(path))}


def _text_lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 CSV text ({error}). Save it as 'CSV UTF-8' or as .xlsx."
        ) from None


def _separator(path: Path) -> str:
    """The one that cuts the most rows into equally many cells."""
    head = list(islice(_text_lines(path), _SNIFFED_ROWS))

    def merit(separator: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):  # an open quote is reported once the separator is known
            widths.update(map(len, csv.reader(head, delimiter=separator, skipinitialspace=True)))
        return max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))

    return max(_SEPARATORS, key=merit)


def _split(path: Path, text: Iterable[str], separator: str) -> Iterator[Line]:
    # An open quote takes in this last line too, which shows that it was never closed.
    reader = csv.reader(chain(text, ["\n", _END]), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if reader.line_num > number and _swallows_rows(cells, separator):
                raise _open_quote(path, number)
            if any(tidied := list(map(_tidied, cells))):
                yield Line(number, tidied)
            number = reader.line_num + 1
    except csv.Error:
        # The only fault that the reader finds is a cell of over 128 kB.
        raise _open_quote(path, number) from None


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Whether a quoted cell holds lines that are shaped as its own row is, and so are no note."""
    first, *others = (line.split(separator) for line in separator.join(cells).split("\n"))
    for pieces in others:
        shapes = zip(map(shape_of, first), map(shape_of, pieces), strict=False)
        alike = any(ours == theirs and "0" in ours for ours, theirs in shapes)
        if pieces == [_END] or (alike and len(pieces) >= min(3, len(cells))):
            return True
    return False


def _workbook_lines(path: Path) -> dict[str, Iterable[Line]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > 4 * MAX_TABLE_BYTES:
                raise InputError(f"{path} unpacks to over 200 MB. Save its one sheet as CSV UTF-8.")
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again.") from None
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    return {sheet.title: _sheet_lines(path, sheet) for sheet in visible}


def _sheet_lines(path: Path, sheet: Any) -> list[Line]:
    texts: dict[int, dict[int, str]] = defaultdict(dict)
    # The public ways through a sheet make every cell up to the furthest one that has a style.
    for (row, column), cell in sheet._cells.items():
        if cell.value is not None and (text := tidy(str(cell.value))):
            texts[row][column] = text
    # A value that is merged down a column belongs to each of those rows.
    for merged in sheet.merged_cells.ranges:
        if text := texts.get(merged.min_row, {}).get(merged.min_col, ""):
            for row in range(merged.min_row, merged.max_row + 1):
                if row in texts:
                    texts[row][merged.min_col] = text
    used = sorted(set[int]().union(*texts.values()))
    if len(used) * len(texts) > MAX_CELLS:
        raise InputError(f"{path} has over {MAX_CELLS:,} cells, the limit. Drop unneeded columns.")
    return [Line(row, [texts[row].get(column, "") for column in used]) for row in sorted(texts)]


def _open_quote(path: Path, number: int) -> InputError:
    return InputError(
        f'Line {number} of {path} opens a quote (") that it does not close, which hides the rows '
        "after it. Remove the quote, or close it."
    )
