"""The forms of a space's dimension: one value, a list of choices, or a range."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Generic, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from pcsearch.config.documents import Value

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

T = TypeVar("T")
Params = dict[str, Any]  # a point in a space: a value for each dimension that bears on it


class Range(Value, Generic[T]):
    low: T
    high: T
    step: T | None = None
    log: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        self.distribution()
        return self

    def distribution(self) -> "BaseDistribution":
        from optuna.distributions import FloatDistribution, IntDistribution

        low: Any = self.low
        high: Any = self.high
        step: Any = self.step
        if isinstance(low, int):
            return IntDistribution(low, high, log=self.log, step=step or 1)
        return FloatDistribution(low, high, log=self.log, step=step)


Dimension = list[Any] | Range[Any]
Dimensions = dict[str, Dimension]


def holds(dimension: Dimension, value: object) -> bool:
    if not isinstance(dimension, Range):
        # In Python, True equals 1.
        is_flag = isinstance(value, bool)
        return any(value == choice and is_flag == isinstance(choice, bool) for choice in dimension)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    if not dimension.low <= value <= dimension.high:
        return False
    if isinstance(dimension.low, int):
        return isinstance(value, int) and (value - dimension.low) % (dimension.step or 1) == 0
    if dimension.step is None:
        return True
    steps = (value - dimension.low) / dimension.step
    return math.isclose(steps, round(steps), abs_tol=1e-8)


def in_words(dimension: Dimension) -> str:
    if not isinstance(dimension, Range):
        return ", ".join(map(str, dimension))
    text = f"{dimension.low} to {dimension.high}"
    if dimension.step:
        text += f" in steps of {dimension.step}"
    return text


def _listed(value: object) -> object:
    return value if isinstance(value, list | Mapping | Range) else [value]


def _distinct(values: list[T]) -> list[T]:
    return list(dict.fromkeys(values))


def _form(value: object) -> str:
    return "range" if isinstance(value, Mapping | Range) else "choices"


Choices = Annotated[
    list[T], Field(min_length=1), BeforeValidator(_listed), AfterValidator(_distinct)
]


def numbers(item: Any) -> Any:
    choices, span = Annotated[Choices[item], Tag("choices")], Annotated[Range[item], Tag("range")]
    return Annotated[choices | span, Discriminator(_form)]
