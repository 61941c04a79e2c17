"""Keeping the rows that --where asks for."""

import operator
import re
from collections import defaultdict
from collections.abc import Sequence

from pcsearch.data.conditions import Condition
from pcsearch.data.ids import id_key
from pcsearch.data.reading import columns
from pcsearch.data.reading.columns import Row
from pcsearch.data.source import folded
from pcsearch.errors import InputError, choices_hint, listing

_ORDERS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def passing(rows: Sequence[Row], conditions: Sequence[Condition]) -> list[bool]:
    """Every condition must hold, except that equalities on one column are alternatives."""
    tests: list[tuple[str, set[str]]] = []
    alternatives: dict[str, set[str]] = defaultdict(set)
    for condition in conditions:
        column = column_of(rows[0], condition)
        cells = _passing_cells(column, {row[column] for row in rows}, condition)
        if condition.operator == "=":
            alternatives[column] |= cells
        else:
            tests.append((column, cells))
    tests += alternatives.items()
    passes = [all(row[column] in cells for column, cells in tests) for row in rows]
    if not any(passes):
        raise InputError(f"--where: no row has {' and '.join(map(str, conditions))}. Loosen it.")
    return passes


def column_of(header: Row, condition: Condition) -> str:
    column = columns.require_column(header, condition.column, option="--where")
    # Names match whatever their punctuation, which must not turn 'site~=B' into 'site=B'.
    sign = condition.column[-1]
    if not sign.isalnum() and not folded(column).endswith(folded(sign)):
        raise InputError(f"--where {str(condition)!r}: compare with one of = != >= <= > <.")
    return column


def _passing_cells(column: str, cells: set[str], condition: Condition) -> set[str]:
    if condition.operator in _ORDERS:
        return _ordered(column, cells, condition)
    equal = _equal(column, cells, condition.value)
    if not equal and condition.value:
        hint = choices_hint(condition.value, sorted(set(columns.cell_keys(column, list(cells)))))
        raise InputError(f"--where: no row has {column} = {condition.value!r}. {hint}")
    return equal if condition.operator == "=" else cells - equal


def _equal(column: str, cells: set[str], value: str) -> set[str]:
    if columns.is_named(column, columns.GROUP):
        return {cell for cell in cells if id_key(cell) == id_key(value)}
    wanted = columns.cell_key(column, value)
    ordered = list(cells)
    keys = zip(ordered, columns.cell_keys(column, ordered), strict=True)
    number = _number(value)
    return {
        cell
        for cell, key in keys
        if key == wanted or (number is not None and _number(cell) == number)
    }


def _ordered(column: str, cells: set[str], condition: Condition) -> set[str]:
    """A cell with no value passes no comparison."""
    bound = _number(condition.value)
    if bound is None:
        raise InputError(f"--where {str(condition)!r}: {condition.operator} needs a number.")
    numbers = {cell: _number(cell) for cell in cells if not columns.means_missing(cell)}
    if unclear := sorted(cell for cell, number in numbers.items() if number is None):
        raise InputError(
            f"--where {str(condition)!r} compares numbers, and {column!r} also holds "
            f"{listing(map(repr, unclear))}. Mend those cells, or choose values with = or !=."
        )
    holds = _ORDERS[condition.operator]
    return {cell for cell, number in numbers.items() if number is not None and holds(number, bound)}


def _number(cell: str) -> float | None:
    text = folded(cell)
    if power := columns.magnification(text):
        text = power.removesuffix("x")
    if _NUMBER.fullmatch(text) and not _THOUSANDS_OR_DECIMALS.fullmatch(text):
        return float(text.replace(",", "."))
    return None
