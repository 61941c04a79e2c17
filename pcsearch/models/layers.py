"""A network as data: a list of layers that can be compared, counted and built one by one."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from torch import nn

from pcsearch.config.candidate import Unfreeze


@dataclass(frozen=True)
class Origin:
    """Where a layer's starting weights lie: a timm model or a pre-training digest, and a prefix.

    Without a prefix, the layer is given the whole file's weights as it is built.
    """

    weights: str
    prefix: str | None


@dataclass(frozen=True)
class Layer:
    """`frozen` layers hold pre-trained weights, and train only in a phase that unfreezes them.

    A `kept` layer's output is cached even where frozen layers follow it.
    """

    name: str
    make: Callable[..., nn.Module]
    arguments: tuple[Hashable, ...] = ()
    origin: Origin | None = None
    frozen: bool = False
    weightless: bool = False
    head: bool = False
    kept: bool = False

    def build(self) -> nn.Module:
        return self.make(*self.arguments)


def trained_weights(module: nn.Module, unfreeze: Unfreeze) -> Iterable[nn.Parameter]:
    """A timm backbone is one layer, so `unfreeze` counts blocks within it."""
    tunable = getattr(module, "tunable", None)
    return tunable(unfreeze) if tunable else module.parameters()


def trained_layers(layers: Sequence[Layer], unfreeze: Unfreeze) -> list[int]:
    """Positions of the layers that a phase trains. All before the first can be cached."""
    frozen = [at for at, layer in enumerate(layers) if layer.frozen]
    thawed = frozen if unfreeze == "all" else frozen[max(0, len(frozen) - unfreeze) :]
    new = [at for at, layer in enumerate(layers) if not layer.frozen and not layer.weightless]
    return sorted(thawed + new)
