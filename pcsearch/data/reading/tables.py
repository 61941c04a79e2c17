"""Reading a CSV, TSV or xlsx table of images, every cell as text."""

import csv
import io
import zipfile
from pathlib import Path

from pcsearch.data.reading.columns import IMAGE, column_key, find_column
from pcsearch.data.reading.pixels import is_image_name
from pcsearch.data.source import tidy
from pcsearch.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
MAX_TABLE_BYTES = 50 << 20
_HEADER_SEARCH_ROWS = 50

Row = dict[str, str]
Grid = list[list[str]]


def read_table(path: Path) -> list[Row]:
    """One dict a row. The column of file names is renamed 'image'."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the 50 MB limit for a table. Drop unneeded columns.")
    grids = _sheets(path) if path.suffix.lower() == ".xlsx" else _splits(path)
    headed = [(grid, *place) for grid in grids if (place := _locate_header(grid))]
    if not headed:
        raise InputError(
            f"{path} has no header row with a column of images. Name the columns in a row above "
            "the data, and call the one with the file names 'image'."
        )
    if len(headed) > 1 and path.suffix.lower() == ".xlsx":
        raise InputError(f"{path} lists images on several sheets. Save the one you want alone.")
    grid, top, image_at = max(headed, key=lambda found: len(found[0][found[1]]))
    header = list(grid[top])
    header[image_at] = "image"
    keys = [column_key(name) for name in header if name]
    if twice := sorted({key for key in keys if keys.count(key) > 1}):
        raise InputError(f"{path} has two columns called {twice[0]!r}. Rename one.")
    rows = []
    for line, cells in enumerate(grid[top + 1 :], start=top + 2):
        if any(cells[len(header) :]):
            raise InputError(
                f"Row {line} of {path} has more cells than the header: {cells}. "
                "Put quotes around a value that holds the separator."
            )
        if any(cells) and cells != grid[top]:
            padded = cells + [""] * len(header)
            rows.append({name: cell for name, cell in zip(header, padded, strict=False) if name})
    return rows


def _splits(path: Path) -> list[Grid]:
    """The file as each separator would split it; the header shows which is right."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return [
            [
                [tidy(cell) for cell in row]
                for row in csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)
            ]
            for mark in ",;\t|"
        ]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(
            f"{path} is not UTF-8 CSV text ({error}). Save it as 'CSV UTF-8' or as .xlsx."
        ) from None


def _sheets(path: Path) -> list[Grid]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again.") from None
    return [
        [["" if cell is None else tidy(str(cell)) for cell in row] for row in sheet.values]
        for sheet in book.worksheets
    ]


def _locate_header(grid: Grid) -> tuple[int, int] | None:
    """The header's row and the image column: by a usual name, else above the first file name."""
    previous = None
    for number, cells in enumerate(grid[:_HEADER_SEARCH_ROWS]):
        filled = sum(map(bool, cells))
        if name := find_column(cells, IMAGE):
            below = next((row for row in grid[number + 1 :] if any(row)), [])
            # A title such as 'Image' has one cell, where the rows below it have more.
            if filled > 1 or sum(map(bool, below)) <= 1:
                at = cells.index(name)
                files = [column for column, cell in enumerate(below) if is_image_name(cell)]
                named_file = not files or at in files or files[0] >= len(cells)
                return number, at if named_file else files[0]
        for column, cell in enumerate(cells):
            if is_image_name(cell) and filled > 1:
                usable = previous is not None and sum(map(bool, grid[previous])) > 1
                if previous is None or not usable or column >= len(grid[previous]):
                    return None
                return previous, column
        if filled:
            previous = number
    return None
