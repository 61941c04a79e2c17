"""Which column is predicted, and which rows have a value in it."""

import re
from collections.abc import Sequence

from pcsearch.config.task import Merges, Task
from pcsearch.data import headings
from pcsearch.data.conditions import ORDERS
from pcsearch.data.importing.draft import Draft
from pcsearch.data.importing.folders import folder_labels
from pcsearch.data.importing.markings import flags_in, marks_in
from pcsearch.data.problems import Problems, with_names
from pcsearch.data.source import Data
from pcsearch.data.text import (
    amount_in,
    commonest_spellings,
    folded,
    for_each,
    is_missing,
    is_surely_missing,
    value_key,
)
from pcsearch.errors import InputError, choices_hint, listing

MAX_CLASSES = 100
_UNDERSTOOD = (
    *headings.IMAGE,
    *headings.SOURCE,
    *headings.MAGNIFICATION,
    *headings.FOLD,
    *headings.TILE,
    "synthetic",
)
_NO_LABEL = ("unlabeled", "unlabelled")
_ONE_HOT_SHARE = 0.8


def choose_label(draft: Draft, data: Data, problems: Problems) -> str:
    label = _label_column(draft, data, problems)
    if disputed := draft.disputed.get(label):
        message = f"These ids have rows that disagree in {label!r}. Mend:"
        raise InputError(with_names(message, disputed))
    return label


def _label_column(draft: Draft, data: Data, problems: Problems) -> str:
    if data.label and (column := headings.match_column(draft.columns, data.label)):
        return column
    usual = draft.found.get("label") or headings.find_column(draft.stated, headings.LABEL)
    if usual and not data.label:
        return usual
    spare = [
        column
        for column in draft.stated
        if not headings.id_kind(column) and not headings.is_named(column, _UNDERSTOOD)
        if column not in draft.found.values() and marks_in(draft.columns, column) is None
    ]
    if not usual and data.label in (None, "label") and _merge_one_hot(draft, spare, problems):
        return "label"
    if data.label:
        return headings.require_column(draft.columns, data.label, option="--label")
    # Beside a clinical sheet, the folders are the patients.
    in_folders = not data.clinical and len(set(folder_labels(draft.names).values())) > 1
    most = min(MAX_CLASSES, len(draft) // 2)
    spare = [column for column in spare if 2 <= len(set(draft[column]) - {""}) <= most]
    if len(spare) == 1 and not in_folders:
        problems.account.notes.append(
            f"The classes are in {spare[0]!r}, the only column that could hold them."
        )
        return spare[0]
    from_folders = ", or take the folders' names with --pattern '{label}/*'" if in_folders else ""
    raise InputError(
        f"{data.path} has no column called 'label'. Name the one to predict with --label, add a "
        f"sheet of diagnoses with --clinical{from_folders}. The columns are: "
        f"{listing(draft.columns)}."
    )


def settle_labels(
    draft: Draft, label: str, data: Data, task: Task | None, written: set[str], problems: Problems
) -> Merges:
    """Leave out the rows without a label, and give each class one name. Returns the merges.

    `written` are the labels before --where. A task's own merges may name others.
    """
    _keep_labelled(draft, label, problems)
    if not len(draft):
        raise InputError(
            f"No image in {data.path} has a value for {label!r}. Put the images in one folder for "
            "each class, or list them in a labels.csv with the columns image and label."
        )
    is_its_task = task and (not data.label or headings.match_column([data.label], task.label or ""))
    usual = task.merge if task and is_its_task else {}
    merges = data.merge or usual
    written = (written | draft.other_values.get(label, set())) - {""}
    new_name: dict[str, str] = {}
    for name, members in merges.items():
        for member in _members_meant(members, written):
            is_known = value_key(member) in map(value_key, written)
            if not is_known and member not in usual.get(name, ()):
                hint = choices_hint(member, sorted(written))
                raise InputError(f"--merge: {label!r} has no class {member!r}. {hint}")
            if new_name.setdefault(value_key(member), name) != name:
                raise InputError(f"--merge: {member!r} is in two classes. Keep it in one.")
    merged = for_each(lambda cell: new_name.get(value_key(cell), cell), draft[label])
    draft.columns[label] = commonest_spellings(merged)
    return merges


def _members_meant(members: Sequence[str], written: set[str]) -> list[str]:
    """The labels themselves, or for bounds such as '>=10' and '<20', the numbers within them."""
    matches = {one: re.fullmatch(r"([<>]=?)(.+)", one) for one in members if one not in written}
    bounds = {
        one: (ORDERS[match[1]], bound)
        for one, match in matches.items()
        if match and (bound := amount_in(match[2])) is not None
    }
    within = [
        cell
        for cell in written
        if bounds and (number := amount_in(cell)) is not None
        if all(holds(number, bound) for holds, bound in bounds.values())
    ]
    return [one for one in members if one not in bounds] + within


def _keep_labelled(draft: Draft, label: str, problems: Problems) -> None:
    cells = set(draft[label])
    missing = {""}
    if not draft.is_settled or label != "label":
        missing = set(filter(is_surely_missing, cells))
        words = set(filter(is_missing, cells)) - missing
        # Beside 'NB' or '+', an 'NA' or a '-' is the other class.
        if len(set(map(folded, cells - missing - words)) - {"none"}) > 1:
            missing |= words
    reason = f"with no {label!r}"
    if shown := sorted(missing - {""}):
        reason += f" (or only {listing(shown)})"
    draft.leave_out([cell in missing for cell in draft[label]], reason, problems)


def _merge_one_hot(draft: Draft, spare: list[str], problems: Problems) -> bool:
    """Make 'label' of the yes-or-no columns, if nearly every row has a yes in exactly one."""
    flags = {name: marks for name in spare if any(draft[name]) and (marks := flags_in(draft[name]))}
    by_row = list(zip(*flags.values(), strict=True))
    if len(flags) < 2 or sum(sum(marks) == 1 for marks in by_row) < _ONE_HOT_SHARE * len(draft):
        return False
    classes = [
        [
            name
            for name, yes in zip(flags, marks, strict=True)
            if yes and folded(name) not in _NO_LABEL
        ]
        for marks in by_row
    ]
    for name in flags:
        draft.drop(name)
    draft.columns["label"] = ["".join(names) for names in classes]
    draft.leave_out([len(names) > 1 for names in classes], "with several classes", problems)
    problems.account.notes.append(f"The classes are the one-hot columns {listing(flags)}.")
    return True
