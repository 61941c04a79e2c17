"""A network as data: a list of layers that can be compared, counted and built one by one."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pcsearch.config.recipe import Unfreeze

if TYPE_CHECKING:
    from torch import nn

MAIN = "x"  # the value that a layer reads and writes unless it says otherwise


@dataclass(frozen=True)
class Origin:
    """Where a layer's starting weights lie: a model's name or a pre-training digest, and a prefix.

    Without a prefix, the whole file goes to the model that the layer is a part of.
    """

    weights: str
    prefix: str | None


@dataclass(frozen=True)
class Whole:
    """A model that is built once, by `make(*arguments, weights)`, for all its parts to share."""

    make: Callable[..., Any]
    arguments: tuple[Hashable, ...]


@dataclass(frozen=True)
class Block:
    """The unit that `unfreeze` counts. It may span layers; `weights` names this layer's share."""

    name: str
    weights: tuple[str, ...] | None = None  # None is all of them


@dataclass(frozen=True)
class Cost:
    """A layer's cost for one tile. `shape` is the output's."""

    flops: int
    shape: tuple[int, ...]
    parameters: int


@dataclass(frozen=True)
class Layer:
    """`make(*arguments)` builds it. For a part of a larger model, that model is passed first."""

    name: str
    make: "Callable[..., nn.Module]"
    arguments: tuple[Hashable, ...] = ()
    origin: Origin | None = None
    part_of: Whole | None = None
    reads: tuple[str, ...] = (MAIN,)
    writes: str = MAIN
    # Pre-trained: it trains only in a phase that unfreezes it.
    frozen: bool = False
    weightless: bool = False
    # It turns a bag's tiles into one vector. Layers before it see each tile alone.
    pools_bag: bool = False
    head: bool = False
    # Many candidates share its output, which is therefore stored whenever it is computed.
    kept: bool = False
    # Rounding its input to bfloat16 would shift every later feature.
    exact: bool = False
    # The start of its weights' names in a saved model, where that is not its own name.
    saved_as: str | None = None
    # Given where they are known without building the layer, which can take seconds.
    cost: Cost | None = field(default=None, compare=False)
    blocks: tuple[Block, ...] | None = field(default=None, compare=False)

    @property
    def saved_prefix(self) -> str:
        return self.saved_as or f"{self.name}."

    @property
    def is_new(self) -> bool:
        return not self.frozen and not self.weightless


def trained_blocks(layers: Sequence[Layer], unfreeze: Unfreeze) -> dict[int, list[Block]]:
    """By position, the layers that a phase trains, and their blocks that do."""
    blocks = [layer.blocks or (Block(layer.name),) for layer in layers]
    frozen = [block.name for at, layer in enumerate(layers) if layer.frozen for block in blocks[at]]
    thawed = list(dict.fromkeys(frozen))
    if unfreeze != "all":
        thawed = thawed[max(0, len(thawed) - unfreeze) :]
    trained = {}
    for at, layer in enumerate(layers):
        chosen = [block for block in blocks[at] if layer.is_new or block.name in thawed]
        if chosen and not layer.weightless:
            trained[at] = chosen
    return trained


def frozen_depth(layers: Sequence[Layer], unfreeze: Unfreeze = 0) -> int:
    """How many of the first layers see one tile at a time and never train. They make features."""
    pooling = next(at for at, layer in enumerate(layers) if layer.pools_bag)
    return min(pooling, *trained_blocks(layers, unfreeze))


def inputs_of(layers: Sequence[Layer]) -> list[str]:
    """The values that these layers read before any of them has written it."""
    needed: list[str] = []
    written = set()
    for layer in layers:
        needed += [name for name in layer.reads if name not in written and name not in needed]
        written.add(layer.writes)
    return needed
