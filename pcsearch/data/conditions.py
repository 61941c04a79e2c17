"""The conditions of --where, and the form in which `Data.where` keeps them.

An equality is kept as `{"site": "B"}`. Any other condition is a key with no value, as in
`{"grade>=2": ""}`, so that one column can have several. `{"grade>=": "2"}` means the same.
"""

import operator
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pcsearch.errors import InputError

ORDERS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_SPELLINGS = {"==": "=", "<>": "!=", "≠": "!=", "≥": ">=", "≤": "<="}
# An operator with '=' is sought first, because names and values such as '>60' hold the others.
_OPERATORS = (re.compile("[!<>=]?=|[≠≥≤]"), re.compile("<>|[<>]"))


@dataclass(frozen=True)
class Condition:
    column: str
    operator: str
    value: str

    def __str__(self) -> str:
        return f"{self.column}{self.operator}{self.value}"


def parse_condition(text: str) -> Condition:
    for operators in _OPERATORS:
        match = operators.search(text)
        if match and text[: match.start()].strip():
            sign = _SPELLINGS.get(match[0], match[0])
            return Condition(text[: match.start()].strip(), sign, text[match.end() :].strip())
    raise InputError(
        f"--where {text!r} needs a column, one of = != >= <= > <, and a value, as in "
        "magnification=40x. Put quotes around a condition with < or >, or the shell takes them."
    )


def conditions_in(where: Mapping[str, str]) -> list[Condition]:
    conditions = []
    for key, value in where.items():
        if value and key.endswith(("<", ">", "=")):
            conditions.append(parse_condition(key + value))
        elif value and key.endswith("!"):
            conditions.append(Condition(key.removesuffix("!"), "!=", value))
        elif not value and any(operators.search(key) for operators in _OPERATORS):
            conditions.append(parse_condition(key))
        else:
            conditions.append(Condition(key, "=", value))
    return conditions


def as_where(conditions: Iterable[Condition]) -> dict[str, str]:
    where: dict[str, str] = {}
    for condition in dict.fromkeys(conditions):
        if condition.operator == "=" and condition.column not in where:
            where[condition.column] = condition.value
        else:
            where[str(condition)] = ""
    return where
