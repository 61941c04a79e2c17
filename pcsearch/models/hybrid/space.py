"""The hybrids' keys in a search space."""

import itertools
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from pcsearch.config.dimensions import Choices, Dimensions, Params, Range, numbers
from pcsearch.config.documents import Value
from pcsearch.config.family import Design, FamilySpace, Pick
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.config.recipe import RidgeSolver
from pcsearch.config.space import Budget
from pcsearch.config.stages import (
    BUILT_IN,
    BlockName,
    DenseLayers,
    Depth,
    Stage,
    Width,
    added_stage,
)
from pcsearch.models.hub import DENSENET
from pcsearch.models.hybrid.config import SECOND_DENSE_BLOCK_LAYERS, Hybrid

Widths: Any = numbers(Width)
Depths: Any = numbers(Depth)
DenseCuts: Any = numbers(DenseLayers)


class StageSpace(Value):
    block: Choices[BlockName]
    width: Widths
    depth: Depths

    @model_validator(mode="after")
    def _widths_are_whole(self) -> Self:
        if isinstance(self.width, Range) and self.width.step is None:
            raise ValueError("a range of widths needs a `step` that is a multiple of 8")
        return self


class LastStageSpace(StageSpace):
    dense_layers: DenseCuts


class HybridSpace(FamilySpace):
    hybrids: bool = True
    hybrid_head: Choices[Literal["dense", "ridge"]] = Field(default=["dense"])
    stage2: StageSpace
    stage3: LastStageSpace

    def networks(self) -> list[str]:
        return ["hybrid"] if self.hybrids else []

    def dimensions(self, budget: Budget | None) -> Dimensions:
        return {
            "stage2": self.stage2.block,
            "stage2_width": self.stage2.width,
            "stage2_depth": self.stage2.depth,
            "stage3": self.stage3.block,
            "stage3_width": self.stage3.width,
            "stage3_depth": self.stage3.depth,
            "stage3_dense_layers": self.stage3.dense_layers,
            "hybrid_head": self.hybrid_head,
        }

    def design(self, name: str, value: Pick, *, size: int, weights: Path | None) -> Design:
        network = Hybrid(
            stage2=_stage("stage2", value),
            stage3=_stage("stage3", value),
            dropout=0,
            ridge=RidgeSolver() if value("hybrid_head") == "ridge" else None,
        )
        preprocessing = Preprocessing(size=size)
        if network.ridge and not network.has_new_stage and not value("fine_tune_layers"):
            return Design(network, preprocessing, trains=False)
        return Design(network.changed(dropout=value("dropout")), preprocessing)

    def weight_names(self, weights: Path | None) -> list[str]:
        return [DENSENET] if self.hybrids else []

    def openings(self) -> list[Params]:
        pairs = itertools.product(self.stage2.block, self.stage3.block)
        return [{"network": "hybrid", "stage2": second, "stage3": third} for second, third in pairs]

    def read_from(self, folder: Path) -> tuple[Self, dict[str, str]]:
        for block in {*self.stage2.block, *self.stage3.block} - set(BUILT_IN):
            added_stage(block)
        return self, {}


def _stage(place: str, value: Pick) -> Stage:
    block = value(place)
    if block != "D":
        return Stage(block=block, width=value(f"{place}_width"), depth=value(f"{place}_depth"))
    if place == "stage2":
        return Stage(block="D", depth=SECOND_DENSE_BLOCK_LAYERS)
    return Stage(block="D", depth=value("stage3_dense_layers"))
