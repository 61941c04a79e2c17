"""From a tile's map to a vector, and from a bag's tiles to one vector."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pcsearch.config.layers import Layer
from pcsearch.models.blocks import Join, average_pool
from pcsearch.models.heads import FeatureMap

_ROUNDING = 1e-3  # so that a tenth of 30 tiles is three in any precision


@dataclass(frozen=True)
class BagLayout:
    """Which tiles belong to which sample. Both are samples × the most tiles that any has."""

    tiles: Tensor
    present: Tensor


class GlobalPool(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.map = FeatureMap()

    def forward(self, x: Tensor) -> Tensor:
        return average_pool(self.map(x), torch.float32)


class Summary(nn.Module):
    """Each channel's mean over a map, and then each channel's deviation."""

    def __init__(self) -> None:
        super().__init__()
        self.map = FeatureMap(relative=True)
        self.join = Join()

    def forward(self, x: Tensor) -> Tensor:
        features = self.map(x.float())
        mean = features.mean((2, 3), keepdim=True)
        # Marked too, since a deviation's gradient averages to nothing over the features.
        variance = self.map((features - mean).square()).mean((2, 3))
        return self.join(mean.flatten(1), (variance + 1e-8).sqrt())


class MeanPool(nn.Module):
    """Joins its inputs, keeps the channels from `start` to `stop`, and averages each bag."""

    def __init__(self, start: int = 0, stop: int | None = None) -> None:
        super().__init__()
        self.join = Join(start, stop)

    def forward(self, *parts: Tensor, layout: BagLayout | None = None) -> Tensor:
        """Each part is tiles × channels. Without a layout, every tile is a sample of its own."""
        return self.pooled(self.join(*parts), layout)

    def of_one_bag(self, tiles: Tensor) -> Tensor:
        """One bag's tiles × joined channels, pooled to one row."""
        numbers = torch.arange(len(tiles), device=tiles.device)[None]
        return self.pooled(tiles, BagLayout(numbers, torch.ones_like(numbers, dtype=torch.bool)))

    def pooled(self, x: Tensor, layout: BagLayout | None) -> Tensor:
        if layout is None:
            return x
        bags = x[layout.tiles].float()  # samples × tiles × channels
        return (bags * self.shares(bags, layout.present[..., None].float())).sum(1)

    def shares(self, bags: Tensor, present: Tensor) -> Tensor:
        return present / present.sum(1, keepdim=True)


class GatedAttention(MeanPool):
    """Gated attention over the tiles, after Ilse, Tomczak and Welling (2018).

    Raw features differ widely in scale, so a subclass says what the gates read in their place.
    """

    def _add_gates(self, inputs: int, width: int) -> None:
        self.gates = nn.Linear(inputs, 2 * width)
        self.score = nn.Linear(width, 1)

    def attention(self, evened: Tensor) -> Tensor:
        value, gate = self.gates(evened).chunk(2, -1)
        return self.score(value.tanh() * gate.sigmoid()).float()

    def shares(self, bags: Tensor, present: Tensor) -> Tensor:
        scores = self.attention(self.evened(bags, present))
        return scores.masked_fill(present == 0, -1e9).softmax(1)

    def evened(self, bags: Tensor, present: Tensor) -> Tensor:
        raise NotImplementedError


class AttentionPool(GatedAttention):
    """Attention over one image's tiles. The gates read each tile against the others."""

    def __init__(self, start: int, stop: int, width: int = 64) -> None:
        super().__init__(start, stop)
        self._add_gates(stop - start, width)

    def evened(self, bags: Tensor, present: Tensor) -> Tensor:
        even = present / present.sum(1, keepdim=True)
        centred = bags - (bags * even).sum(1, keepdim=True)
        return centred / ((centred.square() * even).sum(1, keepdim=True) + 1e-8).sqrt()


class ProjectedAttentionPool(GatedAttention):
    """Attention over a patient's images. Its gates read few directions, so few bags train it."""

    def __init__(self, start: int, stop: int, directions: int = 32, width: int = 16) -> None:
        super().__init__(start, stop)
        self.project = nn.Linear(stop - start, directions)
        self._add_gates(directions, width)

    def evened(self, bags: Tensor, present: Tensor) -> Tensor:
        return self.project(bags)


class TopPool(MeanPool):
    """For each class, the mean score of the `share` of a bag's tiles that look most like it."""

    def __init__(self, start: int, stop: int, classes: int, share: float) -> None:
        super().__init__(start, stop)
        self.score = nn.Linear(stop - start, classes)
        self._share = share

    def count_of(self, tiles: int) -> int:
        return math.ceil(self._share * tiles - _ROUNDING)

    def pooled(self, x: Tensor, layout: BagLayout | None) -> Tensor:
        scores = self.score(x.float())
        if layout is None:
            return scores
        bags = scores[layout.tiles].masked_fill(~layout.present[..., None], -1e9)
        best_first = bags.sort(1, descending=True).values  # samples × tiles × classes
        ranks = torch.ones_like(layout.tiles).cumsum(1) - 1
        taken = ranks < self._share * layout.present.sum(1, keepdim=True) - _ROUNDING
        return (best_first * taken[..., None]).sum(1) / taken.sum(1, keepdim=True)


GLOBAL_POOL = Layer("pool", GlobalPool, weightless=True)
BAG_MEAN = Layer("bag", MeanPool, weightless=True, pools_bag=True)
