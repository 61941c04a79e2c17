"""DenseNet-201 as separate layers, named so that timm's ImageNet weights fit."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from pcsearch.config.layers import Layer, Origin
from pcsearch.models.blocks import Join
from pcsearch.models.hub import DENSENET

GROWTH = 32
BLOCK_INPUTS = {1: 64, 2: 128, 3: 256, 4: 896}
BLOCK_DEPTHS = {1: 6, 2: 12, 3: 48, 4: 32}


class Stem(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv0 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.norm0 = nn.BatchNorm2d(64)

    def forward(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(self.norm0(self.conv0(x)).relu_(), 3, 2, 1)


class DenseLayer(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.norm1 = nn.BatchNorm2d(inputs)
        self.conv1 = nn.Conv2d(inputs, 4 * GROWTH, 1, bias=False)
        self.norm2 = nn.BatchNorm2d(4 * GROWTH)
        self.conv2 = nn.Conv2d(4 * GROWTH, GROWTH, 3, padding=1, bias=False)
        self.join = Join()

    def forward(self, x: Tensor) -> Tensor:
        if torch.is_grad_enabled() and not self.norm1.training:
            # The normalised copy of every earlier channel is cheap to redo and dear to keep.
            narrow = checkpoint(self._narrow, x, use_reentrant=False, preserve_rng_state=False)
        else:
            narrow = self._narrow(x)
        return self.join(x, self.conv2(self.norm2(narrow).relu_()))

    def _narrow(self, x: Tensor) -> Tensor:
        return self.conv1(self.norm1(x).relu_())


class Transition(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(inputs)
        self.conv = nn.Conv2d(inputs, inputs // 2, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        # Averaging and a 1×1 convolution commute; this order does a quarter of the arithmetic.
        return self.conv(functional.avg_pool2d(self.norm(x).relu_(), 2))


class ClosingNorm(nn.BatchNorm2d):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input).relu_()


def _imagenet(name: str, make: type[nn.Module], prefix: str, *arguments: int) -> Layer:
    return Layer(name, make, arguments, Origin(DENSENET, f"features.{prefix}"), frozen=True)


def block_width(block: int, depth: int | None = None) -> int:
    return BLOCK_INPUTS[block] + GROWTH * (BLOCK_DEPTHS[block] if depth is None else depth)


def _dense_layers(block: int, depth: int) -> list[Layer]:
    return [
        _imagenet(
            f"dense{block}_{at + 1}",
            DenseLayer,
            f"denseblock{block}.denselayer{at + 1}.",
            block_width(block, at),
        )
        for at in range(depth)
    ]


STEM = _imagenet("stem", Stem, "")


def block_and_transition(block: int) -> list[Layer]:
    name = f"transition{block}"
    transition = _imagenet(name, Transition, f"{name}.", block_width(block))
    return [*_dense_layers(block, BLOCK_DEPTHS[block]), replace(transition, kept=True)]


def last_block(block: int, depth: int) -> list[Layer]:
    """A block cut to `depth` layers, closed by its channels of the BatchNorm that follows it."""
    prefix = "norm5." if block == 4 else f"transition{block}.norm."
    norm = _imagenet(f"dense{block}_norm", ClosingNorm, prefix, block_width(block, depth))
    return [*_dense_layers(block, depth), norm]


def whole() -> list[Layer]:
    blocks = [layer for block in (1, 2, 3) for layer in block_and_transition(block)]
    return [STEM, *blocks, *last_block(4, BLOCK_DEPTHS[4])]
