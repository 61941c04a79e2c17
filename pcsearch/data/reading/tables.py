"""Finding a table's header, and its column of images. Every cell is text."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pcsearch.data.reading import columns, grids
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.grids import Line
from pcsearch.data.reading.index import FileIndex
from pcsearch.data.reading.masks import is_mask_column
from pcsearch.data.reading.pixels import is_image_name
from pcsearch.data.reading.walking import MAX_IMAGES, survey
from pcsearch.data.source import folded
from pcsearch.errors import InputError, listing

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_HEADER_SEARCH_ROWS = 50
_SAMPLED_ROWS = 200
_USUAL_NAMES = (*columns.IMAGE, *columns.LABEL, *columns.GROUP, "id", "name")


@dataclass(frozen=True)
class Table:
    """`numbers` are the rows' lines in the file."""

    rows: list[Row]
    numbers: list[int]
    image_column: str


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
            "lists them. Whole slides must be cut into fields of view first."
        )
    if path.stat().st_size > grids.MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the 50 MB limit for a table. Drop unneeded columns.")

    def names_image(cell: str) -> bool:
        return bool(cell and (is_image_name(cell) or index.files(cell) or index.tiles(cell)))

    def table_of(lines: list[Line]) -> Table:
        rows, numbers = _rows(path, lines, _find_header(lines, names_image))
        if image_column:
            column = columns.require_column(rows[0], image_column, option="--image-column")
        else:
            column = _find_image_column(path, rows, index, label)
        return Table(rows, numbers, column)

    if path.suffix.lower() == ".xlsx":
        return _one_sheet(path, table_of, index, label)
    text = grids.read_text(path)

    def header_width(separator: str) -> int:
        head: list[Line] = []
        # An open quote is reported below, once the separator is known.
        with suppress(InputError):
            head.extend(
                islice(grids.split_lines(path, text, separator, is_image_name), _HEADER_SEARCH_ROWS)
            )
        top = _find_header(head, names_image)
        return 0 if top is None else len(head[top].cells)

    separator = max(grids.SEPARATORS, key=header_width)
    lines = grids.split_lines(path, text, separator, names_image)
    return table_of(list(islice(lines, MAX_IMAGES + _HEADER_SEARCH_ROWS + 1)))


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
        cells = [row[table.image_column] for row in _sample(table.rows)]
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
    return tables[best[0]]


def _find_header(lines: Sequence[Line], names_image: Callable[[str], bool]) -> int | None:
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
        return max(merits, key=merits.__getitem__)
    for above, at in zip([None, *wide], wide, strict=False):
        if any(map(names_image, head[at])):
            return above
    return None


def _rows(path: Path, lines: Sequence[Line], top: int | None) -> tuple[list[Row], list[int]]:
    if top is None:
        raise InputError(
            f"{path} has no header row with a column of images. Name the columns in a row above "
            "the data, and call the one with the file names 'image'."
        )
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


def _find_image_column(path: Path, rows: list[Row], index: FileIndex, label: str | None) -> str:
    """By its usual name if that leads to images, or else by where the cells lead."""
    sample = _sample(rows)
    label_column = _label_column(rows[0], label)
    cells_of = {
        column: {row[column] for row in sample} - {""}
        for column in rows[0]
        if column != label_column and not is_mask_column(columns.column_key(column))
    }
    with_endings = {
        column: cells
        for column, cells in cells_of.items()
        if 2 * sum(map(is_image_name, cells)) > len(cells)
    }
    usual = {column: cells_of[column] for column in cells_of if _is_usual(column)}

    def files(cell: str) -> list[str]:
        return [name for name in index.files(cell) if is_image_name(name)]

    def tiles(cell: str) -> list[str]:
        return list(index.tiles(cell))

    for candidates, find in (
        ({column: usual[column] for column in usual if column in with_endings}, files),
        (with_endings | usual, files),
        (usual, tiles),
        (cells_of, files),
        (cells_of, tiles),
    ):
        if best := _leading_furthest(candidates, find):
            if column := columns.find_column(best, columns.IMAGE):
                return column
            if len(set(best.values())) == 1:
                return next(iter(best))
            raise InputError(
                f"In {path}, the columns {listing(best)} all name images. Choose one with "
                "--image-column."
            )
    # Every file is missing, which is reported name by name.
    if column := columns.find_column(usual, columns.IMAGE) or next(iter(with_endings), None):
        return column
    raise InputError(
        f"No column of {path} names an image, or a folder of images, below {path.parent}. Put "
        "the table above its images, or name the column with --image-column. The columns are: "
        f"{listing(rows[0])}."
    )


def _leading_furthest(
    candidates: dict[str, set[str]], find: Callable[[str], list[str]]
) -> dict[str, frozenset[tuple[str, ...]]]:
    """The columns in which the most cells lead somewhere, with where they lead."""
    targets = {
        column: frozenset(tuple(names) for names in map(find, cells) if names)
        for column, cells in candidates.items()
    }
    most = max(map(len, targets.values()), default=0)
    return {column: names for column, names in targets.items() if len(names) == most > 0}


def _is_usual(column: str) -> bool:
    return columns.is_named(column, columns.IMAGE)


def _label_column(header: Row, label: str | None) -> str | None:
    if label:
        return columns.match_column(header, label)
    return columns.find_column(header, columns.LABEL)


def _sample(rows: list[Row]) -> list[Row]:
    return rows[:: 1 + len(rows) // _SAMPLED_ROWS]
