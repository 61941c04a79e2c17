"""What every fold, trial and command shares: the device, frozen layers, and their outputs."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from torch import Tensor

from pcsearch.config.layers import Layer, inputs_of
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.data.samples import Bag, Image
from pcsearch.data.transforms.augmentation import PLAIN, View
from pcsearch.features.devices import Runtime
from pcsearch.features.keys import FrozenPart, digest_of, value_keys
from pcsearch.features.modules import Modules
from pcsearch.features.passes import Passes
from pcsearch.features.resident import Resident
from pcsearch.features.store import FeatureStore
from pcsearch.features.tiles import TileValues
from pcsearch.models.networks import Batch
from pcsearch.models.weights import Weights

CPU_RESIDENT_BYTES = 512 << 20
# Reading a view takes its size again for a moment, and a trial turns between several.
_LARGEST_SHARE = 0.4
# Bags are read as vectors, and may hold every tile of every slide.
_RESIDENT_BYTES_FOR_BAGS = 2 << 30
_IMAGES_AT_ONCE = 4096


class Extractor:
    def __init__(
        self,
        runtime: Runtime,
        weights: Weights,
        *,
        store: FeatureStore | None = None,
        resident_bytes: int | None = None,
    ) -> None:
        self.runtime = runtime
        self.weights = weights
        self.modules = Modules(runtime, weights)
        if resident_bytes is None:
            resident_bytes = runtime.memory // 3 if runtime.memory else CPU_RESIDENT_BYTES
        self.resident = Resident(resident_bytes)
        self.passes = Passes(runtime, self.modules, store or FeatureStore(), self.resident)

    @classmethod
    def start(cls, device: str = "auto", weights: str | Path | None = None) -> "Extractor":
        return cls(Runtime.choose(device), Weights(weights))

    def features(
        self, bags: Sequence[Bag], preprocessing: Preprocessing, layers: Sequence[Layer], depth: int
    ) -> "Features":
        """What the first `depth` of a network's layers make of these samples."""
        frozen = layers[:depth]
        arithmetic = f"{self.runtime.device.type} {self.runtime.precision}"
        keys = value_keys(
            preprocessing, frozen, arithmetic=arithmetic, checksum=self.weights.checksum
        )
        part = FrozenPart(preprocessing, frozen, inputs_of(layers[depth:]), keys)
        holds_bags = layers[depth].pools_bag and max(map(len, bags)) > 1
        room = _RESIDENT_BYTES_FOR_BAGS if holds_bags and self.runtime.memory is None else 0
        return Features(self, part, bags, room)

    def release_memory(self) -> None:
        """Give back what a failed candidate held."""
        self.resident.clear()
        self.modules.clear()
        self.runtime.release_memory()


class Features:
    """Frozen layers' outputs. They are fitted on nothing, so scored samples can be among them.

    A view of all the samples is one tensor on the device. Where that would be too large, each batch
    is read from the store when it is needed. A view of up to `room` bytes is kept in any case.
    """

    def __init__(
        self, extractor: Extractor, part: FrozenPart, bags: Sequence[Bag], room: int = 0
    ) -> None:
        self._room = room
        self._extractor = extractor
        self._part = part
        self._bags = bags
        images = _images_of(bags)
        self._name = digest_of(
            [part.keys[-1][name] for name in part.outputs],
            list(part.outputs),
            "".join(image.digest for image in images),
            [len(bag) for bag in bags],
        )

    def batches(
        self, rows: np.ndarray, size: int, view: View = PLAIN
    ) -> Iterator[tuple[slice, Batch]]:
        """Each batch of about `size` samples, with its span of `rows`."""
        spans = even_spans(len(rows), size)
        if whole := self.whole(view):
            return zip(spans, whole.batches(rows, spans), strict=True)
        return ((span, self._read(rows[span], view).as_batch()) for span in spans)

    def bounded_batches(self, rows: np.ndarray, size: int, view: View = PLAIN) -> Iterator[Batch]:
        """The same batches, with fewer samples in each where the bags are large."""
        largest = max(len(self._bags[row]) for row in rows)
        at_once = max(1, min(size, _IMAGES_AT_ONCE // largest))
        spans = [slice(at, min(at + at_once, len(rows))) for at in range(0, len(rows), at_once)]
        if whole := self.whole(view):
            return whole.batches(rows, spans)
        return (self._read(rows[span], view).as_batch() for span in spans)

    def steps(
        self, rows: np.ndarray, on_device: Tensor, spans: Sequence[slice], view: View
    ) -> Iterator[Batch]:
        """A batch for each span of `rows`, which is places × folds, and is `on_device` too."""
        if not (whole := self.whole(view)):
            return (self._read(rows[span].ravel(), view).as_batch() for span in spans)
        if whole.is_one_tile_each:
            return (whole.take(on_device[span].flatten()) for span in spans)
        folds = rows.shape[1]
        return whole.batches(rows.ravel(), [slice(s.start * folds, s.stop * folds) for s in spans])

    def whole(self, view: View = PLAIN) -> TileValues | None:
        """A view of all samples, unless it is too large or is a CPU network's very pixels."""
        resident = self._extractor.resident
        whole = resident.get((self._name, view.name))
        if whole is None:
            self._extractor.passes.announce(self._part, _images_of(self._bags), view)
        is_worth_keeping = self._part.layers or not self._extractor.runtime.is_cpu
        if whole is None and is_worth_keeping and self._fits():
            whole = self._read(np.arange(len(self._bags)), view)
            if self._room:
                resident.limit = max(resident.limit, whole.nbytes)
            resident.put((self._name, view.name), whole, whole.nbytes)
        return whole

    def _read(self, rows: np.ndarray, view: View) -> TileValues:
        bags = [self._bags[row] for row in rows]
        tiles = self._extractor.passes.outputs(self._part, _images_of(bags), view)
        return tiles.in_bags([len(bag) for bag in bags])

    def _fits(self) -> bool:
        return self._bytes_a_view <= max(
            _LARGEST_SHARE * self._extractor.resident.limit, self._room
        )

    @cached_property
    def _bytes_a_view(self) -> float:
        """A view's size, judged from one batch, which is stored and so is no work lost."""
        extractor, images = self._extractor, _images_of(self._bags)
        first = extractor.passes.outputs(
            self._part, images[: extractor.runtime.frozen_batch], PLAIN
        )
        most_tiles = len(images) * self._part.preprocessing.tiles**2
        return most_tiles * first.nbytes / first.counts.sum()


def even_spans(count: int, size: int) -> list[slice]:
    """Spans of nearly equal length, so that BatchNorm never meets a lone leftover sample."""
    parts = max(1, min(math.ceil(count / size), count // 2))
    return [slice(part * count // parts, (part + 1) * count // parts) for part in range(parts)]


def _images_of(bags: Sequence[Bag]) -> list[Image]:
    return [image for bag in bags for image in bag]
