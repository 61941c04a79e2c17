"""A search space: its YAML form, and the Candidate that a point in it stands for."""

import itertools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from pcsearch import candidate as c
from pcsearch.documents import Document, Value
from pcsearch.errors import InputError, choices_hint

T = TypeVar("T")
Params = dict[str, Any]
AugmentationName = Literal["none", "flips", "flips+rotation"]
ROTATION = (-90.0, 90.0)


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


def _dimension(item: Any) -> Any:
    choices, span = Annotated[Choices[item], Tag("choices")], Annotated[Range[item], Tag("range")]
    return Annotated[choices | span, Discriminator(_form)]


Widths: Any = _dimension(c.Width)
Depths: Any = _dimension(c.Depth)
DenseCuts: Any = _dimension(c.DenseLayers)
Dropouts: Any = _dimension(c.Dropout)
Rates: Any = _dimension(c.LearningRate)


class StageSpace(Value):
    block: Choices[c.Block]
    width: Widths
    depth: Depths

    @model_validator(mode="after")
    def _widths_are_whole(self) -> Self:
        if isinstance(self.width, Range) and self.width.step is None:
            raise ValueError("a range of widths needs a `step` that is a multiple of 8")
        return self


class LastStageSpace(StageSpace):
    dense_layers: DenseCuts


class Budget(Value):
    # The first epoch shows the plain images, so augmentation needs a second to have an effect.
    epochs: Annotated[c.Epochs, Field(ge=2)]
    fine_tune_epochs: c.Epochs
    fine_tune_layers: Choices[c.Unfreeze]
    batch_size: c.BatchSize
    schedule: c.Schedule
    views: c.Views
    max_gflop: Annotated[float, Field(gt=0)] | None


class Space(Document):
    stage2: StageSpace
    stage3: LastStageSpace
    dropout: Dropouts
    learning_rate: Rates
    fine_tune_learning_rate: Rates
    clahe: Choices[bool]
    augmentation: Choices[AugmentationName]
    image_size: c.ImageSize = 224
    quick: Budget
    full: Budget

    def budget(self, effort: c.Effort) -> Budget:
        return self.quick if effort == "quick" else self.full

    def dimensions(self, effort: c.Effort) -> dict[str, list[Any] | Range[Any]]:
        return {
            "stage2": self.stage2.block,
            "stage2_width": self.stage2.width,
            "stage2_depth": self.stage2.depth,
            "stage3": self.stage3.block,
            "stage3_width": self.stage3.width,
            "stage3_depth": self.stage3.depth,
            "stage3_dense_layers": self.stage3.dense_layers,
            "dropout": self.dropout,
            "learning_rate": self.learning_rate,
            "fine_tune_layers": self.budget(effort).fine_tune_layers,
            "fine_tune_learning_rate": self.fine_tune_learning_rate,
            "clahe": self.clahe,
            "augmentation": self.augmentation,
        }

    def distributions(self, effort: c.Effort) -> dict[str, BaseDistribution]:
        """Of the dimensions that have more than one value."""
        every = {
            name: found.distribution()
            if isinstance(found, Range)
            else CategoricalDistribution(found)
            for name, found in self.dimensions(effort).items()
        }
        return {name: found for name, found in every.items() if not found.single()}

    def fixed_values(self, effort: c.Effort) -> Params:
        varying = self.distributions(effort)
        return {
            name: only.low if isinstance(only, Range) else only[0]
            for name, only in self.dimensions(effort).items()
            if name not in varying
        }

    def openings(self) -> list[Params]:
        """What the first trials walk through, so that every kind of network is tried."""
        pairs = itertools.product(self.stage2.block, self.stage3.block)
        return [{"stage2": second, "stage3": third} for second, third in pairs]

    def candidate(self, pick: Callable[[str], Any], *, effort: c.Effort, seed: int) -> c.Candidate:
        """`pick` is asked only for dimensions that vary and that bear on this candidate."""
        fixed = self.fixed_values(effort)

        def value(name: str) -> Any:
            return fixed[name] if name in fixed else pick(name)

        def stage(name: str) -> c.Stage:
            block = value(name)
            if block != "D":
                return c.Stage(
                    block=block, width=value(f"{name}_width"), depth=value(f"{name}_depth")
                )
            whole = name == "stage2"
            depth = c.SECOND_DENSE_BLOCK_LAYERS if whole else value("stage3_dense_layers")
            return c.Stage(block="D", depth=depth)

        budget = self.budget(effort)
        network = c.Hybrid(stage2=stage("stage2"), stage3=stage("stage3"), dropout=value("dropout"))
        phases = [c.Phase(epochs=budget.epochs, learning_rate=value("learning_rate"))]
        if unfreeze := value("fine_tune_layers"):
            rate = value("fine_tune_learning_rate")
            phases.append(
                c.Phase(epochs=budget.fine_tune_epochs, learning_rate=rate, unfreeze=unfreeze)
            )
        augmentation = {
            "none": None,
            "flips": c.Augmentation(views=budget.views),
            "flips+rotation": c.Augmentation(rotation=ROTATION, views=budget.views),
        }[value("augmentation")]
        clahe = c.Clahe() if value("clahe") else None
        return c.Candidate(
            network=network,
            preprocessing=c.Preprocessing(size=self.image_size, clahe=clahe),
            augmentation=augmentation,
            training=c.Recipe(
                phases=tuple(phases), batch_size=budget.batch_size, schedule=budget.schedule
            ),
            seed=seed,
        )


def shipped_spaces() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel carries the folder inside the package; a checkout has it alongside.
    folders = (package / "search_spaces", package.parent / "search_spaces")
    folder = next(folder for folder in folders if folder.is_dir())
    return {file.stem: file for file in sorted(folder.glob("*.yaml"))}


def load_space(name: str | Path) -> Space:
    shipped = shipped_spaces()
    if str(name) in shipped:
        return Space.load(shipped[str(name)])
    if not Path(name).is_file():
        hint = choices_hint(str(name), shipped)
        raise InputError(f"--space: {name} is neither a file nor a shipped space. {hint}")
    return Space.load(name)
