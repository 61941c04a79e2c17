"""The conditions of --where, and the form in which `Data.where` keeps them.

A condition is cut at its '=', as in `{"site": "B", "grade>": "2"}` for site=B and grade>=2. One
that has no '=', or whose key is taken, is a key with no value: `{"grade<4": ""}`.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pcsearch.errors import InputError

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
            operator = _SPELLINGS.get(match[0], match[0])
            return Condition(text[: match.start()].strip(), operator, text[match.end() :].strip())
    raise InputError(
        f"--where {text!r} needs a column, one of = != >= <= > <, and a value, as in "
        "magnification=40x. Put quotes around a condition with < or >, or the shell takes them."
    )


def conditions_in(where: Mapping[str, str]) -> list[Condition]:
    conditions = []
    for key, value in where.items():
        if value and key.endswith(("!", "<", ">", "=")):
            conditions.append(parse_condition(f"{key.removesuffix('=')}={value}"))
        elif not value and any(operators.search(key) for operators in _OPERATORS):
            conditions.append(parse_condition(key))
        else:
            conditions.append(Condition(key, "=", value))
    return conditions


def as_where(conditions: Iterable[Condition]) -> dict[str, str]:
    where: dict[str, str] = {}
    for condition in dict.fromkeys(conditions):
        key = condition.column + condition.operator.removesuffix("=")
        can_be_cut = condition.operator == "=" or (
            condition.operator.endswith("=") and condition.value
        )
        if can_be_cut and key not in where:
            where[key] = condition.value
        else:
            where[str(condition)] = ""
    return where
