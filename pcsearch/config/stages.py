"""A stage of a network: D, M, T, or a type that a user adds."""

import re
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from pcsearch.config.documents import Value
from pcsearch.errors import InputError, choices_hint

if TYPE_CHECKING:
    from torch import nn

BUILT_IN = ("D", "M", "T")
NAME = r"^[A-Z][A-Za-z]{0,15}$"
BlockName = Annotated[str, Field(pattern=NAME)]
Width = Annotated[int, Field(ge=16, le=2048, multiple_of=8)]
Depth = Annotated[int, Field(ge=1, le=12)]
DenseLayers = Annotated[int, Field(ge=1, le=48)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
MakeBlock = Callable[[int, int, bool, int], "nn.Module"]
_ENTRY_POINTS = "pcsearch.stages"
_registered: dict[str, MakeBlock] = {}


class Stage(Value):
    block: BlockName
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


def register_stage(name: str, make: MakeBlock) -> None:
    """Let spaces and configs use `name` as a `block`.

    `make(inputs, outputs, downsample, side)` builds one block, from N×inputs×H×W to
    N×outputs×side×side. Only a stage's first block halves the map and changes its width.
    """
    if name in BUILT_IN or not re.match(NAME, name):
        raise InputError(f"Name the stage with a capital and up to 15 letters, and not {name!r}.")
    _registered[name] = make


def added_stage(name: str) -> MakeBlock:
    """A block from `register_stage` or an installed package. A config names no code to import."""
    if name not in _registered:
        installed = entry_points(group=_ENTRY_POINTS)
        if name not in installed.names:
            known = [*BUILT_IN, *_registered, *installed.names]
            raise InputError(
                f"There is no stage type {name!r}. {choices_hint(name, known)} Your own needs "
                f"register_stage() in this process, or a {_ENTRY_POINTS!r} entry point."
            )
        register_stage(name, installed[name].load())
    return _registered[name]
