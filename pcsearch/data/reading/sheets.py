"""Reading a clinical sheet: a table whose rows are patients or slides, and name no image."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pcsearch.data.reading import grids
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.grids import Line
from pcsearch.data.reading.tables import (
    TABLE_SUFFIXES,
    find_header,
    require_small_table,
    rows_below,
)
from pcsearch.errors import InputError, listing

_ROWS_FOR_THE_SEPARATOR = 2000

IsKnown = Callable[[str], bool]


def read_sheet(path: Path, is_known_id: IsKnown) -> list[Row]:
    """Empty if no cell holds a known id. Of a workbook, the sheet that holds the most is read."""
    if not path.is_file():
        raise InputError(f"--clinical: there is no file {path}. Check the path.")
    if path.suffix.lower() not in (*TABLE_SUFFIXES, ".txt"):
        raise InputError(f"--clinical: {path} is not a table. Save it as .xlsx, .csv or .tsv.")
    require_small_table(path)
    if path.suffix.lower() == ".xlsx":
        sheets = grids.read_sheets(path)
    else:
        sheets = {path.name: _text_lines(path, is_known_id)}
    if max(map(len, sheets.values()), default=0) < 2:
        raise InputError(f"--clinical: {path} has no row below a header. Add the patients.")
    ids = {title: _ids_in(lines, is_known_id) for title, lines in sheets.items()}
    most = max(map(len, ids.values()), default=0)
    if not most:
        return []
    best, *others = (title for title in sheets if len(ids[title]) == most)
    if others:
        raise InputError(
            f"{path} lists the patients on several sheets ({listing([best, *others])}). Hide the "
            "others, or save the one you want alone."
        )
    top = _header_of(sheets[best], ids[best])
    if top is None:
        raise InputError(f"{path} has no header row. Name the columns in a row above the patients.")
    return rows_below(path, sheets[best], top)[0]


def _header_of(lines: list[Line], ids: set[str]) -> int | None:
    """By its usual names. Failing those, it is the first full row: titles have fewer cells."""
    top = find_header(lines, lambda cell: False)
    first_id = next(at for at, line in enumerate(lines) if not ids.isdisjoint(line.cells))
    if top is not None and top < first_id:
        return top
    widths = [sum(map(bool, line.cells)) for line in lines[:first_id]]
    return widths.index(max(widths)) if widths else None


def _ids_in(lines: list[Line], is_known_id: IsKnown) -> set[str]:
    """Those of the column that has the most."""
    by_column = defaultdict(set)
    for line in lines:
        for position, cell in enumerate(line.cells):
            by_column[position].add(cell)
    known = [set(filter(is_known_id, cells)) for cells in by_column.values()]
    return max(known, key=len, default=set())


def _text_lines(path: Path, is_known_id: IsKnown) -> list[Line]:
    text = grids.read_text(path)

    def merit(separator: str) -> tuple[int, int]:
        head: list[Line] = []
        # An open quote is reported below, once the separator is known.
        with suppress(InputError):
            lines = grids.split_lines(path, text, separator, is_known_id)
            head.extend(islice(lines, _ROWS_FOR_THE_SEPARATOR))
        return len(_ids_in(head, is_known_id)), sum(len(line.cells) for line in head)

    return list(grids.split_lines(path, text, max(grids.SEPARATORS, key=merit), is_known_id))
