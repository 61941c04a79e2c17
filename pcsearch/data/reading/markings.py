"""The ways in which people mark their own test set and folds."""

import re
from collections.abc import Collection, Sequence

from pcsearch.data.reading import columns
from pcsearch.data.reading.columns import Row
from pcsearch.data.source import folded
from pcsearch.errors import InputError, listing

_SPLIT = re.compile(
    r"(?:(?:external|internal|independent|final)[ _-]?)?"
    r"(?:(?P<train>train(?:ing)?|treino)|(?P<val>val(?:id|idation)?|dev)"
    r"|(?P<test>test(?:ing|e)?|h[oe]ld[ _-]?out(?:[ _-]?test)?))"
    r"(?:[ _-]?(?:set|data|dataset|images|split|cohort))?(?:[ _-]?(?:[ab]|\d))?"
)
_FOLD = re.compile(r"(?:cv[ _-]?)?fold[ _-]?(\d+)")


def split_name(text: str) -> str | None:
    """'train', 'val' or 'test' for the usual spellings of those."""
    match = _SPLIT.fullmatch(folded(text))
    return match.lastgroup if match else None


def fold_name(text: str) -> str | None:
    """'2' for 'fold_2'."""
    match = _FOLD.fullmatch(folded(text))
    return str(int(match[1])) if match else None


def marking_column(
    rows: Sequence[Row], among: Sequence[str], chosen: Collection[str]
) -> str | None:
    """The column that marks a test set, known by its name or else by its values.

    `chosen` are the columns that --where names, which settle a choice between several.
    """
    markings = {column: marks for column in among if (marks := marks_in(rows, column))}
    for column in markings:
        if column in chosen:
            return column
    if named := columns.find_column(markings, columns.SPLIT):
        return named
    with_a_test_set = [column for column, marks in markings.items() if any(marks)]
    if len({tuple(markings[column]) for column in with_a_test_set}) > 1:
        raise InputError(
            f"The columns {listing(with_a_test_set)} mark different test sets. Choose one, as in "
            f"--where '{with_a_test_set[0]}!=', or call it 'split'."
        )
    return next(iter(with_a_test_set), None)


def marks_in(rows: Sequence[Row], column: str) -> list[bool] | None:
    """For each row, whether this column puts it in the test set; None if it is no marking."""
    cells = {row[column] for row in rows}
    if len(cells) > 200:
        return None
    key = columns.column_key(column)
    # 'test1' is more likely a laboratory's.
    flagged = split_name(key.removeprefix("is")) if key.isalpha() else None
    if flagged in ("train", "test") and (flags := columns.flags_in(rows, column)) and any(flags):
        return [flag == (flagged == "test") for flag in flags]
    split_of = {cell: split_name(cell) for cell in cells if cell}
    splits = set(split_of.values())
    if columns.is_named(column, columns.SPLIT + columns.FOLD) or flagged:
        is_marking = bool(splits - {None})
    else:
        is_marking = "train" in splits and None not in splits
    return [split_of.get(row[column]) == "test" for row in rows] if is_marking else None
