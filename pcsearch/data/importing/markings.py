"""The ways in which people mark their own test set and folds."""

import re
from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np

from pcsearch.data import headings
from pcsearch.data.cohort import NO_FOLD, Columns
from pcsearch.data.importing.draft import Draft
from pcsearch.data.problems import Problems
from pcsearch.data.source import Data
from pcsearch.data.text import folded, for_each, value_key
from pcsearch.errors import InputError, count_of, listing

_SPLIT = re.compile(
    r"(?:(?:external|internal|independent|final)[ _-]?)?"
    r"(?:(?P<train>train(?:ing)?|treino)|(?P<val>val(?:id|idation)?|dev)"
    r"|(?P<test>test(?:ing|e)?|h[oe]ld[ _-]?out(?:[ _-]?test)?))"
    r"(?:[ _-]?(?:set|data|dataset|images|split|cohort))?(?:[ _-]?(?:[ab]|\d))?"
)
_FOLD = re.compile(r"(?:cv[ _-]?)?fold[ _-]?(\d+)")
_FLAGS = {
    **dict.fromkeys(("1", "true", "yes", "y", "x"), True),
    **dict.fromkeys(("0", "false", "no", "n", ""), False),
}


def flags_in(cells: Sequence[str]) -> list[bool] | None:
    """The cells as yes and no, if that is all that they hold."""
    keys = for_each(value_key, cells)
    return [_FLAGS[key] for key in keys] if set(keys) <= _FLAGS.keys() else None


def split_name(text: str) -> str | None:
    """'train', 'val' or 'test' for the usual spellings of those."""
    match = _SPLIT.fullmatch(folded(text))
    return match.lastgroup if match else None


def fold_name(text: str) -> str | None:
    """'2' for 'fold_2'."""
    match = _FOLD.fullmatch(folded(text))
    return str(int(match[1])) if match else None


def test_set(draft: Draft, label: str, data: Data) -> tuple[str | None, set[str]]:
    """The column that marks a test set, and its images. A table's marking outranks the folders'."""
    offered = ["split"] if draft.is_settled else draft.stated
    stated = {
        column: draft[column] for column in offered if column in draft.columns and column != label
    }
    column = _marking_column(stated, _chosen_by_where(draft, data)) or draft.found.get("split")
    if column is None or column == label:
        return None, set()
    marks = marks_in(draft.columns, column) or [False]
    return column, set() if all(marks) else set(compress(draft.names, marks))


def is_asked_for_alone(draft: Draft, split: str, marked: set[str], data: Data) -> bool:
    """Whether --where has chosen the test set by its marking, which then locks nothing."""
    return split in _chosen_by_where(draft, data) and marked.issuperset(draft.names)


def fold_column(draft: Draft, data: Data) -> str | None:
    if data.fold_column and data.fold_column.lower() == "none":
        return None
    if data.fold_column:
        return headings.require_column(draft.columns, data.fold_column, option="--fold-column")
    column = draft.usual(headings.FOLD, "fold")
    if column is None or not any(draft[column]):
        return None
    cells = set(draft[column])
    is_one_folder = column == draft.found.get("fold") and len(cells) == 1
    return None if is_one_folder or all(map(split_name, cells)) else column


def given_folds(
    draft: Draft, column: str, marked: set[str], data: Data, problems: Problems
) -> np.ndarray:
    """Each image's fold, from 0. In pcsearch's own table, an empty cell's fold is drawn."""
    pairs = list(zip(draft.names, for_each(value_key, draft[column]), strict=True))
    empty = [name for name, value in pairs if not value and name not in marked]
    if empty and not draft.is_settled:
        problems.error(f"Fill in the fold column for {count_of(len(empty), 'image')}:", empty)
    values = {value for name, value in pairs if value and name not in marked}
    is_other_count = data.folds not in (None, len(values))
    if is_other_count and column == draft.found.get("fold") and not data.fold_column:
        problems.warn(
            f"The {len(values)} fold folders are the folds, in place of --folds {data.folds}. "
            "They may be what keeps patients apart. To draw folds, pass --fold-column none."
        )
    elif is_other_count or len(values) < 2:
        problems.error(
            f"The fold column gives {len(values)} folds. It needs at least 2, and no other "
            "--folds. Pass --fold-column none to draw folds instead."
        )
    order = sorted(values, key=lambda value: (len(value), value))
    number = {value: index for index, value in enumerate(order)}
    return np.array([NO_FOLD if name in marked else number.get(v, NO_FOLD) for name, v in pairs])


def _chosen_by_where(draft: Draft, data: Data) -> set[str | None]:
    return {headings.match_column(draft.columns, one.column) for one in data.conditions()}


def _marking_column(columns: Columns, chosen: Collection[str | None]) -> str | None:
    """The column that marks a test set, known by its name or else by its values.

    `chosen` are the columns that --where names, which settle a choice between several.
    """
    markings = {column: marks for column in columns if (marks := marks_in(columns, column))}
    for column in markings:
        if column in chosen:
            return column
    if named := headings.find_column(markings, headings.SPLIT):
        return named
    with_a_test_set = [column for column, marks in markings.items() if any(marks)]
    if len({tuple(markings[column]) for column in with_a_test_set}) > 1:
        raise InputError(
            f"The columns {listing(with_a_test_set)} mark different test sets. Choose one, as in "
            f"--where '{with_a_test_set[0]}!=', or call it 'split'."
        )
    return next(iter(with_a_test_set), None)


def marks_in(columns: Columns, column: str) -> list[bool] | None:
    """For each row, whether this column puts it in the test set; None if it is no marking."""
    cells = set(columns[column])
    if len(cells) > 200:
        return None
    key = headings.heading_key(column)
    # 'test1' is more likely a laboratory's.
    flagged = split_name(key.removeprefix("is")) if key.isalpha() else None
    if flagged in ("train", "test") and (flags := flags_in(columns[column])) and any(flags):
        return [flag == (flagged == "test") for flag in flags]
    split_of = {cell: split_name(cell) for cell in cells if cell}
    splits = set(split_of.values())
    if headings.is_named(column, headings.SPLIT + headings.FOLD) or flagged:
        is_marking = bool(splits - {None})
    else:
        is_marking = "train" in splits and None not in splits
    return [split_of.get(cell) == "test" for cell in columns[column]] if is_marking else None
