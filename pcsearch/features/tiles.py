"""The values of many images' tiles as whole tensors, and taking batches of bags from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pcsearch.config.layers import MAIN
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.data.transforms.preprocessing import normalise
from pcsearch.models.networks import Batch, Values
from pcsearch.models.pooling import BagLayout


@dataclass(frozen=True)
class TileValues:
    """Each value has a row for each tile, image after image. `counts` gives each image's tiles."""

    values: Values
    counts: np.ndarray

    @classmethod
    def of_pixels(
        cls, pixels: Tensor, preprocessing: Preprocessing, scaling: Tensor | None = None
    ) -> Self:
        """A network's input, from images × H × W × 3 of 0 to 255. Tiles of glass are left out."""
        batch = Batch.of_images(normalise(pixels, preprocessing, scaling), preprocessing)
        if batch.layout is None:
            return cls(batch.values, np.ones(len(pixels), np.int64))
        present = batch.layout.present.cpu()
        kept = present.flatten().nonzero()[:, 0].to(pixels.device)
        return cls({MAIN: take_rows(batch.values[MAIN], kept)}, present.sum(1).numpy())

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for tensor in self.values.values())

    @property
    def device(self) -> torch.device:
        return next(iter(self.values.values())).device

    @property
    def is_one_tile_each(self) -> bool:
        return bool((self.counts == 1).all())

    def take(self, tiles: Tensor, layout: BagLayout | None = None) -> Batch:
        return Batch({name: take_rows(x, tiles) for name, x in self.values.items()}, layout)

    def in_bags(self, sizes: Sequence[int]) -> "TileValues":
        """The same values with `counts` by bag, where each bag is the next so many images."""
        starts = np.cumsum(sizes) - sizes
        return TileValues(self.values, np.add.reduceat(self.counts, starts))

    def select(self, rows: np.ndarray) -> "TileValues":
        """Those entries of `counts`."""
        (batch,) = self.batches(rows, [slice(0, len(rows))])
        return TileValues(batch.values, self.counts[rows])

    @classmethod
    def joined(cls, parts: Sequence["TileValues"]) -> Self:
        values = {
            name: torch.cat([part.values[name] for part in parts]) for name in parts[0].values
        }
        return cls(values, np.concatenate([part.counts for part in parts]))

    def as_batch(self) -> Batch:
        """A batch with one sample for each of `counts`."""
        return Batch(self.values, _layout(self.counts, self.device))

    def batches(self, rows: np.ndarray, spans: Sequence[slice]) -> Iterator[Batch]:
        """For each span of `rows`, the batch of those entries of `counts`."""
        counts = self.counts[rows]
        # Where each row's tiles start among the values, and among the tiles that are taken.
        stored_at = (np.cumsum(self.counts) - self.counts)[rows]
        taken_at = np.concatenate([[0], np.cumsum(counts)])
        tiles = np.repeat(stored_at - taken_at[:-1], counts) + np.arange(taken_at[-1])
        on_device = torch.as_tensor(tiles, device=self.device)
        for span in spans:
            chosen = on_device[taken_at[span.start] : taken_at[span.stop]]
            yield self.take(chosen, _layout(counts[span], self.device))


def take_rows(tensor: Tensor, rows: Tensor) -> Tensor:
    """Maps stay channels-last."""
    return from_stored(as_stored(tensor).index_select(0, rows))


def as_stored(tensor: Tensor) -> Tensor:
    """A channels-last map is contiguous with its axes in this order."""
    return tensor.movedim(1, -1) if tensor.ndim == 4 else tensor


def from_stored(tensor: Tensor) -> Tensor:
    return tensor.movedim(-1, 1) if tensor.ndim == 4 else tensor


def _layout(counts: np.ndarray, device: torch.device) -> BagLayout | None:
    if (counts == 1).all():
        return None
    places = np.arange(counts.max())
    present = places < counts[:, None]
    starts = np.cumsum(counts) - counts
    tiles = np.where(present, starts[:, None] + places, starts[:, None])
    return BagLayout(torch.as_tensor(tiles, device=device), torch.as_tensor(present, device=device))
