"""From a path and the data options to the rows that are meant."""

import logging
import shlex
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Literal

from pcsearch.data.problems import Problems
from pcsearch.data.reading import columns, markings
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.filtering import column_of, passing
from pcsearch.data.reading.labels import choose_label, labelled
from pcsearch.data.reading.listing import Listing, list_data, list_table, require_path, tissue_in
from pcsearch.data.reading.paths import Catalogue, catalogue
from pcsearch.data.reading.patients import Grouping, choose_grouping, possible_patients
from pcsearch.data.reading.pixels import is_image_name
from pcsearch.data.reading.walking import as_text, survey
from pcsearch.data.source import Data
from pcsearch.errors import InputError, listing

Purpose = Literal["cross-validate", "train", "evaluate"]
logger = logging.getLogger("pcsearch")


@dataclass(frozen=True)
class Manifest:
    """`marked` are the images of the user's own test set, and `named` those that a row names."""

    root: Path
    rows: list[Row]
    label: str
    grouping: Grouping
    fold: str | None
    folds_from_folders: bool
    magnification: str | None
    marked: set[str]
    named: set[str]


def read_manifest(data: Data, problems: Problems, usual_label: str | None = None) -> Manifest:
    listed = list_data(data, problems)
    known = catalogue(listed, data, problems)
    if usual_label and not data.label and columns.match_column(known.rows[0], usual_label):
        data = data.changed(label=usual_label)
    label = choose_label(known, data, problems)
    rows = _keep_where(known.rows, data, problems)
    split, marked = _test_split(known, rows, label, data)
    rows = labelled(rows, label, problems)
    if not rows:
        raise InputError(
            f"No image in {data.path} has a value for {label!r}. Put the images in one folder for "
            "each class, or list them in a labels.csv with the columns image and label."
        )
    grouping = choose_grouping(known, rows, label, data)
    fold = _fold_column(known, rows, data)
    magnification = _usual_column(known, columns.MAGNIFICATION, "magnification")
    roles = (label, grouping.column, *grouping.ties, fold, split, magnification)
    used = [column for column in roles if column]
    rows = _distinct(_unambiguous(rows, listed, problems), used, problems)
    if data.group is None and rows:
        _check_unused_columns(known, rows, used, label, grouping, problems)
    named = {row["image"] for row in rows} - listed.tiles.keys()
    return Manifest(
        root=listed.root,
        rows=rows,
        label=label,
        grouping=grouping,
        fold=fold,
        folds_from_folders=fold == known.derived.get("fold") and not data.fold_column,
        magnification=magnification,
        marked=marked,
        named=set() if listed.from_folders else named,
    )


def column_values(data: Data, name: str) -> list[str]:
    """The distinct values of one column, for running each in turn."""
    problems = Problems()
    rows = catalogue(list_data(data, problems), data, problems).rows
    column = columns.require_column(rows[0], name, option="--each")
    values = columns.keys_in(_keep_where(rows, data, problems), column)
    values = sorted({value for value in values if not columns.means_missing(value)})
    if not values:
        raise InputError(f"--each: the column {column!r} is empty. Choose another.")
    return values


def list_images(path: Path, *, image_column: str | None = None) -> tuple[Path, list[str]]:
    """A root and the images below it, labelled or not: one file, a folder, or a table's.

    The account is logged. `walking.file_named(root, name)` is each image's file.
    """
    require_path(path)
    if image_column and (path.is_dir() or is_image_name(path.name)):
        raise InputError(f"--image-column needs a table, and {path} is not one. Drop it.")
    problems = Problems()
    if path.is_dir():
        files = survey(path)
        root, names = path, tissue_in(files, problems)
        files.account_for_the_rest(problems, tolerate=True)
    elif is_image_name(path.name):
        return path.parent, [as_text(path.name)]
    else:
        listed = list_table(Data(path=path, image_column=image_column), problems)
        rows = _distinct(_unambiguous(listed.rows, listed, problems), [], problems)
        root, names = listed.root, [row["image"] for row in rows]
    logger.info(problems.account.text(used=len(names)))
    problems.report()
    return root, names


def _keep_where(rows: list[Row], data: Data, problems: Problems) -> list[Row]:
    if not data.where:
        return rows
    passes = passing(rows, data.conditions())
    failing = [row["image"] for row, kept in zip(rows, passes, strict=True) if not kept]
    problems.leave_out("row", "that --where excludes", failing)
    return list(compress(rows, passes))


def _test_split(
    known: Catalogue, rows: list[Row], label: str, data: Data
) -> tuple[str | None, set[str]]:
    """The column that marks a test set, and its images. A table's marking outranks the folders'."""
    chosen = {column_of(rows[0], condition) for condition in data.conditions()}
    stated = [column for column in known.stated if column != label]
    column = markings.marking_column(known.rows, stated, chosen) or known.derived.get("split")
    if column is None or column == label:
        return None, set()
    marks = markings.marks_in(known.rows, column) or [False]
    marked = {row["image"] for row in compress(known.rows, marks)}
    asked_for_alone = column in chosen and all(row["image"] in marked for row in rows)
    return column, set() if all(marks) or asked_for_alone else marked


def _usual_column(known: Catalogue, names: tuple[str, ...], role: str) -> str | None:
    return columns.find_column(known.stated, names) or known.derived.get(role)


def _fold_column(known: Catalogue, rows: list[Row], data: Data) -> str | None:
    if data.fold_column:
        if data.fold_column.lower() == "none":
            return None
        return columns.require_column(rows[0], data.fold_column, option="--fold-column")
    column = _usual_column(known, columns.FOLD, "fold")
    if column is None:
        return None
    cells = {row[column] for row in rows}
    only_a_split = all(markings.split_name(cell) for cell in cells)
    one_folder = column == known.derived.get("fold") and len(cells) == 1
    return None if only_a_split or one_folder else column


def _unambiguous(rows: list[Row], listed: Listing, problems: Problems) -> list[Row]:
    unclear = [row["image"] for row in rows if row["image"] in listed.ambiguous]
    if unclear:
        problems.error(
            "These names fit several files. Give their folder and ending:",
            [f"{name}: {listing(listed.ambiguous[name])}" for name in unclear],
        )
    problems.leave_out("row", "whose name fits several files", unclear)
    return [row for row in rows if row["image"] not in listed.ambiguous]


def _distinct(rows: list[Row], used: list[str], problems: Problems) -> list[Row]:
    """Sorted, so that a table's order changes nothing."""
    distinct: dict[tuple[str, ...], Row] = {}
    repeated = []
    keys = zip(
        [row["image"] for row in rows], *(columns.keys_in(rows, c) for c in used), strict=True
    )
    for key, row in zip(keys, rows, strict=True):
        if distinct.setdefault(key, row) is not row:
            repeated.append(row["image"])
    problems.leave_out("row", "that an earlier row repeats", repeated, warn=True)
    return sorted(distinct.values(), key=lambda row: row["image"])


def _check_unused_columns(
    known: Catalogue,
    rows: list[Row],
    used: list[str],
    label: str,
    grouping: Grouping,
    problems: Problems,
) -> None:
    candidates = [*known.stated, known.derived.get("folder")]
    unused = [column for column in candidates if column and column not in used]
    suspects = possible_patients(rows, unused, label, grouping)
    if not suspects:
        return
    described = listing(f"{column!r} ({count} values)" for column, count in suspects.items())
    first = min(suspects, key=suspects.__getitem__)
    otherwise = "--group none if no column names a patient"
    if grouping.column:
        otherwise = f"--group {shlex.quote(grouping.column)} if it is not, or --group none"
    problems.error(
        f"Images that could fall in different folds share a value of {described}, which may be "
        f"the patient. Pass --group {shlex.quote(first)} if it is, or {otherwise}."
    )
