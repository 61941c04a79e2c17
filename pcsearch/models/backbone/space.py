"""The backbones' keys in a search space."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from pcsearch.config.dimensions import Choices, Dimensions, numbers
from pcsearch.config.documents import Value
from pcsearch.config.family import Design, FamilySpace, Pick
from pcsearch.config.preprocessing import MAX_SIDE, ImageSize, Tiles
from pcsearch.config.recipe import RidgeSolver
from pcsearch.config.space import AugmentationName, Budget, Head
from pcsearch.config.stages import Stage
from pcsearch.models.backbone.catalogue import describe
from pcsearch.models.backbone.config import (
    STAGES,
    Arguments,
    Backbone,
    BagPooling,
    Cut,
    LogisticC,
    Pooling,
    TilePooling,
    TopShare,
)
from pcsearch.models.hub import is_folder

Penalties: Any = numbers(LogisticC)
RidgePenalties: Any = numbers(Annotated[float, Field(ge=1e-3)])
_MOST_ENLARGEMENT = 1.2


class BackboneChoices(Value):
    """A `top` stage takes its width and depth from stage3. `arguments` go to timm, by name.

    CLAHE and augmentation are searched apart from the hybrids', since each costs a backbone a
    pass over all the images.
    """

    names: Choices[str]
    arguments: dict[str, Arguments] = Field(default_factory=dict)
    cut: Choices[Cut] = Field(default=[STAGES])
    head: Choices[Head] = Field(default=["logistic"])
    pooling: Choices[Pooling] = Field(default=["pyramid"])
    logistic_c: Penalties = Field(default=[1.0])
    ridge_penalty: RidgePenalties = Field(default=[0.6])
    size: Choices[ImageSize | Literal["own"]] = Field(default=["own"])
    tiles: Choices[Tiles] = Field(default=[1])
    tile_pooling: Choices[TilePooling] = Field(default=["mean"])
    bag_pooling: Choices[BagPooling] = Field(default=["mean"])
    top_share: Choices[TopShare] = Field(default=[0.1])
    clahe: Choices[bool] = Field(default=[False])
    augmentation: Choices[AugmentationName] = Field(default=["none"])


class BackboneSpace(FamilySpace):
    backbones: BackboneChoices | None = None

    def networks(self) -> list[str]:
        return self.backbones.names if self.backbones else []

    def dimensions(self, budget: Budget | None) -> Dimensions:
        if (choices := self.backbones) is None:
            return {}
        skipped = budget.skip_heads if budget else []
        return {
            "cut": choices.cut,
            "head": [head for head in choices.head if head not in skipped] or choices.head,
            "pooling": choices.pooling,
            "logistic_c": choices.logistic_c,
            "ridge_penalty": choices.ridge_penalty,
            "size": choices.size,
            "tiles": choices.tiles,
            "tile_pooling": choices.tile_pooling,
            "bag_pooling": choices.bag_pooling,
            "top_share": choices.top_share,
            "backbone_clahe": choices.clahe,
            "backbone_augmentation": choices.augmentation,
        }

    def design(self, name: str, value: Pick, *, size: int, weights: Path | None) -> Design:
        assert self.backbones is not None
        model, preprocessing = describe(name, self.backbones.arguments.get(name, {}), weights)
        head = value("head")
        if (tile_size := value("size")) != "own":
            preprocessing = preprocessing.changed(size=tile_size)
        parts: dict[str, Any] = {"model": model, "cut": value("cut")}
        if head in ("M", "T"):
            width, depth = value("stage3_width"), value("stage3_depth")
            parts["top"] = Stage(block=head, width=width, depth=depth)
        else:
            parts["pooling"] = value("pooling")
            tiles = min(value("tiles"), MAX_SIDE // preprocessing.size)
            preprocessing = preprocessing.changed(tiles=tiles)
        if head == "dense" and preprocessing.tiles > 1:
            parts["tile_pooling"] = value("tile_pooling")
        if head == "logistic":
            parts["logistic_c"] = value("logistic_c")
        elif head == "ridge":
            parts["ridge"] = RidgeSolver(penalty=value("ridge_penalty"))
            parts["tile_pooling"] = value("bag_pooling")
            if parts["tile_pooling"] == "top-k":
                parts["top_share"] = value("top_share")
        else:
            parts["dropout"] = value("dropout")
        network = Backbone(**parts)
        return Design(network, preprocessing, prefix="backbone_", trains=network.solver is None)

    def weight_names(self, weights: Path | None) -> list[str]:
        return [describe(name, {}, weights)[0].name for name in self.networks()]

    def for_images_of(self, side: int) -> Self:
        """The space, less the sizes and tilings that would only enlarge such images."""
        if (choices := self.backbones) is None:
            return self
        smallest = min((size for size in choices.size if size != "own"), default=224)
        largest = _MOST_ENLARGEMENT * side
        sizes = [size for size in choices.size if size in ("own", smallest) or int(size) <= largest]
        tilings = [n for n in choices.tiles if n == min(choices.tiles) or n * smallest <= largest]
        return self.changed(backbones=choices.changed(size=sizes, tiles=tilings))

    def read_from(self, folder: Path) -> tuple[Self, dict[str, str]]:
        """A backbone's folder is found from the file that names it, wherever the command is run."""
        if (choices := self.backbones) is None:
            return self, {}
        paths = {name: str((folder / name).resolve()) for name in choices.names if is_folder(name)}
        located = choices.changed(
            names=[paths.get(name, name) for name in choices.names],
            arguments={paths.get(name, name): given for name, given in choices.arguments.items()},
        )
        return self.changed(backbones=located), paths
