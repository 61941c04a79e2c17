"""A search space: its YAML form, and the dimensions that it has."""

import itertools
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from optuna.distributions import BaseDistribution, CategoricalDistribution
from pydantic import Field, model_validator

from pcsearch.config import candidate as c
from pcsearch.config.dimensions import Choices, Range, numbers
from pcsearch.config.documents import Document, Value
from pcsearch.config.stages import BUILT_IN, added_stage
from pcsearch.errors import InputError, choices_hint

Params = dict[str, Any]
AugmentationName = Literal["none", "flips", "flips+rotation", "flips+stain", "flips+rotation+stain"]
Head = Literal["logistic", "dense", "M", "T"]
HUB_PREFIX = "hf-hub:"
HYBRID = "hybrid"
ROTATION = (-90.0, 90.0)
_MOST_ENLARGEMENT = 1.2

Widths: Any = numbers(c.Width)
Depths: Any = numbers(c.Depth)
DenseCuts: Any = numbers(c.DenseLayers)
Dropouts: Any = numbers(c.Dropout)
Rates: Any = numbers(c.LearningRate)
Penalties: Any = numbers(c.LogisticC)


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


class BackboneSpace(Value):
    """A `top` stage takes its width and depth from stage3. `arguments` go to timm, by name.

    CLAHE and augmentation are searched apart from the hybrids', since each costs a backbone a
    pass over all the images.
    """

    names: Choices[str]
    arguments: dict[str, c.Arguments] = Field(default_factory=dict)
    cut: Choices[c.Cut] = Field(default=[c.STAGES])
    head: Choices[Head] = Field(default=["logistic"])
    pooling: Choices[c.Pooling] = Field(default=["pyramid"])
    logistic_c: Penalties = Field(default=[1.0])
    size: Choices[c.ImageSize | Literal["own"]] = Field(default=["own"])
    tiles: Choices[c.Tiles] = Field(default=[1])
    tile_pooling: Choices[c.TilePooling] = Field(default=["mean"])
    clahe: Choices[bool] = Field(default=[False])
    augmentation: Choices[AugmentationName] = Field(default=["none"])

    def for_images_of(self, side: int) -> Self:
        """Without the sizes and tilings that would only enlarge such images."""
        sizes = [size for size in self.size if size != "own"]
        least, most = min(sizes, default=224), _MOST_ENLARGEMENT * side
        return self.changed(
            size=[size for size in self.size if size in ("own", least) or int(size) <= most],
            tiles=[n for n in self.tiles if n == min(self.tiles) or n * least <= most],
        )


class Budget(Value):
    # The first epoch shows the plain images, so augmentation needs a second to have an effect.
    epochs: Annotated[c.Epochs, Field(ge=2)]
    fine_tune_epochs: c.Epochs
    fine_tune_layers: Choices[c.Unfreeze]
    batch_size: c.BatchSize
    schedule: c.Schedule
    views: c.Views
    max_gflop: Annotated[float, Field(gt=0)] | None
    max_predict_gflop: Annotated[float, Field(gt=0)] | None = None
    skip_heads: list[Head] = Field(default_factory=list)


class Space(Document):
    """`starts` are tried first. What a start leaves out is drawn at random."""

    hybrids: bool = True
    stage2: StageSpace
    stage3: LastStageSpace
    backbones: BackboneSpace | None = None
    dropout: Dropouts
    learning_rate: Rates
    fine_tune_learning_rate: Rates
    clahe: Choices[bool]
    stain_normalisation: Choices[bool] = Field(default=[False])
    augmentation: Choices[AugmentationName]
    class_weights: Choices[bool] = Field(default=[False])
    test_flips: Choices[bool] = Field(default=[False])
    image_size: Annotated[c.ImageSize, Field(multiple_of=32)] = 224
    starts: list[dict[str, bool | int | float | str]] = Field(default_factory=list)
    quick: Budget
    full: Budget

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.networks:
            raise ValueError("with `hybrids: false`, the space needs `backbones`")
        known = self.dimensions("quick")
        for name in (name for start in self.starts for name in start if name not in known):
            raise ValueError(f"starts: there is no dimension {name!r}. {choices_hint(name, known)}")
        return self

    @property
    def networks(self) -> list[str]:
        return [HYBRID] * self.hybrids + (self.backbones.names if self.backbones else [])

    def budget(self, effort: c.Effort) -> Budget:
        return self.quick if effort == "quick" else self.full

    def for_images_of(self, side: int) -> Self:
        return self.changed(backbones=self.backbones and self.backbones.for_images_of(side))

    def dimensions(self, effort: c.Effort) -> dict[str, list[Any] | Range[Any]]:
        backbones = {
            f"backbone_{key}" if key in Space.model_fields else key: own
            for key, own in self.backbones or ()
            if key not in ("names", "arguments")
        }
        if heads := backbones.get("head"):
            backbones["head"] = [
                h for h in heads if h not in self.budget(effort).skip_heads
            ] or heads
        return {
            "network": self.networks,
            "stage2": self.stage2.block,
            "stage2_width": self.stage2.width,
            "stage2_depth": self.stage2.depth,
            "stage3": self.stage3.block,
            "stage3_width": self.stage3.width,
            "stage3_depth": self.stage3.depth,
            "stage3_dense_layers": self.stage3.dense_layers,
            **backbones,
            "dropout": self.dropout,
            "learning_rate": self.learning_rate,
            "fine_tune_layers": self.budget(effort).fine_tune_layers,
            "fine_tune_learning_rate": self.fine_tune_learning_rate,
            "clahe": self.clahe,
            "stain_normalisation": self.stain_normalisation,
            "augmentation": self.augmentation,
            "class_weights": self.class_weights,
            "test_flips": self.test_flips,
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

    def opening(self, position: int) -> Params:
        """The starts, and then each kind of network in turn, so that all are tried."""
        kinds: list[Params] = [{"network": name} for name in self.networks]
        if self.backbones is None:
            pairs = itertools.product(self.stage2.block, self.stage3.block)
            kinds = [{"stage2": second, "stage3": third} for second, third in pairs]
        later = position - len(self.starts)
        return self.starts[position] if later < 0 else kinds[later % len(kinds)]


def is_folder(name: str) -> bool:
    return not name.startswith(HUB_PREFIX) and Path(name).name != name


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
    space = Space.load(name)
    for block in {*space.stage2.block, *space.stage3.block} - set(BUILT_IN):
        added_stage(block)
    if space.backbones is None:
        return space
    # A backbone's folder is found from the file that names it, wherever the command is run.
    beside = Path(name).parent
    paths = {n: str((beside / n).resolve()) for n in space.backbones.names if is_folder(n)}
    backbones = space.backbones.changed(
        names=[paths.get(n, n) for n in space.backbones.names],
        arguments={paths.get(n, n): own for n, own in space.backbones.arguments.items()},
    )
    starts = [{key: paths.get(str(own), own) for key, own in one.items()} for one in space.starts]
    return space.changed(backbones=backbones, starts=starts)
