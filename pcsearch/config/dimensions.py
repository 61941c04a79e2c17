"""The forms of a space's dimension: one value, a list of choices, or a range."""

from collections.abc import Mapping
from typing import Annotated, Any, Generic, Self, TypeVar

from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from pcsearch.config.documents import Value

T = TypeVar("T")


class Range(Value, Generic[T]):
    low: T
    high: T
    step: T | None = None
    log: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        self.distribution()
        return self

    def distribution(self) -> BaseDistribution:
        low: Any = self.low
        high: Any = self.high
        step: Any = self.step
        if isinstance(low, int):
            return IntDistribution(low, high, log=self.log, step=step or 1)
        return FloatDistribution(low, high, log=self.log, step=step)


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
