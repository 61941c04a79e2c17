"""Several copies of a module as one wider module, which runs them all with the operators of one.

Its input and output hold the copies' channels one after another. Convolutions become grouped, and
BatchNorm needs no change, since it treats each channel by itself.
"""

from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcsearch.models import blocks, densenet, heads, pooling


class _Linear(nn.Module):
    def __init__(self, wide: nn.Linear, copies: int) -> None:
        super().__init__()
        self.weight, self.bias = wide.weight, wide.bias
        self._copies = copies
        self._is_sigmoid = isinstance(wide, heads.Logits) and wide.out_features == 1

    def forward(self, x: Tensor) -> Tensor:
        places = x.reshape(-1, x.shape[-1], 1, 1)
        kernel = self.weight.view(*self.weight.shape, 1, 1)
        y = functional.conv2d(places, kernel, self.bias, groups=self._copies)
        if self._is_sigmoid:
            y = functional.pad(y, (1, 0))
        return y.reshape(*x.shape[:-1], -1)


class _LayerNorm(nn.Module):
    def __init__(self, wide: nn.LayerNorm, copies: int) -> None:
        super().__init__()
        self.weight, self.bias = wide.weight, wide.bias
        self._copies = copies
        self._eps = wide.eps

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        return functional.group_norm(rows, self._copies, self.weight, self.bias, self._eps).view_as(
            x
        )


class _Dropout(nn.Module):
    """Every copy drops the units that it would drop alone."""

    def __init__(self, wide: nn.Dropout, copies: int) -> None:
        super().__init__()
        self._copies = copies
        self._rate = wide.p

    def forward(self, x: Tensor) -> Tensor:
        by_copy = x.unflatten(1, (self._copies, -1))
        kept = functional.dropout(
            x.new_ones(len(x), 1, by_copy.shape[2]), self._rate, self.training
        )
        return (by_copy * kept).flatten(1)


class _Join(nn.Module):
    def __init__(self, wide: blocks.Join, copies: int) -> None:
        super().__init__()
        self._copies = copies
        self._kept = wide.kept

    def forward(self, *parts: Tensor) -> Tensor:
        if len(parts) == 1 and self._kept == slice(0, None):
            return parts[0]
        # With the channels last, so that maps keep their layout.
        by_copy = [part.movedim(1, -1).unflatten(-1, (self._copies, -1)) for part in parts]
        return torch.cat(by_copy, -1)[..., self._kept].flatten(-2).movedim(-1, 1)


_REPLACEMENTS = {
    nn.Linear: _Linear,
    heads.Logits: _Linear,
    nn.LayerNorm: _LayerNorm,
    nn.Dropout: _Dropout,
    blocks.Join: _Join,
}
_CONVOLUTIONS = (nn.Conv2d, blocks.Pointwise)
# These mix channels only through their children.
_AS_THEY_ARE = (
    *(nn.Sequential, nn.Identity, nn.ReLU, nn.GELU, nn.Sigmoid, nn.MaxPool2d),
    *(nn.BatchNorm1d, nn.BatchNorm2d),
    *(blocks.MapGelu, blocks.SqueezeExcitation, blocks.MBConv),
    *(blocks.RelativeAttention, blocks.Transformer),
    *(densenet.Stem, densenet.DenseLayer, densenet.Transition, densenet.ClosingNorm),
    *(heads.FeatureMap, heads.SolvedHead, pooling.GlobalPool, pooling.Summary, pooling.MeanPool),
)


def can_be_grouped(module: nn.Module) -> bool:
    known = {*_REPLACEMENTS, *_CONVOLUTIONS, *_AS_THEY_ARE}
    return all(type(part) in known for part in module.modules())


def grouped(copies: Sequence[nn.Module]) -> nn.Module:
    """Its weights and statistics are theirs, joined along the first axis, by the same names."""
    by_copy = [[*copy.parameters(), *copy.buffers()] for copy in copies]
    joined: dict[int, Tensor] = {}
    for first, *others in zip(*by_copy, strict=True):
        # BatchNorm's count of batches has no axis, and is never read.
        wide = torch.cat([first, *others]).detach() if first.ndim else first.clone()
        if isinstance(first, nn.Parameter):
            wide = nn.Parameter(wide, first.requires_grad)
        joined[id(first)] = wide
    return _widened(deepcopy(copies[0], joined), len(copies))


def _widened(module: nn.Module, copies: int) -> nn.Module:
    if replacement := _REPLACEMENTS.get(type(module)):
        return replacement(module, copies).train(module.training)
    if isinstance(module, nn.Conv2d):
        module.groups *= copies
    for name, child in module.named_children():
        setattr(module, name, _widened(child, copies))
    return module
