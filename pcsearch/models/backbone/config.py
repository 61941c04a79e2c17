"""A backbone network as it stands in a config."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pcsearch.config.candidate import Candidate
from pcsearch.config.documents import Value
from pcsearch.config.family import Network
from pcsearch.config.layers import Layer
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.config.recipe import LinearSolver, LogisticSolver, RidgeSolver
from pcsearch.config.stages import Dropout, Stage
from pcsearch.models.encoders import listed_encoder
from pcsearch.models.hub import HUB_PREFIX

STAGES = 4
Cut = Annotated[int, Field(ge=1, le=STAGES)]
Pooling = Literal["average", "moments", "late", "pyramid", "token", "published"]
TilePooling = Literal["mean", "attention"]
BagPooling = Literal["mean", "top-k", "attention"]
TopShare = Annotated[float, Field(ge=0.005, le=1)]
LogisticC = Annotated[float, Field(gt=0)]
Arguments = dict[str, bool | int | float | str | tuple[int, ...] | None]


class Timm(Value):
    """`name` says where the weights lie: a timm name, hf-hub:OWNER/NAME, or a folder.

    Their `layout` is timm's own, or that of the transformers library.
    """

    name: str
    architecture: str = Field(pattern=r"^\w+(\.[\w.-]+)?$")
    arguments: Arguments = Field(default_factory=dict)
    layout: Literal["timm", "transformers"] = "timm"

    @model_validator(mode="after")
    def _loads_no_file(self) -> Self:
        # With these, timm would fetch or unpickle whatever a config names.
        for key in self.arguments:
            if key.startswith(("pretrained", "checkpoint", "cache", "features_only", "scriptable")):
                raise ValueError(f"`arguments` may only shape the model; remove {key!r}")
        return self

    def __hash__(self) -> int:
        return hash((self.name, self.architecture))

    def __repr__(self) -> str:
        """The fields but the name, so that stored features outlive a move of the weights."""
        return f"Timm({self.architecture}, {sorted(self.arguments.items())})"

    def __str__(self) -> str:
        if encoder := listed_encoder(self.name):
            return encoder.name
        return re.split(r"[/\\:]", self.name)[-1].partition(".")[0] or self.architecture


class Backbone(Network):
    """A timm model up to stage `cut`, then an M or T stage on `top` or else its pooled features.

    With `logistic_c` the head is a logistic regression with that inverse penalty, and with `ridge`
    a ridge regression. Neither needs a `training` section. `tile_pooling` joins a sample's tiles or
    images, of which top-k takes the `top_share`.
    """

    kind: Literal["backbone"] = "backbone"
    model: Timm
    cut: Cut = STAGES
    top: Stage | None = None
    pooling: Pooling = "average"
    tile_pooling: BagPooling = "mean"
    top_share: TopShare = 0.1
    dropout: Dropout = 0.0
    logistic_c: LogisticC | None = None
    ridge: RidgeSolver | None = None

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.top and (self.top.block == "D" or self.pooling != "average"):
            raise ValueError("`top` cannot be a D stage, and takes `pooling: average`")
        if self.logistic_c and self.ridge:
            raise ValueError("a head has either `logistic_c` or `ridge`")
        if self.solver and self.top:
            raise ValueError("a linear head trains nothing else: drop `top`")
        if self.tile_pooling == "top-k" and not self.ridge:
            raise ValueError("`tile_pooling: top-k` needs a `ridge` head")
        if self.tile_pooling == "attention" and self.logistic_c:
            raise ValueError("attention needs a `ridge` head, or one that trains in epochs")
        return self

    def layers(self, preprocessing: Preprocessing, classes: int) -> list[Layer]:
        from pcsearch.models.backbone.layers import backbone_layers

        return backbone_layers(self, size=preprocessing.size, classes=classes)

    @property
    def solver(self) -> LinearSolver | None:
        return LogisticSolver(self.logistic_c) if self.logistic_c else self.ridge

    def check(self, candidate: Candidate) -> None:
        if self.solver and candidate.training:
            raise ValueError("a linear head takes `training: null`")
        if not self.solver and candidate.training is None:
            raise ValueError("a neural network needs a `training` section")
        if self.top and candidate.preprocessing.tiles > 1:
            raise ValueError("`tiles` needs a backbone with no `top`")

    def stages(self) -> tuple[str, str]:
        return str(self.model), self.top.block if self.top else "none"

    @property
    def frozen_body(self) -> tuple[Timm, int]:
        return self.model, self.cut

    def licences(self) -> list[str]:
        encoder = listed_encoder(self.model.name)
        return [encoder.terms()] if encoder else []

    def methods(self) -> list[str]:
        source = f"timm's {self.model.architecture}"
        if self.model.name.startswith(HUB_PREFIX) or self.model.layout == "transformers":
            source = str(self.model)
        sentences = [f"Its backbone was {source}, up to stage {self.cut}."]
        if self.tile_pooling == "top-k":
            sentences.append(
                f"For each class, the best {self.top_share:.0%} of a sample's tiles were pooled, "
                "by a linear scorer that was fitted as in MI-SVM (Andrews et al. 2002)."
            )
        if self.tile_pooling == "attention":
            sentences.append("A sample's tiles were pooled by gated attention (Ilse et al. 2018).")
        if self.logistic_c:
            sentences.append(
                f"A logistic regression (C = {self.logistic_c:.2g}) read its frozen features."
            )
        if self.ridge:
            sentences.append(
                f"A ridge regression (penalty {self.ridge.penalty:.2g}) read its frozen features."
            )
        return sentences

    def __str__(self) -> str:
        name = str(self.model)
        if self.cut < STAGES:
            name += f":{self.cut}"
        name += f"+{self.top or self.pooling}"
        if self.tile_pooling == "attention":
            name += "+attention"
        if self.tile_pooling == "top-k":
            name += f"+top-{100 * self.top_share:g}%"
        if self.logistic_c:
            name += "+logistic"
        if self.ridge:
            name += "+ridge"
        return name
