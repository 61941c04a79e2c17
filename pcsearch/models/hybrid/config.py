"""A hybrid as it stands in a config."""

from typing import Literal, Self

from pydantic import model_validator

from pcsearch.config.dimensions import Params
from pcsearch.config.family import Network
from pcsearch.config.layers import Layer
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.config.stages import Dropout, Stage, Width

SECOND_DENSE_BLOCK_LAYERS = 12


class Hybrid(Network):
    kind: Literal["hybrid"] = "hybrid"
    stage2: Stage
    stage3: Stage
    head_width: Width = 256
    dropout: Dropout

    @model_validator(mode="after")
    def _second_dense_block_is_whole(self) -> Self:
        if self.stage2.block == "D" and self.stage2.depth != SECOND_DENSE_BLOCK_LAYERS:
            raise ValueError(f"D in stage2 has depth {SECOND_DENSE_BLOCK_LAYERS}")
        return self

    def layers(self, preprocessing: Preprocessing, classes: int) -> list[Layer]:
        from pcsearch.models.hybrid.layers import hybrid_layers

        return hybrid_layers(self, size=preprocessing.size, classes=classes)

    def stages(self) -> tuple[str, str]:
        return self.stage2.block, self.stage3.block

    def as_params(self) -> Params:
        return {"network": self.kind, "stage2": self.stage2.block, "stage3": self.stage3.block}

    def __str__(self) -> str:
        second = "D" if self.stage2.block == "D" else self.stage2
        return f"I+D+{second}+{self.stage3}"
