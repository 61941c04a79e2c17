"""The images that a model is asked about, with whatever their table and paths say of them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from pcsearch.data.pixels import is_image_name
from pcsearch.data.problems import Problems
from pcsearch.data.reading import columns
from pcsearch.data.reading.clinical import join_sheets
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.listing import list_folder, list_table, require_path
from pcsearch.data.reading.manifest import distinct, unambiguous
from pcsearch.data.reading.paths import catalogue
from pcsearch.data.reading.walking import as_text, file_named
from pcsearch.data.source import Data, folded
from pcsearch.data.units import unit_names
from pcsearch.errors import InputError, choices_hint, count_of, listing

logger = logging.getLogger("pcsearch")


@dataclass(frozen=True)
class ImageList:
    """A row for each image. `own_columns` are those of the user's tables, and not of the paths."""

    root: Path
    rows: list[Row]
    own_columns: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return [row["image"] for row in self.rows]

    def file(self, position: int) -> Path:
        return file_named(self.root, self.rows[position]["image"])

    def only(self, positions: Sequence[int]) -> "ImageList":
        return replace(self, rows=[self.rows[position] for position in positions])

    def cells(self, names: Sequence[str]) -> list[str]:
        """Of the column with one of these conventional names. They are empty if there is none."""
        column = columns.find_column(self.rows[0], names)
        return columns.keys_in(self.rows, column) if column else [""] * len(self.rows)

    def gathered(self, name: str, classes: Sequence[str]) -> tuple[str, dict[str, list[int]]]:
        """The column that `name` means, and the positions of the images with each of its values."""
        column, cells = self._column(name, classes)
        if empty := [n for n, c in zip(self.names, cells, strict=True) if columns.means_missing(c)]:
            raise InputError(
                f"{column!r} is empty for {count_of(len(empty), 'image')}: {listing(empty)}. Fill "
                "it in, or choose another column with --by."
            )
        patient = columns.find_column(self.rows[0], (*columns.PATIENT, "case"))
        owners = [row[patient] for row in self.rows] if patient else None
        positions: dict[str, list[int]] = {}
        for position, unit in enumerate(unit_names(column, cells, owners)):
            positions.setdefault(unit, []).append(position)
        return column, positions

    def _column(self, name: str, classes: Sequence[str]) -> tuple[str, list[str]]:
        header = list(self.rows[0])
        folders = [PurePosixPath(image).parent.as_posix() for image in self.names]
        folders = [self.root.resolve().name if one == "." else one for one in folders]
        if folded(name) == "folder" and "folder" not in self.own_columns:
            return "folder", folders
        if column := columns.find_meant(header, name):
            return column, [row[column] for row in self.rows]
        in_one_level = all(image.count("/") == 1 for image in self.names)
        names_classes = not set(map(folded, folders)).isdisjoint(map(folded, classes))
        if columns.is_named(name, columns.GROUP) and in_one_level and not names_classes:
            logger.info(f"No column is called {name!r}, so each folder is taken as one.")
            return name, folders
        raise InputError(
            f"Nothing says which {name} each image belongs to. List that in a table, take it from "
            f"the paths with --pattern '{{{columns.column_key(name)}}}_*', or give --by another "
            f"column. {choices_hint(name, dict.fromkeys([*header, 'folder']))}"
        )


def list_images(data: Data) -> ImageList:
    """One file, every image below a folder, or those of a table. The account is logged."""
    path = data.path
    require_path(path)
    if data.image_column and (path.is_dir() or is_image_name(path.name)):
        raise InputError(f"--image-column needs a table, and {path} is not one. Drop it.")
    if is_image_name(path.name) and not path.is_dir():
        return ImageList(path.parent, [{"image": as_text(path.name)}])
    problems = Problems()
    listed = list_folder(data, problems) if path.is_dir() else list_table(data, problems)
    known = catalogue(listed, data, problems)
    join_sheets(known, data, problems)
    # One image may be listed for several patients.
    ids = [column for column in known.stated if columns.is_named(column, columns.GROUP)]
    rows = distinct(unambiguous(known.rows, listed, problems), ids, problems)
    logger.info(problems.account.text(used=len(rows)))
    problems.report()
    own = dict.fromkeys([*sorted(listed.image_columns - {"image"}), *known.stated])
    return ImageList(listed.root, rows, list(own))
