"""Which of a table's columns names the images, by where its cells lead."""

from collections.abc import Callable
from pathlib import Path

from pcsearch.data.pixels import is_image_name
from pcsearch.data.reading import columns
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.index import FileIndex
from pcsearch.data.reading.masks import is_mask_column, with_few_colours
from pcsearch.errors import InputError, listing

_SAMPLED_ROWS = 200
_SAMPLED_FILES = 5

Finder = Callable[[str], list[str]]


def find_image_column(path: Path, rows: list[Row], index: FileIndex, label: str | None) -> str:
    """A column with a usual name comes before the others, and files come before folders."""

    def files(cell: str) -> list[str]:
        return [name for name in index.files(cell) if is_image_name(name)]

    def tiles(cell: str) -> list[str]:
        return list(index.tiles(cell))

    def shows_masks(column: str) -> bool:
        names = [name for cell in sorted(cells_of[column])[:_SAMPLED_FILES] for name in files(cell)]
        return bool(names) and with_few_colours(index.root, names) == set(names)

    sampled = sample(rows)
    cells_of = {
        column: {row[column] for row in sampled} - {""}
        for column in rows[0]
        if column != label and not is_mask_column(columns.column_key(column))
    }
    usual = [column for column in cells_of if columns.is_named(column, columns.IMAGE)]
    with_endings = [
        column
        for column, cells in cells_of.items()
        if 2 * sum(map(is_image_name, cells)) > len(cells)
    ]
    plain = [column for column in with_endings if column not in usual and shows_masks(column)]
    searches: list[tuple[list[str], Finder]] = [
        ([column for column in usual if column in with_endings], files),
        ([column for column in with_endings + usual if column not in plain], files),
        (usual, tiles),
        ([column for column in cells_of if column not in plain], files),
        (plain, files),
        (list(cells_of), tiles),
    ]
    for candidates, find in searches:
        if best := _leading_furthest({column: cells_of[column] for column in candidates}, find):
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


def sample(rows: list[Row]) -> list[Row]:
    return rows[:: 1 + len(rows) // _SAMPLED_ROWS]


def _leading_furthest(
    candidates: dict[str, set[str]], find: Finder
) -> dict[str, frozenset[tuple[str, ...]]]:
    """The columns in which the most cells lead somewhere, with where they lead."""
    targets = {
        column: frozenset(tuple(names) for names in map(find, cells) if names)
        for column, cells in candidates.items()
    }
    most = max(map(len, targets.values()), default=0)
    return {column: names for column, names in targets.items() if len(names) == most > 0}
