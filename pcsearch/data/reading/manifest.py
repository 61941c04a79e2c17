"""From a path and the data options to the rows that are meant."""

import shlex
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Literal

from pcsearch.config.task import Merges, Task
from pcsearch.data.problems import Problems, with_names
from pcsearch.data.reading import columns, markings
from pcsearch.data.reading.clinical import join_sheets
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.filtering import column_of, passing
from pcsearch.data.reading.labels import choose_label, labelled, merge_classes
from pcsearch.data.reading.listing import Listing, list_data
from pcsearch.data.reading.paths import Catalogue, catalogue, keep_each_folds_own_images
from pcsearch.data.reading.patients import Grouping, choose_grouping, possible_patients
from pcsearch.data.source import Data, folded
from pcsearch.errors import InputError, listing

Purpose = Literal["cross-validate", "train", "evaluate"]


@dataclass(frozen=True)
class Manifest:
    """`marked` are the images of the user's own test set, and `named` those that a row names.

    `others` are the user's columns that decide nothing, and the magnification.
    """

    root: Path
    rows: list[Row]
    label: str
    grouping: Grouping
    unit: str | None
    fold: str | None
    folds_from_folders: bool
    magnification: str | None
    marked: set[str]
    merges: Merges
    others: list[str]
    named: set[str]


def read_manifest(data: Data, problems: Problems, task: Task | None = None) -> Manifest:
    """What the data leaves unsaid of its label, merged classes and unit is taken from a `task`."""
    listed, known = _read_catalogue(data, problems)
    if task and task.label and not data.label and columns.match_column(known.rows[0], task.label):
        data = data.changed(label=task.label)
    label = choose_label(known, data, problems)
    if disputed := known.disputed.get(folded(label).removeprefix("clinical ")):
        raise InputError(
            with_names(f"These ids have rows that disagree in {label!r}. Mend:", disputed)
        )
    rows = _keep_where(known.rows, data, problems)
    split, marked = _test_split(known, rows, label, data)
    rows = labelled(rows, label, problems)
    if not rows:
        raise InputError(
            f"No image in {data.path} has a value for {label!r}. Put the images in one folder for "
            "each class, or list them in a labels.csv with the columns image and label."
        )
    # After --where, which names the labels as they are written.
    usual_merges = {}
    if task and (not data.label or columns.match_column([data.label], task.label or "")):
        usual_merges = task.merge
    rows = merge_classes(known, rows, label, data, usual_merges)
    grouping = choose_grouping(known, rows, label, data)
    unit = _unit_column(rows, data, task, grouping)
    if unit and grouping.column is None:
        grouping = Grouping(unit, grouping.ties)
    fold = _fold_column(known, rows, data)
    magnification = _usual_column(known, columns.MAGNIFICATION, "magnification")
    roles = (label, grouping.column, *grouping.ties, unit, fold, split, magnification)
    used = [column for column in roles if column]
    rows = distinct(unambiguous(rows, listed, problems), used, problems)
    if data.group is None and rows:
        _check_unused_columns(known, rows, used, label, grouping, problems)
    unused = [column for column in known.stated if column not in used]
    named = {row["image"] for row in rows} - listed.tiles.keys()
    return Manifest(
        root=listed.root,
        rows=rows,
        label=label,
        grouping=grouping,
        unit=unit,
        fold=fold,
        folds_from_folders=fold == known.derived.get("fold") and not data.fold_column,
        magnification=magnification,
        marked=marked,
        merges=data.merge or usual_merges,
        others=list(dict.fromkeys(filter(None, [*unused, magnification]))),
        named=set() if listed.from_folders else named,
    )


def column_values(data: Data, name: str) -> list[str]:
    """The distinct values of one column, for running each in turn."""
    problems = Problems()
    rows = _read_catalogue(data, problems)[1].rows
    column = columns.require_column(rows[0], name, option="--each")
    values = columns.keys_in(_keep_where(rows, data, problems), column)
    values = sorted({value for value in values if not columns.means_missing(value)})
    if not values:
        raise InputError(f"--each: the column {column!r} is empty. Choose another.")
    return values


def _read_catalogue(data: Data, problems: Problems) -> tuple[Listing, Catalogue]:
    listed = list_data(data, problems)
    known = catalogue(listed, data, problems)
    keep_each_folds_own_images(known, problems)
    join_sheets(known, data, problems)
    return listed, known


def _unit_column(rows: list[Row], data: Data, task: Task | None, grouping: Grouping) -> str | None:
    name = data.unit or (task.unit if task else None)
    if name is None or name.lower() == "image":
        return None
    if column := columns.find_meant(rows[0], name):
        return column
    # A table may well call its patients 'group', or by a name that --group gave.
    may_be_patients = grouping.column and not columns.is_named(grouping.column, columns.SLIDE)
    if may_be_patients and columns.is_named(name, (*columns.PATIENT, "case")):
        return grouping.column
    return columns.require_column(rows[0], name, option="--unit")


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


def unambiguous(rows: list[Row], listed: Listing, problems: Problems) -> list[Row]:
    unclear = [row["image"] for row in rows if row["image"] in listed.ambiguous]
    if unclear:
        problems.error(
            "These names fit several files. Give their folder and ending:",
            [f"{name}: {listing(listed.ambiguous[name])}" for name in unclear],
        )
    problems.leave_out("row", "whose name fits several files", unclear)
    return [row for row in rows if row["image"] not in listed.ambiguous]


def distinct(rows: list[Row], used: list[str], problems: Problems) -> list[Row]:
    """Sorted, so that a table's order changes nothing."""
    first: dict[tuple[str, ...], Row] = {}
    repeated = []
    keys = zip(
        [row["image"] for row in rows], *(columns.keys_in(rows, c) for c in used), strict=True
    )
    for key, row in zip(keys, rows, strict=True):
        if first.setdefault(key, row) is not row:
            repeated.append(row["image"])
    problems.leave_out("row", "that an earlier row repeats", repeated, warn=True)
    return sorted(first.values(), key=lambda row: row["image"])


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
