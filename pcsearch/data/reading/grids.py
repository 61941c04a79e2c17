"""A CSV, TSV or xlsx file as rows of text, before anything is known of their meaning."""

import csv
import io
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pcsearch.data.source import tidy
from pcsearch.errors import InputError

SEPARATORS = ",;\t|"
MAX_TABLE_BYTES = 50 << 20
MAX_CELLS = 20_000_000


class Line(NamedTuple):
    """`number` is the one that an editor or a spreadsheet shows."""

    number: int
    cells: list[str]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 CSV text ({error}). Save it as 'CSV UTF-8' or as .xlsx."
        ) from None


def split_lines(
    path: Path, text: str, separator: str, names_image: Callable[[str], bool]
) -> Iterator[Line]:
    """The rows that are not empty. A quote that swallows other rows is refused."""
    # An open quote takes in this last line too, which shows that it was never closed.
    end = "\0"
    reader = csv.reader(io.StringIO(f"{text}\n{end}"), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            swallowed = [line for cell in cells for line in cell.split("\n")[1:]]
            for line in swallowed:
                pieces = line.split(separator)
                like_a_row = len(pieces) >= len(cells) or len(pieces) > 2
                if line == end or (like_a_row and any(names_image(tidy(one)) for one in pieces)):
                    raise _open_quote(path, number)
            tidied = [tidy(cell) for cell in cells]
            if any(tidied):
                yield Line(number, tidied)
            number = reader.line_num + 1
    except csv.Error:
        # The only fault that the reader finds is a cell of over 128 kB.
        raise _open_quote(path, number) from None


def read_sheets(path: Path) -> dict[str, list[Line]]:
    """The rows of each sheet that is not hidden."""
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
