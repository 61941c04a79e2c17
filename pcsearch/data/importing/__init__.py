"""From folders, tables and sheets to a Cohort. All guessing is here, and is done once."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcsearch.config.task import Task
from pcsearch.data import headings, sample_table
from pcsearch.data.cohort import NO_FOLD, Cohort
from pcsearch.data.conditions import Condition, as_where
from pcsearch.data.importing import markings
from pcsearch.data.importing.draft import Draft
from pcsearch.data.importing.filtering import passing
from pcsearch.data.importing.labels import choose_label, settle_labels
from pcsearch.data.importing.listing import list_images
from pcsearch.data.importing.paths import add_path_columns
from pcsearch.data.importing.roles import settle_ids
from pcsearch.data.importing.sheets import join_sheets
from pcsearch.data.importing.sites import site_column
from pcsearch.data.importing.spelling import note_doubts, spell_ids
from pcsearch.data.importing.units import settle_unit
from pcsearch.data.pixels.formats import is_image_name
from pcsearch.data.problems import Problems
from pcsearch.data.source import Data, Purpose
from pcsearch.data.text import folded, is_missing
from pcsearch.errors import InputError
from pcsearch.files import as_text


def read_cohort(
    data: Data,
    purpose: Purpose,
    problems: Problems,
    task: Task | None = None,
    *,
    inherited: bool = False,
) -> Cohort:
    """What the data leaves unsaid of its label, merged classes and unit is taken from a `task`.

    Conditions that are `inherited` from a study may name values that these rows lack.
    """
    draft = _with_every_column(data, purpose, problems)
    label = None
    if purpose != "predict":
        is_there = task and task.label and headings.match_column(draft.columns, task.label)
        if task and is_there and not data.label:
            data = data.changed(label=task.label)
        label = choose_label(draft, data, problems)
    split, marked = markings.test_set(draft, label, data) if label else (None, set())
    written = set(draft[label]) if label else set()
    _keep_where(draft, data, problems, inherited=inherited)
    if split and markings.is_asked_for_alone(draft, split, marked, data):
        marked = set()
    merges = settle_labels(draft, label, data, task, written, problems) if label else {}
    fold = markings.fold_column(draft, data) if label else None
    cohort = _with_roles(draft, label, data, purpose, task, problems, marked, (split, fold))
    if fold and purpose == "cross-validate":
        cohort = replace(cohort, folds=markings.given_folds(draft, fold, marked, data, problems))
    return replace(cohort, merges=merges)


def cohort_to_predict(data: Data, task: Task, files: Sequence[str | Path] | None = None) -> Cohort:
    """The images that a model is asked about: the `files`, in their order, or else the data's."""
    problems, root = Problems(), Path()
    if files is None and is_image_name(data.path.name) and data.path.is_file():
        root, files = data.path.parent, [data.path.name]
    if files is None or len(files) > 1:
        data = data.changed(unit=data.unit or task.unit)
    if files is None:
        cohort = read_cohort(data, "predict", problems, task)
        logging.getLogger("pcsearch").info(problems.account.text(used=len(cohort)))
    elif not len(files):
        raise InputError("The list of images is empty.")
    elif data.image_column:
        raise InputError("--image-column needs a table. Drop it.")
    else:
        draft = Draft(root, {"image": [as_text(str(file)) for file in files]}, is_ordered=True)
        add_path_columns(draft, data, problems, needs_classes=False)
        join_sheets(draft, data, problems)
        cohort = _with_roles(draft, None, data, "predict", task, problems, set(), ())
    if cohort.unit:
        cohort.require_ids(cohort.unit, "Fill it in, or choose another column with --by", problems)
    problems.report()
    return cohort


def each_in_turn(data: Data, name: str | None) -> dict[str, Data]:
    """For each value of a column, the options that choose its rows."""
    if name is None:
        return {"": data}
    draft = _with_every_column(data, "cross-validate", Problems())
    _keep_where(draft, data, Problems(), inherited=False)
    column = headings.require_column(draft.columns, name, option="--each")
    values = sorted(
        {headings.cell_key(column, cell) for cell in set(draft[column]) if not is_missing(cell)}
    )
    if not values:
        raise InputError(f"--each: the column {column!r} is empty. Choose another.")
    # Equalities on one column are alternatives, so each value takes the place of any that exist.
    others = [
        condition
        for condition in data.conditions()
        if condition.operator != "=" or not headings.match_column([name], condition.column)
    ]
    return {
        value: data.changed(where=as_where([*others, Condition(name, "=", value)]))
        for value in values
    }


def _with_every_column(data: Data, purpose: Purpose, problems: Problems) -> Draft:
    draft = list_images(data, problems, labelled=purpose != "predict")
    add_path_columns(draft, data, problems, needs_classes=purpose != "predict")
    join_sheets(draft, data, problems)
    return draft


def _keep_where(draft: Draft, data: Data, problems: Problems, *, inherited: bool) -> None:
    if data.where:
        passes = passing(draft.columns, data.conditions(), inherited=inherited)
        draft.leave_out(
            [not kept for kept in passes], "that --where excludes", problems, warn=False
        )


def _with_roles(
    draft: Draft,
    label: str | None,
    data: Data,
    purpose: Purpose,
    task: Task | None,
    problems: Problems,
    marked: set[str],
    splitting: Sequence[str | None],
) -> Cohort:
    """`marked` are the images of the user's test set; `splitting` its column and the folds'."""
    site = site_column(draft, data)
    roles = settle_ids(draft, label, site, data, purpose, splitting, problems)
    classes = set(map(folded, draft[label] if label else task.classes if task else ()))
    unit, roles = settle_unit(draft, roles, data, purpose, task, classes)
    if site and site != label:
        roles["site"] = site
    has_own_ids = data.same_patients == "no"
    sides = ["test" if has_own_ids and name in marked else "" for name in draft.names]
    spell_ids(draft, roles, label, unit, data, classes, sides)
    if label:
        roles["label"] = label
    _keep_distinct(draft, [*roles.values(), unit, *splitting], problems)

    spent = {*splitting, *draft.image_columns} - {*roles.values()} if label else set()
    digests = [""] * len(draft)
    if draft.is_settled:
        spent |= sample_table.ROLE_HEADINGS - {*roles.values()}
        digests = draft["digest"]
    cohort = Cohort(
        root=draft.root,
        columns=draft.columns,
        roles=roles,
        own=[column for column in draft.stated if column not in spent],
        groups=np.arange(len(draft)),
        locked=np.array([name in marked for name in draft.names], bool),
        folds=np.full(len(draft), NO_FOLD),
        digests=digests,
        unit=unit,
    )
    if cohort.id_column and (unit or label):
        note_doubts(cohort.columns[cohort.id_column], cohort.id_column, problems)
    problems.account.named = draft.named
    return cohort.regrouped(by_place=has_own_ids)


def _keep_distinct(draft: Draft, used: Sequence[str | None], problems: Problems) -> None:
    """The rows are sorted too, so that a table's order changes nothing."""
    if unclear := [name for name in draft.names if name in draft.ambiguous]:
        problems.error(draft.describe_ambiguous(unclear))
        unwanted = [name in draft.ambiguous for name in draft.names]
        draft.leave_out(unwanted, "whose name fits several files", problems, warn=False)
    if draft.is_ordered:
        return
    keys = list(zip(draft.names, *(draft[column] for column in used if column), strict=True))
    first = {key: row for row, key in reversed(list(enumerate(keys)))}
    repeated = [first[key] != row for row, key in enumerate(keys)]
    draft.leave_out(repeated, "that an earlier row repeats", problems)
    draft.take(sorted(range(len(draft)), key=draft.names.__getitem__))
