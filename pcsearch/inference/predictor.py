"""The one way from trained networks to probabilities, for `cv`, `predict`, ONNX and the rest."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from pcsearch.config.candidate import Candidate
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.data.transforms.augmentation import flip_view
from pcsearch.data.transforms.preprocessing import normalise, recolour
from pcsearch.errors import USE_LESS, wording_hardware_faults
from pcsearch.features.devices import Runtime
from pcsearch.features.extractor import Features
from pcsearch.features.tiles import TileValues
from pcsearch.models.networks import Batch, NetworkModule

_FLIPPED_AXES = ((), (1,), (2,), (1, 2))  # of images × H × W × 3
_SAMPLES_AT_ONCE = 32
_VECTORS_AT_ONCE = 4096
# From a member's position and the number of a flip, to class scores as samples × classes.
ClassScores = Callable[[int, int], Tensor]
Prepared = list[np.ndarray]  # one image's pixels, for each of the predictor's inputs
PassOf = dict[tuple[int, int], int]  # by a member's position and the number of a flip
T = TypeVar("T")


@dataclass(frozen=True)
class Encoded:
    """Some images, after the layers that see each tile alone."""

    passes: list[TileValues]
    pass_of: PassOf

    @property
    def first(self) -> TileValues:
        """The first member's, of the images as they are."""
        return self.passes[0]

    @classmethod
    def joined(cls, parts: Sequence["Encoded"]) -> "Encoded":
        by_pass = zip(*(part.passes for part in parts), strict=True)
        return cls([TileValues.joined(pieces) for pieces in by_pass], parts[0].pass_of)


class Predictor(nn.Module):
    """It averages over each member's flips and over the members, and then calibrates.

    The class scores come from stored features, or from one batch of 8-bit pixels for each of
    `inputs`. Members that prepare their pixels alike share an input.
    """

    def __init__(self, candidate: Candidate, networks: Sequence[NetworkModule]) -> None:
        super().__init__()
        self.members = candidate.members
        self.shares = candidate.shares
        self.networks = list(networks)
        self._registered = nn.ModuleList(networks)
        unscaled = [member.preprocessing.changed(normalise="unit") for member in self.members]
        self.inputs: list[Preprocessing] = list(dict.fromkeys(unscaled))
        self.input_of = [self.inputs.index(preprocessing) for preprocessing in unscaled]
        self._temperature = candidate.decision.temperature if candidate.decision else 1.0

    def prepare(self, pixels_at: Callable[[int], np.ndarray]) -> Prepared:
        """`pixels_at` gives one image, squeezed to a side."""
        resized = {side: pixels_at(side) for side in {one.side for one in self.inputs}}
        return [recolour(resized[one.side], one) for one in self.inputs]

    def batch(self, prepared: Sequence[Prepared], runtime: Runtime) -> list[Tensor]:
        stacks = map(np.stack, zip(*prepared, strict=True))
        return [torch.as_tensor(stack, device=runtime.device) for stack in stacks]

    def forward(self, *pixels: Tensor) -> Tensor:
        """The probabilities, by steps that depend on no pixel's value and so can be exported."""

        def every_tile(images: Tensor, network: NetworkModule) -> Batch:
            scaled = normalise(images, network.preprocessing)
            return network.run_tiles(Batch.of_images(scaled, network.preprocessing))

        passes, pass_of = self._passes(pixels, every_tile)
        return self._from_passes(passes, pass_of)

    @torch.no_grad()
    def encode(self, pixels: Sequence[Tensor], runtime: Runtime) -> Encoded:
        """The first half of `forward`. Glass is skipped, and other tiles go a few at a time."""

        def tissue_tiles(images: Tensor, network: NetworkModule) -> TileValues:
            tiles = TileValues.of_pixels(images, network.preprocessing)
            batch = network.run_tiles(tiles.as_batch(), runtime.frozen_batch)
            return TileValues(batch.values, tiles.counts)

        with runtime.true_float32(), wording_hardware_faults():
            return Encoded(*self._passes(pixels, tissue_tiles))

    @torch.no_grad()
    def of_images(self, encoded: Encoded, runtime: Runtime) -> Tensor:
        with runtime.true_float32(), wording_hardware_faults():
            return self._from_passes([one.as_batch() for one in encoded.passes], encoded.pass_of)

    def of_bags(self, encoded: Encoded, bags: Sequence[np.ndarray], runtime: Runtime) -> np.ndarray:
        """Each bag holds positions among the encoded images."""
        each = []
        for bag in bags:
            passes = [one.select(bag).in_bags([len(bag)]) for one in encoded.passes]
            each.append(self.of_images(Encoded(passes, encoded.pass_of), runtime))
        return torch.cat(each).cpu().numpy()

    @torch.no_grad()
    def from_features(
        self, features: Sequence[Features], rows: np.ndarray, runtime: Runtime
    ) -> np.ndarray:
        """Each network holds the layers that follow its member's features."""

        def scores(member: int, flip: int) -> Tensor:
            network = self.networks[member].eval()
            size = _VECTORS_AT_ONCE if network.layers[0].pools_bag else _SAMPLES_AT_ONCE
            each = []
            for batch in features[member].bounded_batches(rows, size, flip_view(flip)):
                with runtime.autocast():
                    each.append(network.run(batch))
            return torch.cat(each)

        with runtime.true_float32(), wording_hardware_faults(USE_LESS):
            return self._probabilities(scores).cpu().numpy()

    def _probabilities(self, scores: ClassScores) -> Tensor:
        each = []
        for position, member in enumerate(self.members):
            flips = [
                scores(position, flip).float().softmax(1) for flip in range(member.scored_flips)
            ]
            each.append(self.shares[position] * torch.stack(flips).mean(0))
        probabilities = torch.stack(each).sum(0)
        if self._temperature == 1:
            return probabilities
        return (probabilities.clamp(min=1e-30).log() / self._temperature).softmax(1)

    def _passes(
        self, pixels: Sequence[Tensor], run_tiles: Callable[[Tensor, NetworkModule], T]
    ) -> tuple[list[T], PassOf]:
        """Members that hold the same modules up to their pooling share one pass through those."""
        passes: list[T] = []
        numbers: dict[Hashable, int] = {}
        pass_of = {}
        for member, network in enumerate(self.networks):
            images = pixels[self.input_of[member]]
            modules = [id(network.module_of(one)) for one in network.layers[: network.pooling_at]]
            for flip in range(self.members[member].scored_flips):
                key = (network.preprocessing, flip, *modules)
                if key not in numbers:
                    numbers[key] = len(passes)
                    flipped = images.flip(_FLIPPED_AXES[flip]) if flip else images
                    passes.append(run_tiles(flipped, network))
                pass_of[member, flip] = numbers[key]
        return passes, pass_of

    def _from_passes(self, passes: Sequence[Batch], pass_of: PassOf) -> Tensor:
        def scores(member: int, flip: int) -> Tensor:
            network = self.networks[member]
            return network.run(passes[pass_of[member, flip]], start=network.pooling_at)

        return self._probabilities(scores)
