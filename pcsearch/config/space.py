"""A search space: its YAML form, and the dimensions that it has."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    Field,
    SerializeAsAny,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from pcsearch.config.dimensions import Choices, Dimensions, Params, Range, holds, in_words, numbers
from pcsearch.config.documents import Document, Value
from pcsearch.config.family import FamilySpace, family_spaces
from pcsearch.config.preprocessing import ImageSize, Views
from pcsearch.config.recipe import BatchSize, Crop, Effort, Epochs, LearningRate, Schedule, Unfreeze
from pcsearch.config.stages import Dropout
from pcsearch.errors import InputError, choices_hint

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

AugmentationName = Literal["none", "flips", "flips+rotation", "flips+stain", "flips+rotation+stain"]
Head = Literal["ridge", "logistic", "dense", "M", "T"]
ROTATION = (-90.0, 90.0)

Dropouts: Any = numbers(Dropout)
Rates: Any = numbers(LearningRate)


class Budget(Value):
    """How much training a trial gets at one effort."""

    # The first epoch shows the plain images, so augmentation needs a second to have an effect.
    epochs: Annotated[Epochs, Field(ge=2)]
    fine_tune_epochs: Epochs
    fine_tune_layers: Choices[Unfreeze]
    batch_size: BatchSize
    schedule: Schedule
    views: Views
    crop: Crop = 1.0
    max_gflop: Annotated[float, Field(gt=0)] | None
    max_predict_gflop: Annotated[float, Field(gt=0)] | None = None
    skip_heads: list[Head] = Field(default_factory=list)


class Space(Document):
    """`starts` are tried first. What a start leaves out is drawn at random.

    `anchors` are the numbers, from 1, of the starts that the recommended model leans on.

    In a file, the keys of the `families` stand at the top level, beside the others.
    """

    families: tuple[SerializeAsAny[FamilySpace], ...]
    dropout: Dropouts
    learning_rate: Rates
    fine_tune_learning_rate: Rates
    clahe: Choices[bool]
    stain_normalisation: Choices[bool] = Field(default=[False])
    augmentation: Choices[AugmentationName]
    class_weights: Choices[bool] = Field(default=[False])
    test_flips: Choices[bool] = Field(default=[False])
    image_size: Annotated[ImageSize, Field(multiple_of=32)] = 224
    starts: list[dict[str, bool | int | float | str]] = Field(default_factory=list)
    anchors: list[int] = Field(default_factory=list)
    quick: Budget
    full: Budget

    @model_validator(mode="before")
    @classmethod
    def _gather_families(cls, content: Any) -> Any:
        if not isinstance(content, Mapping) or "families" in content:
            return content
        rest, families = dict(content), []
        for family in family_spaces():
            keys = {key: rest.pop(key) for key in family.model_fields if key in rest}
            families.append(family.model_validate(keys))
        return rest | {"families": families}

    @model_serializer(mode="wrap")
    def _spread_families(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        content = serialise(self)
        for keys in content.pop("families"):
            content |= keys
        return content

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.networks:
            raise ValueError("with `hybrids: false`, the space needs `backbones`")
        if not set(self.anchors) <= set(range(1, len(self.starts) + 1)):
            raise ValueError(
                f"`anchors` are numbers of starts, of which there are {len(self.starts)}"
            )
        known = self.dimensions(None)
        for start in self.starts:
            for name in start.keys() - known.keys():
                hint = choices_hint(name, known)
                raise ValueError(f"starts: there is no dimension {name!r}. {hint}")
        return self

    @property
    def networks(self) -> list[str]:
        return [name for family in self.families for name in family.networks()]

    def family_of(self, network: str) -> FamilySpace:
        return next(family for family in self.families if network in family.networks())

    def weight_names(self, weights: Path | None) -> list[str]:
        return [name for family in self.families for name in family.weight_names(weights)]

    def budget(self, effort: Effort) -> Budget:
        return self.quick if effort == "quick" else self.full

    def for_images_of(self, side: int) -> Self:
        return self.changed(families=[family.for_images_of(side) for family in self.families])

    def dimensions(self, effort: Effort | None) -> Dimensions:
        """The values to try. Without an effort, they are all that either could try."""
        budget = self.budget(effort) if effort else None
        either = [*self.quick.fine_tune_layers, *self.full.fine_tune_layers]
        dimensions: Dimensions = {"network": self.networks}
        for family in self.families:
            dimensions |= family.dimensions(budget)
        return dimensions | {
            "dropout": self.dropout,
            "learning_rate": self.learning_rate,
            "fine_tune_layers": budget.fine_tune_layers if budget else list(dict.fromkeys(either)),
            "fine_tune_learning_rate": self.fine_tune_learning_rate,
            "clahe": self.clahe,
            "stain_normalisation": self.stain_normalisation,
            "augmentation": self.augmentation,
            "class_weights": self.class_weights,
            "test_flips": self.test_flips,
        }

    def distributions(self, effort: Effort) -> dict[str, "BaseDistribution"]:
        """Optuna's form of the dimensions that have more than one value."""
        from optuna.distributions import CategoricalDistribution

        distributions = {}
        for name, values in self.dimensions(effort).items():
            if isinstance(values, Range):
                distribution = values.distribution()
            else:
                distribution = CategoricalDistribution(values)
            if not distribution.single():
                distributions[name] = distribution
        return distributions

    def fixed_values(self, effort: Effort) -> Params:
        varying = self.distributions(effort)
        return {
            name: values.low if isinstance(values, Range) else values[0]
            for name, values in self.dimensions(effort).items()
            if name not in varying
        }

    def kinds(self) -> list[Params]:
        """Each pair of stages, and each backbone."""
        return [kind for family in self.families if family.networks() for kind in family.openings()]

    def opening(self, position: int) -> Params:
        """The starts, and then each kind of network in turn, so that all are tried."""
        if position < len(self.starts):
            return self.starts[position]
        kinds = self.kinds()
        return kinds[(position - len(self.starts)) % len(kinds)]


def shipped_spaces() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel carries the folder inside the package; a checkout has it alongside.
    folders = (package / "search_spaces", package.parent / "search_spaces")
    folder = next(folder for folder in folders if folder.is_dir())
    return {file.stem: file for file in sorted(folder.glob("*.yaml"))}


def load_space(name: str | Path) -> Space:
    shipped = shipped_spaces()
    file = shipped.get(str(name), Path(name))
    if not file.is_file():
        hint = choices_hint(str(name), shipped)
        raise InputError(f"--space: {name} is neither a file nor a shipped space. {hint}")
    space = Space.load(file)
    _refuse_bad_starts(space, file)
    families = []
    new_names: dict[str, str] = {}
    for family in space.families:
        ready, renamed = family.read_from(file.parent)
        families.append(ready)
        new_names |= renamed
    starts = [
        {key: new_names.get(str(value), value) for key, value in start.items()}
        for start in space.starts
    ]
    return space.changed(families=families, starts=starts)


def _refuse_bad_starts(space: Space, file: Path) -> None:
    dimensions = space.dimensions(None)
    for number, start in enumerate(space.starts, start=1):
        for name, value in start.items():
            if not holds(dimensions[name], value):
                raise InputError(
                    f"{file}: start {number} has `{name}: {value}`, but the space allows only "
                    f"{in_words(dimensions[name])}. Mend the start, or widen that dimension."
                )
