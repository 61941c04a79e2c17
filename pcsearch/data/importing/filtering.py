"""Keeping the rows that --where asks for."""

from collections import defaultdict
from collections.abc import Sequence

from pcsearch.data import headings
from pcsearch.data.cohort import Columns
from pcsearch.data.conditions import ORDERS, Condition
from pcsearch.data.ids import exact_key, matches
from pcsearch.data.text import folded, is_missing, number_in, value_key
from pcsearch.errors import InputError, choices_hint, listing


def passing(columns: Columns, conditions: Sequence[Condition], *, inherited: bool) -> list[bool]:
    """Every condition must hold, except that equalities on one column are alternatives.

    A value that no row has is a typing error, unless the conditions were `inherited`.
    """
    tests: list[tuple[str, set[str]]] = []
    alternatives: dict[str, set[str]] = defaultdict(set)
    for condition in conditions:
        excludes_nothing = condition.operator == "!=" and condition.value
        if inherited and excludes_nothing and not headings.match_column(columns, condition.column):
            continue
        column = _column_of(columns, condition)
        cells = set(columns[column])
        if condition.operator in ORDERS:
            tests.append((column, _ordered(column, cells, condition)))
            continue
        equal = _equal(column, cells, condition.value)
        if not equal and condition.value and not inherited:
            hint = choices_hint(condition.value, sorted(set(map(value_key, cells))))
            raise InputError(f"--where: no row has {column} = {condition.value!r}. {hint}")
        if condition.operator == "=":
            alternatives[column] |= equal
        else:
            tests.append((column, cells - equal))
    passes = [True] * len(columns["image"])
    for column, cells in (*tests, *alternatives.items()):
        passes = [
            kept and cell in cells for kept, cell in zip(passes, columns[column], strict=True)
        ]
    if not any(passes):
        raise InputError(f"--where: no row has {' and '.join(map(str, conditions))}. Loosen it.")
    return passes


def _column_of(columns: Columns, condition: Condition) -> str:
    column = headings.require_column(columns, condition.column, option="--where")
    # Names match whatever their punctuation, which must not turn 'site~=B' into 'site=B'.
    sign = condition.column[-1]
    if not sign.isalnum() and not folded(column).endswith(folded(sign)):
        raise InputError(f"--where {str(condition)!r}: compare with one of = != >= <= > <.")
    return column


def _equal(column: str, cells: set[str], value: str) -> set[str]:
    if headings.id_kind(column):
        meant = matches([exact_key(value)], set(map(exact_key, cells))).values()
        return {cell for cell in cells if exact_key(cell) in meant}
    if (number := number_in(value)) is not None:
        return {cell for cell in cells if number_in(cell) == number}
    return {cell for cell in cells if value_key(cell) == value_key(value)}


def _ordered(column: str, cells: set[str], condition: Condition) -> set[str]:
    """A cell with no value passes no comparison."""
    bound = number_in(condition.value)
    if bound is None:
        raise InputError(f"--where {str(condition)!r}: {condition.operator} needs a number.")
    numbers = {cell: number_in(cell) for cell in cells if not is_missing(cell)}
    if unclear := sorted(cell for cell, number in numbers.items() if number is None):
        raise InputError(
            f"--where {str(condition)!r} compares numbers, and {column!r} also holds "
            f"{listing(map(repr, unclear))}. Mend those cells, or choose values with = or !=."
        )
    holds = ORDERS[condition.operator]
    return {cell for cell, number in numbers.items() if number is not None and holds(number, bound)}
