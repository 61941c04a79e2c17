"""Which of a file's sheets lists the images, and in which column, by where its cells lead."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from pcsearch.data import headings
from pcsearch.data.importing.index import FileIndex
from pcsearch.data.importing.masks import is_mask_column, with_few_colours
from pcsearch.data.importing.tables import NoImagesError, Sheet
from pcsearch.data.pixels import is_image_name
from pcsearch.data.source import Data
from pcsearch.errors import InputError, listing

_SAMPLED_ROWS = 200
_SAMPLED_FILES = 5

Finder = Callable[[Collection[str]], Mapping[str, Collection[str]]]


def find_images(path: Path, sheets: list[Sheet], index: FileIndex, data: Data) -> tuple[Sheet, str]:
    """The sheet that labels images, where the others hold notes, and its column of images."""
    options, faults = [], []
    for sheet in sheets:
        try:
            options.append((sheet, _image_column(path, sheet, index, data)))
        except InputError as error:
            faults.append(error)
    if not options:
        raise faults[0]

    def merit(sheet: Sheet, column: str) -> tuple[bool, bool]:
        cells = _sampled(sheet.columns[column])
        finds_images = any(index.files(cells).values()) or any(index.tiles(cells).values())
        return finds_images, _label_column(sheet, data) is not None

    merits = [merit(*option) for option in options] if len(options) > 1 else [(True, True)]
    best = [option for option, own in zip(options, merits, strict=True) if own == max(merits)]
    if len(best) > 1:
        raise InputError(
            f"{path} lists images on several sheets ({listing(sheet.name for sheet, _ in best)}). "
            "Put them on one, or save the one you want alone."
        )
    return best[0]


def _image_column(path: Path, sheet: Sheet, index: FileIndex, data: Data) -> str:
    """A column with a usual name comes before the others, and files come before folders."""
    if data.image_column:
        return headings.require_column(sheet.columns, data.image_column, option="--image-column")

    def files(cells: Collection[str]) -> dict[str, list[str]]:
        return {cell: list(filter(is_image_name, own)) for cell, own in index.files(cells).items()}

    def shows_masks(column: str) -> bool:
        found = files(sorted(cells_of[column])[:_SAMPLED_FILES])
        names = [name for own in found.values() for name in own]
        return bool(names) and with_few_colours(index.root, names) == set(names)

    label = _label_column(sheet, data)
    cells_of = {
        column: _sampled(cells)
        for column, cells in sheet.columns.items()
        if column != label and not is_mask_column(headings.heading_key(column))
    }
    usual = [column for column in cells_of if headings.is_named(column, headings.IMAGE)]
    with_endings = [
        column
        for column, cells in cells_of.items()
        if 2 * sum(map(is_image_name, cells)) > len(cells)
    ]
    plain = [column for column in with_endings if column not in usual and shows_masks(column)]
    searches: list[tuple[list[str], Finder]] = [
        ([column for column in usual if column in with_endings], files),
        ([column for column in with_endings + usual if column not in plain], files),
        (usual, index.tiles),
        ([column for column in cells_of if column not in plain], files),
        (plain, files),
        (list(cells_of), index.tiles),
    ]
    for candidates, find in searches:
        if best := _leading_furthest({column: cells_of[column] for column in candidates}, find):
            if column := headings.find_column(best, headings.IMAGE):
                return column
            if len(set(best.values())) == 1:
                return next(iter(best))
            raise InputError(
                f"In {path}, the columns {listing(best)} all name images. Choose one with "
                "--image-column."
            )
    # Every file is missing, which is reported name by name.
    if column := headings.find_column(usual, headings.IMAGE) or next(iter(with_endings), None):
        return column
    raise NoImagesError(
        f"No column of {path} names an image, or a folder of images, below {path.parent}. Put "
        "the table above its images, or name the column with --image-column. The columns are: "
        f"{listing(sheet.columns)}."
    )


def _sampled(cells: list[str]) -> set[str]:
    return set(cells[:: 1 + len(cells) // _SAMPLED_ROWS]) - {""}


def _label_column(sheet: Sheet, data: Data) -> str | None:
    if data.label:
        return headings.match_column(sheet.columns, data.label)
    return headings.find_column(sheet.columns, headings.LABEL)


def _leading_furthest(
    candidates: dict[str, set[str]], find: Finder
) -> dict[str, frozenset[tuple[str, ...]]]:
    """The columns in which the most cells lead somewhere, with where they lead."""
    targets = {
        column: frozenset(tuple(names) for names in find(cells).values() if names)
        for column, cells in candidates.items()
    }
    most = max(map(len, targets.values()), default=0)
    return {column: names for column, names in targets.items() if len(names) == most > 0}
