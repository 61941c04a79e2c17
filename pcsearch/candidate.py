"""The Candidate: everything needed to train one model, and nothing about the data."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pcsearch.documents import Document, Value

Block = Literal["D", "M", "T"]
Width = Annotated[int, Field(ge=16, le=2048, multiple_of=8)]
Depth = Annotated[int, Field(ge=1, le=12)]
DenseLayers = Annotated[int, Field(ge=1, le=48)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
LearningRate = Annotated[float, Field(gt=0)]
Epochs = Annotated[int, Field(ge=1, le=10_000)]
BatchSize = Annotated[int, Field(ge=2, le=4096)]
ImageSize = Annotated[int, Field(ge=64, le=1024, multiple_of=32)]
Views = Annotated[int, Field(ge=2)] | None
Unfreeze = Annotated[int, Field(ge=0)] | Literal["all"]
Schedule = Literal["constant", "cosine"]
Effort = Literal["quick", "full"]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

SECOND_DENSE_BLOCK_LAYERS = 12


class Clahe(Value):
    clip_limit: float = Field(default=2.0, gt=0)
    grid: int = Field(default=8, ge=1, le=32)


class Preprocessing(Value):
    size: ImageSize = 224
    clahe: Clahe | None = None
    normalise: Literal["imagenet", "unit"] = "imagenet"

    def in_words(self) -> list[str]:
        return [f"resized to {self.size}×{self.size}", *["equalised by CLAHE"] * bool(self.clahe)]


class Augmentation(Value):
    """`views` fixed variants of each image are used in turn; None draws a new one each epoch."""

    flips: bool = True
    rotation: tuple[float, float] | None = None
    views: Views = None

    def __str__(self) -> str:
        return "+".join(kind for kind in ("flips", "rotation") if getattr(self, kind)) or "none"


class Stage(Value):
    block: Block
    depth: DenseLayers
    width: Width | None = None

    @model_validator(mode="after")
    def _fits_its_block(self) -> Self:
        if self.block == "D" and self.width is not None:
            raise ValueError("a D stage's width is set by DenseNet-201; remove `width`")
        if self.block != "D" and (self.width is None or self.depth > 12):
            raise ValueError(f"an {self.block} stage needs a `width` and a `depth` of at most 12")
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


Network = Hybrid | FixedNetwork | DeepFeatures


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


class Candidate(Document):
    network: Network = Field(discriminator="kind")
    preprocessing: Preprocessing = Field(default_factory=Preprocessing)
    augmentation: Augmentation | None = None
    training: Recipe | None
    pretrained: Pretrained | None = None
    seed: Seed = 0

    @model_validator(mode="after")
    def _recipe_fits_network(self) -> Self:
        if not isinstance(self.network, DeepFeatures):
            if self.training is None:
                raise ValueError("a neural network needs a `training` section")
        elif self.training or self.augmentation:
            raise ValueError("deep_features takes `training: null` and `augmentation: null`")
        return self
