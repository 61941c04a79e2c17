"""A hybrid as it stands in a config."""

from typing import Literal, Self

from pydantic import model_validator

from pcsearch.config.candidate import Candidate
from pcsearch.config.dimensions import Params
from pcsearch.config.family import Network
from pcsearch.config.layers import Layer
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.config.recipe import RidgeSolver
from pcsearch.config.stages import BUILT_IN, Dropout, Stage, Width

SECOND_DENSE_BLOCK_LAYERS = 12


class Hybrid(Network):
    """Without `ridge`, it is as published: new stages start at random, under a dense head.

    With `ridge`, they start near the identity, and the head is a ridge regression that also reads
    the last frozen map. It is solved before any training and again after it.
    """

    kind: Literal["hybrid"] = "hybrid"
    stage2: Stage
    stage3: Stage
    head_width: Width = 256
    dropout: Dropout
    ridge: RidgeSolver | None = None

    @model_validator(mode="after")
    def _second_dense_block_is_whole(self) -> Self:
        if self.stage2.block == "D" and self.stage2.depth != SECOND_DENSE_BLOCK_LAYERS:
            raise ValueError(f"D in stage2 has depth {SECOND_DENSE_BLOCK_LAYERS}")
        return self

    def layers(self, preprocessing: Preprocessing, classes: int) -> list[Layer]:
        from pcsearch.models.hybrid.layers import hybrid_layers

        return hybrid_layers(self, size=preprocessing.size, classes=classes)

    @property
    def solver(self) -> RidgeSolver | None:
        return self.ridge

    @property
    def has_new_stage(self) -> bool:
        return self.stages() != ("D", "D")

    @property
    def takes_crops(self) -> bool:
        """An added stage is built for a map of one size."""
        return set(self.stages()) <= set(BUILT_IN)

    @property
    def frozen_body(self) -> Stage | None:
        return None if self.has_new_stage else self.stage3

    def check(self, candidate: Candidate) -> None:
        super().check(candidate)
        if candidate.training is None and self.has_new_stage:
            raise ValueError("a new stage needs a `training` section")

    def methods(self) -> list[str]:
        if self.ridge is None:
            return []
        sentences = [
            f"Its head was a ridge regression (penalty {self.ridge.penalty:.2g}) on the channels' "
            "means and deviations in its last map and in an earlier, pre-trained one."
        ]
        if self.has_new_stage:
            sentences.append(
                "New stages started near the identity, and the head was solved before and after "
                "their training."
            )
        return sentences

    def stages(self) -> tuple[str, str]:
        return self.stage2.block, self.stage3.block

    def as_params(self) -> Params:
        return {"network": self.kind, "stage2": self.stage2.block, "stage3": self.stage3.block}

    def __str__(self) -> str:
        second = "D" if self.stage2.block == "D" else self.stage2
        return f"I+D+{second}+{self.stage3}"
