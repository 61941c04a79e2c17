"""The Candidate: everything needed to train one model, and nothing about the data."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from pcsearch.config import stages
from pcsearch.config.documents import Document, Value

Block = Annotated[str, Field(pattern=stages.NAME)]
Width = Annotated[int, Field(ge=16, le=2048, multiple_of=8)]
Depth = Annotated[int, Field(ge=1, le=12)]
DenseLayers = Annotated[int, Field(ge=1, le=48)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
LearningRate = Annotated[float, Field(gt=0)]
Epochs = Annotated[int, Field(ge=1, le=10_000)]
BatchSize = Annotated[int, Field(ge=2, le=4096)]
ImageSize = Annotated[int, Field(ge=64, le=1024)]
Views = Annotated[int, Field(ge=2)] | None
Unfreeze = Annotated[int, Field(ge=0)] | Literal["all"]
Schedule = Literal["constant", "cosine"]
Effort = Literal["quick", "full"]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

Cut = Annotated[int, Field(ge=1, le=4)]
Tiles = Annotated[int, Field(ge=1, le=10)]
Pooling = Literal["average", "moments", "pyramid"]
TilePooling = Literal["mean", "attention"]
LogisticC = Annotated[float, Field(gt=0)]
Arguments = dict[str, bool | int | float | str | tuple[int, ...] | None]
Colour = tuple[float, float, float]

SECOND_DENSE_BLOCK_LAYERS = 12
STAGES = 4
MAX_SIDE = 2560
_SCALINGS: dict[str, tuple[Colour, Colour]] = {
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "unit": ((0, 0, 0), (1, 1, 1)),
}


class Clahe(Value):
    clip_limit: float = Field(default=2.0, gt=0)
    grid: int = Field(default=8, ge=1, le=32)


class Scaling(Value):
    """Of red, green and blue, from 0 to 1."""

    mean: Colour
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class Preprocessing(Value):
    """An image is squeezed to `tiles` × `tiles` squares of `size` pixels."""

    size: ImageSize = 224
    tiles: Tiles = 1
    stain_normalisation: bool = False
    clahe: Clahe | None = None
    normalise: Literal["imagenet", "unit"] | Scaling = "imagenet"

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.side > MAX_SIDE:
            raise ValueError(f"`size` times `tiles` may be at most {MAX_SIDE}")
        return self

    @property
    def side(self) -> int:
        return self.size * self.tiles

    def scaling(self) -> tuple[Colour, Colour]:
        own = self.normalise
        return _SCALINGS[own] if isinstance(own, str) else (own.mean, own.std)

    def in_words(self) -> list[str]:
        return [
            f"resized to {self.side}×{self.side}",
            *["stain-normalised (Reinhard)"] * self.stain_normalisation,
            *["equalised by CLAHE"] * bool(self.clahe),
            *[f"cut into {self.tiles}×{self.tiles} tiles"] * (self.tiles > 1),
        ]


class Augmentation(Value):
    """`views` fixed variants of each image are used in turn; None draws a new one each epoch."""

    flips: bool = True
    rotation: tuple[float, float] | None = None
    stain: bool = False
    views: Views = None

    def __str__(self) -> str:
        kinds = (kind for kind in ("flips", "rotation", "stain") if getattr(self, kind))
        return "+".join(kinds) or "none"


class Stage(Value):
    block: Block
    depth: DenseLayers
    width: Width | None = None

    @model_validator(mode="after")
    def _fits_its_block(self) -> Self:
        if self.block == "D" and self.width is not None:
            raise ValueError("a D stage's width is set by DenseNet-201; remove `width`")
        if self.block != "D" and (self.width is None or self.depth > 12):
            raise ValueError(f"a stage of {self.block} needs a `width` and a `depth` of at most 12")
        return self

    def __str__(self) -> str:
        return f"D{self.depth}" if self.block == "D" else f"{self.block}{self.width}x{self.depth}"


class Hybrid(Value):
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

    def stages(self) -> tuple[str, str]:
        return self.stage2.block, self.stage3.block

    def __str__(self) -> str:
        return f"I+D+{'D' if self.stage2.block == 'D' else self.stage2}+{self.stage3}"


class FixedNetwork(Value):
    """A published network with no searched dimension."""

    kind: Literal["densenet201", "lenet_se", "vgg16_lenet", "vgg16_attention"]
    dropout: Dropout

    def __str__(self) -> str:
        return self.kind


class DeepFeatures(Value):
    """Frozen DenseNet-201 features under a scikit-learn classifier with a nested grid search."""

    kind: Literal["deep_features"] = "deep_features"
    classifier: Literal["tree", "forest", "knn"]
    grid: dict[
        Literal[
            "criterion", "max_depth", "min_samples_leaf", "n_estimators", "n_neighbors", "weights"
        ],
        list[int | str | None],
    ]

    def __str__(self) -> str:
        return f"densenet201+{self.classifier}"


class Timm(Value):
    """`name` says where the weights lie: a timm name, hf-hub:OWNER/NAME, or a folder."""

    name: str
    architecture: str = Field(pattern=r"^\w+(\.[\w.-]+)?$")
    arguments: Arguments = Field(default_factory=dict)

    @model_validator(mode="after")
    def _loads_no_file(self) -> Self:
        # With these, timm would fetch or unpickle whatever a config names.
        for key in self.arguments:
            if key.startswith(("pretrained", "checkpoint", "cache", "features_only", "scriptable")):
                raise ValueError(f"`arguments` may only shape the model; remove {key!r}")
        return self

    def __hash__(self) -> int:
        return hash((self.name, self.architecture))

    def __str__(self) -> str:
        return re.split(r"[/\\:]", self.name)[-1].partition(".")[0] or self.architecture


class Backbone(Value):
    """A timm model up to stage `cut`, then an M or T stage on `top` or else its pooled features.

    With `logistic_c`, the head is a logistic regression with that inverse penalty, and needs no
    `training` section.
    """

    kind: Literal["backbone"] = "backbone"
    model: Timm
    cut: Cut = STAGES
    top: Stage | None = None
    pooling: Pooling = "average"
    tile_pooling: TilePooling = "mean"
    dropout: Dropout = 0.0
    logistic_c: LogisticC | None = None

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.top and (self.top.block == "D" or self.pooling != "average"):
            raise ValueError("`top` cannot be a D stage, and takes `pooling: average`")
        if self.logistic_c and (self.top or self.tile_pooling == "attention"):
            raise ValueError("`logistic_c` trains nothing else: drop `top` and attention")
        return self

    def stages(self) -> tuple[str, str]:
        return str(self.model), self.top.block if self.top else "none"

    def __str__(self) -> str:
        parts = [f"{self.model}{f':{self.cut}' * (self.cut < STAGES)}", self.top or self.pooling]
        parts += ["attention"] * (self.tile_pooling == "attention")
        return "+".join(map(str, parts + ["logistic"] * bool(self.logistic_c)))


class Ensemble(Value):
    """The mean of its members' probabilities. Each has its own preprocessing and training."""

    kind: Literal["ensemble"] = "ensemble"
    members: tuple["Candidate", ...] = Field(min_length=2, max_length=16)

    @model_validator(mode="after")
    def _is_flat(self) -> Self:
        if any(isinstance(one.network, Ensemble) or one.decision for one in self.members):
            raise ValueError("a member is neither an ensemble nor has a `decision` of its own")
        return self

    def __str__(self) -> str:
        return f"an ensemble of {', '.join(str(member.network) for member in self.members)}"


Network = Hybrid | FixedNetwork | DeepFeatures | Backbone | Ensemble


class Phase(Value):
    """New layers always train. `unfreeze` adds that many of the last pre-trained ones."""

    epochs: Epochs
    learning_rate: LearningRate
    unfreeze: Unfreeze = 0


class Recipe(Value):
    phases: tuple[Phase, ...] = Field(min_length=1)
    batch_size: BatchSize
    schedule: Schedule = "constant"
    validation_fraction: float = Field(default=0.0, ge=0, le=0.5)
    patience: Epochs | None = None

    @model_validator(mode="after")
    def _has_something_to_watch(self) -> Self:
        if self.patience and not self.validation_fraction:
            raise ValueError("`patience` needs a `validation_fraction` above 0")
        return self


class Pretrained(Value):
    """A folder written by `pcsearch pretrain`."""

    path: str
    sha256: str


class Decision(Value):
    """Fitted to out-of-fold predictions, so a trained model applies it and `cv` does not.

    `temperature` divides the log-probabilities. An image is then called `positive` from
    `threshold` on.
    """

    temperature: float = Field(default=1.0, gt=0)
    positive: str | None = None
    threshold: float | None = Field(default=None, ge=0, le=1)

    @model_validator(mode="after")
    def _threshold_has_a_class(self) -> Self:
        if (self.threshold is None) != (self.positive is None):
            raise ValueError("`threshold` and `positive` go together")
        return self


class Candidate(Document):
    network: Network = Field(discriminator="kind")
    preprocessing: Preprocessing = Field(default_factory=Preprocessing)
    augmentation: Augmentation | None = None
    training: Recipe | None
    class_weights: bool = False
    test_flips: bool = False
    pretrained: Pretrained | None = None
    decision: Decision | None = None
    seed: Seed = 0

    @property
    def members(self) -> tuple["Candidate", ...]:
        """What is trained: itself, or an ensemble's members with its seed."""
        if isinstance(self.network, Ensemble):
            return tuple(member.changed(seed=self.seed) for member in self.network.members)
        return (self,)

    @model_validator(mode="after")
    def _recipe_fits_network(self) -> Self:
        network = self.network
        if isinstance(network, Ensemble):
            bare = ("training", "augmentation", "pretrained", "class_weights", "test_flips")
            if any(getattr(self, key) for key in bare) or self.preprocessing != Preprocessing():
                raise ValueError("an ensemble takes `training: null`; its members hold the rest")
        elif isinstance(network, DeepFeatures):
            if self.training or self.augmentation or self.class_weights:
                raise ValueError("deep_features takes no training, augmentation or class_weights")
        elif isinstance(network, Backbone) and network.logistic_c:
            if self.training or (self.augmentation and not self.augmentation.views):
                raise ValueError("`logistic_c` takes `training: null`, and a number of `views`")
        elif self.training is None:
            raise ValueError("a neural network needs a `training` section")
        return self

    @model_validator(mode="after")
    def _images_fit_network(self) -> Self:
        network, preprocessing = self.network, self.preprocessing
        if preprocessing.tiles > 1 and (not isinstance(network, Backbone) or network.top):
            raise ValueError("`tiles` needs a backbone with no `top`")
        if preprocessing.size % 32 and not isinstance(network, Backbone):
            raise ValueError("this network needs a `size` that is a multiple of 32")
        return self
