"""How a network is fitted: in phases of Adam, or by a solver for its head alone."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from pcsearch.config.documents import Value

LearningRate = Annotated[float, Field(gt=0)]
Epochs = Annotated[int, Field(ge=1, le=10_000)]
BatchSize = Annotated[int, Field(ge=2, le=4096)]
Unfreeze = Annotated[int, Field(ge=0)] | Literal["all"]
Crop = Annotated[float, Field(ge=0.25, le=1)]
Schedule = Literal["constant", "cosine"]
Effort = Literal["quick", "full"]


class Phase(Value):
    """New layers always train. `unfreeze` adds that many of the last pre-trained blocks."""

    epochs: Epochs
    learning_rate: LearningRate
    unfreeze: Unfreeze = 0


class Recipe(Value):
    """With `crop`, a step sees a random square of each map, of that share of its side."""

    phases: tuple[Phase, ...] = Field(min_length=1)
    batch_size: BatchSize
    schedule: Schedule = "constant"
    crop: Crop = 1.0
    validation_fraction: float = Field(default=0.0, ge=0, le=0.5)
    patience: Epochs | None = None

    @model_validator(mode="after")
    def _has_something_to_watch(self) -> Self:
        if self.patience and not self.validation_fraction:
            raise ValueError("`patience` needs a `validation_fraction` above 0")
        return self


@dataclass(frozen=True)
class LogisticSolver:
    """A logistic regression on standardised features. `c` is the inverse penalty."""

    c: float


class RidgeSolver(Value):
    """A ridge regression on standardised features.

    `invariance` weighs a second penalty, on whatever the candidate's augmentation changes.
    """

    penalty: float = Field(default=0.6, ge=1e-3)
    invariance: float = Field(default=4.0, ge=0)


@dataclass(frozen=True)
class GridSolver:
    """A scikit-learn classifier, with the settings that score best on inner folds."""

    classifier: str
    grid: dict[Any, list[Any]]


LinearSolver = LogisticSolver | RidgeSolver
Solver = LinearSolver | GridSolver
