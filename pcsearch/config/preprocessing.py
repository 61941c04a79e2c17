"""What is done to an image before a network sees it, and how it is varied in training."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from pcsearch.config.documents import Value

ImageSize = Annotated[int, Field(ge=64, le=1024)]
Tiles = Annotated[int, Field(ge=1, le=10)]
Views = Annotated[int, Field(ge=2)] | None
Colour = tuple[float, float, float]

MAX_SIDE = 2560
TEST_FLIPS = 4
_SCALINGS: dict[str, tuple[Colour, Colour]] = {
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "unit": ((0, 0, 0), (1, 1, 1)),
}


class Clahe(Value):
    clip_limit: float = Field(default=2.0, gt=0)
    grid: int = Field(default=8, ge=1, le=32)


class Scaling(Value):
    """The mean and deviation of red, green and blue, from 0 to 1."""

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
        """The mean and the deviation."""
        if isinstance(self.normalise, str):
            return _SCALINGS[self.normalise]
        return self.normalise.mean, self.normalise.std

    def in_words(self) -> list[str]:
        steps = [f"resized to {self.side}×{self.side}"]
        if self.stain_normalisation:
            steps.append("stain-normalised (Reinhard)")
        if self.clahe:
            steps.append("equalised by CLAHE")
        if self.tiles > 1:
            steps.append(f"cut into {self.tiles}×{self.tiles} tiles")
        return steps


class Augmentation(Value):
    """`views` fixed variants of each image are used in turn; None draws a new one each epoch."""

    flips: bool = True
    rotation: tuple[float, float] | None = None
    stain: bool = False
    views: Views = None

    def __str__(self) -> str:
        kinds = (kind for kind in ("flips", "rotation", "stain") if getattr(self, kind))
        return "+".join(kinds) or "none"
