"""Finding a table's header, and its column of images. Every cell is text."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pcsearch.data.pixels import is_image_name
from pcsearch.data.reading import columns, grids
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.grids import Line
from pcsearch.data.reading.image_column import find_image_column, sample
from pcsearch.data.reading.index import FileIndex
from pcsearch.data.reading.walking import MAX_IMAGES, survey
from pcsearch.data.source import folded
from pcsearch.errors import InputError, listing

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_HEADER_SEARCH_ROWS = 50
_USUAL_NAMES = (*columns.IMAGE, *columns.LABEL, *columns.GROUP, "id", "name")


@dataclass(frozen=True)
class Table:
    """`numbers` are the rows' lines in the file, and `headings` those of titles."""

    rows: list[Row]
    numbers: list[int]
    image_column: str
    headings: list[int]
    other_sheets: tuple[str, ...] = ()


def read_table(path: Path) -> list[Row]:
    """One dict a row, with the cell that names its file under 'image'."""
    table = open_table(path, FileIndex(survey(path.parent)))
    return [row | {"image": row[table.image_column]} for row in table.rows]


def open_table(
    path: Path, index: FileIndex, *, image_column: str | None = None, label: str | None = None
) -> Table:
    if path.suffix.lower() not in (*TABLE_SUFFIXES, ".txt"):
        raise InputError(
            f"{path} is not a table. Give a folder of images, or a .csv, .tsv or .xlsx file that "
            "lists them. Whole slides must be cut with `pcsearch tile` first."
        )
    require_small_table(path)

    def names_image(cell: str) -> bool:
        return bool(cell and (is_image_name(cell) or index.files(cell) or index.tiles(cell)))

    def table_of(lines: list[Line]) -> Table:
        top = find_header(lines, names_image)
        if top is None:
            raise InputError(
                f"{path} has no header row with a column of images. Name the columns in a row "
                "above the data, and call the one with the file names 'image'."
            )
        rows, numbers = rows_below(path, lines, top)
        if image_column:
            column = columns.require_column(rows[0], image_column, option="--image-column")
        else:
            column = find_image_column(path, rows, index, _label_column(rows[0], label))
        headings = {line.number for line in lines} - {lines[top].number, *numbers}
        return Table(rows, numbers, column, sorted(headings))

    if path.suffix.lower() == ".xlsx":
        return _one_sheet(path, table_of, index, label)
    return table_of(_text_lines(path, names_image))


def require_small_table(path: Path) -> None:
    if path.stat().st_size > grids.MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the 50 MB limit for a table. Drop unneeded columns.")


def _text_lines(path: Path, names_image: Callable[[str], bool]) -> list[Line]:
    """Split at the separator that gives the widest header."""
    text = grids.read_text(path)

    def header_width(separator: str) -> int:
        head: list[Line] = []
        # An open quote is reported below, once the separator is known.
        with suppress(InputError):
            head.extend(
                islice(grids.split_lines(path, text, separator, is_image_name), _HEADER_SEARCH_ROWS)
            )
        if all(len(line.cells) == 1 for line in head):
            return 0
        top = find_header(head, names_image)
        return 0 if top is None else len(head[top].cells)

    separator = max(grids.SEPARATORS, key=header_width)
    lines = grids.split_lines(path, text, separator, names_image)
    return list(islice(lines, MAX_IMAGES + _HEADER_SEARCH_ROWS + 1))


def _one_sheet(
    path: Path, table_of: Callable[[list[Line]], Table], index: FileIndex, label: str | None
) -> Table:
    """The sheet that labels images, where the others hold notes."""
    tables, errors = {}, []
    sheets = grids.read_sheets(path)
    for title in sorted(sheets, key=lambda title: -len(sheets[title])):
        try:
            tables[title] = table_of(sheets[title])
        except InputError as error:
            errors.append(error)

    def merit(table: Table) -> tuple[bool, bool]:
        cells = [row[table.image_column] for row in sample(table.rows)]
        finds_images = any(index.files(cell) or index.tiles(cell) for cell in cells if cell)
        return finds_images, _label_column(table.rows[0], label) is not None

    merits = {title: merit(table) for title, table in tables.items()}
    if not tables or (errors and max(merits.values()) == (False, False)):
        raise errors[0] if errors else InputError(f"{path} has no sheet to read. Unhide one.")
    best = [title for title in tables if merits[title] == max(merits.values())]
    if len(best) > 1:
        raise InputError(
            f"{path} lists images on several sheets ({listing(best)}). Put them on one, or save "
            "the one you want alone."
        )
    others = tuple(title for title, lines in sheets.items() if lines and title != best[0])
    return replace(tables[best[0]], other_sheets=others)


def find_header(lines: Sequence[Line], names_image: Callable[[str], bool]) -> int | None:
    """The line with the most usual column names, or else the one above the first image."""
    head = [[cell for cell in line.cells if cell] for line in lines[:_HEADER_SEARCH_ROWS]]
    # A title has one cell, where the rows below it have more.
    fewest = min(2, max(map(len, head), default=0))
    wide = [at for at, cells in enumerate(head) if len(cells) >= fewest]
    merits = {}
    for at in wide:
        if any(map(is_image_name, head[at])):
            break
        if usual := sum(columns.is_named(cell, _USUAL_NAMES) for cell in head[at]):
            merits[at] = (usual, len(head[at]))
    if merits:
        best = max(merits, key=merits.__getitem__)
        # A row of data can hold a usual name too, as in the classes 'case' and 'control'.
        values = [cell for cell in head[best] if not columns.is_named(cell, _USUAL_NAMES)]
        if best == wide[0] or merits[best][0] > 1 or not any(map(names_image, values)):
            return best
    for above, at in zip([None, *wide], wide, strict=False):
        if any(map(names_image, head[at])):
            return above
    return None


def rows_below(path: Path, lines: Sequence[Line], top: int) -> tuple[list[Row], list[int]]:
    header = lines[top].cells
    counts = Counter(folded(name) for name in header if name)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"{path} has two columns called {twice[0]!r}. Rename one.")
    # A sheet's column may have lost its title, and still hold the images or the patients.
    names = [name or f"column {at}" for at, name in enumerate(header, start=1)]
    rows, numbers = [], []
    for number, cells in lines[top + 1 :]:
        if any(cells[len(header) :]):
            raise InputError(
                f"Row {number} of {path} has more cells than the header: {cells}. "
                "Put quotes around a value that holds the separator."
            )
        if cells != header:
            rows.append(dict.fromkeys(names, "") | dict(zip(names, cells, strict=False)))
            numbers.append(number)
    if not rows:
        raise InputError(f"{path} lists 0 images. Add a row for each below the header.")
    if len(rows) > MAX_IMAGES:
        raise InputError(f"{path} lists over {MAX_IMAGES:,} images, the limit. Use a subset.")
    return rows, numbers


def _label_column(header: Row, label: str | None) -> str | None:
    if label:
        return columns.match_column(header, label)
    return columns.find_column(header, columns.LABEL)
