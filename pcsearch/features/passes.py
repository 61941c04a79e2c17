"""Running images through frozen layers, for just what the store lacks."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from pcsearch.config.layers import inputs_of
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.data.samples import Image
from pcsearch.data.transforms.augmentation import View, augment, draw_changes
from pcsearch.data.transforms.preprocessing import recolour
from pcsearch.errors import count_of
from pcsearch.features.devices import Runtime
from pcsearch.features.forecast import expected_seconds, in_words, is_large
from pcsearch.features.keys import FrozenPart, digest_of
from pcsearch.features.modules import Modules
from pcsearch.features.resident import Resident
from pcsearch.features.store import FeatureStore
from pcsearch.features.tiles import TileValues, as_stored, from_stored, take_rows
from pcsearch.models.networks import apply_layer

_TILES_A_FILE = 32
_VIEWS_DRAWN_AT_ONCE = 40  # the epochs of full effort
ByImage = dict[str, Tensor]  # each image's tiles × ..., on the CPU, with maps channels last
logger = logging.getLogger("pcsearch")


class Passes:
    def __init__(
        self, runtime: Runtime, modules: Modules, store: FeatureStore, resident: Resident
    ) -> None:
        self._runtime = runtime
        self._modules = modules
        self._store = store
        self._resident = resident
        self._announced: set[tuple[str, View]] = set()
        self._scalings: dict[object, Tensor] = {}

    def outputs(self, part: FrozenPart, images: Sequence[Image], view: View) -> TileValues:
        if not part.layers:
            return self._inputs(part.preprocessing, images, view)
        if view.is_one_of_endless and not self._runtime.is_cpu:
            return self._without_the_store(part, images, view)
        keys = {name: part.keys[-1][name] for name in part.outputs}
        digests = [image.digest for image in images]
        stored = {name: self._read(key, view, digests) for name, key in keys.items()}
        missing = {
            image.digest: image
            for image in images
            if any(image.digest not in by_image for by_image in stored.values())
        }
        todo = list(missing.values())
        step = max(1, max(_TILES_A_FILE, self._runtime.frozen_batch) // part.preprocessing.tiles**2)
        for first in range(0, len(todo), step):
            computed = self._compute(part, todo[first : first + step], view)
            for name, key in keys.items():
                stored[name] |= computed[key]
        return self._joined(stored, digests)

    def announce(self, part: FrozenPart, images: Sequence[Image], view: View) -> None:
        """Say once how long a large encoder will take for those that the store lacks."""
        key = part.keys[-1][part.outputs[0]]
        if not is_large(part.layers) or view.is_one_of_endless or (key, view) in self._announced:
            return
        self._announced.add((key, view))
        digests = list({image.digest for image in images})
        stored = sum(
            len(self._read(key, view, digests[at : at + _TILES_A_FILE]))
            for at in range(0, len(digests), _TILES_A_FILE)
        )
        if missing := len(digests) - stored:
            tiles = missing * part.preprocessing.tiles**2
            duration = in_words(expected_seconds(self._runtime, part.layers, tiles))
            which = f"View {view.number + 1} of" if view.augmentation else "Encoding"
            logger.info(f"{which} {count_of(missing, 'image')} will take about {duration}.")

    def _without_the_store(
        self, part: FrozenPart, images: Sequence[Image], view: View
    ) -> TileValues:
        """A GPU makes a view sooner than the disk could take it or give it back."""
        keys = {name: part.keys[-1][name] for name in part.outputs}
        step = max(1, self._runtime.frozen_batch // part.preprocessing.tiles**2)
        counts, computed = [], []
        for first in range(0, len(images), step):
            start = self._inputs(part.preprocessing, images[first : first + step], view)
            counts.append(start.counts)
            computed.append(self._run(part, 0, start, set(keys.values())))
        values = {
            name: from_stored(torch.cat([some[key] for some in computed]))
            for name, key in keys.items()
        }
        return TileValues(values, np.concatenate(counts))

    def _compute(self, part: FrozenPart, images: Sequence[Image], view: View) -> dict[str, ByImage]:
        """The outputs by key, going on from the deepest values that are stored. Stores them too."""
        digests = [image.digest for image in images]
        outputs = {part.keys[-1][name] for name in part.outputs}
        depth, known = self._deepest_stored(part, digests, view)
        if depth:
            start = self._joined(known, digests)
        else:
            start = self._inputs(part.preprocessing, images, view)
        results = {part.keys[depth][name]: by_image for name, by_image in known.items()}
        kept = {
            keys[layer.writes]
            for layer, keys in zip(part.layers, part.keys[1:], strict=True)
            if layer.kept
        }
        for key, tensor in self._run(part, depth, start, outputs | kept).items():
            each = tensor.cpu().contiguous().split(start.counts.tolist())
            results[key] = {
                digest: tiles.clone() for digest, tiles in zip(digests, each, strict=True)
            }
            self._store.write(_stored_as(key, view), results[key])
        return results

    def _deepest_stored(
        self, part: FrozenPart, digests: list[str], view: View
    ) -> tuple[int, dict[str, ByImage]]:
        for depth in range(len(part.layers) - 1, 0, -1):
            later = part.layers[depth:]
            written_later = {layer.writes for layer in later}
            needed = [*inputs_of(later), *(n for n in part.outputs if n not in written_later)]
            known = {}
            for name in needed:
                known[name] = self._read(part.keys[depth][name], view, digests)
                if len(known[name]) < len(digests):
                    break
            else:
                return depth, known
        return 0, {}

    @torch.no_grad()
    def _run(
        self, part: FrozenPart, depth: int, start: TileValues, wanted: set[str]
    ) -> dict[str, Tensor]:
        """By key, the `wanted` values of the layers after `depth`, laid out as they are stored."""
        size, count = self._runtime.frozen_batch, int(start.counts.sum())
        # Always a whole batch: kernels are chosen by size, and results must not depend on that.
        padded = torch.arange(count + -count % size, device=start.device).clamp(max=count - 1)
        steps = [
            (layer, self._modules.frozen(layer), part.keys[after][layer.writes])
            for after, layer in enumerate(part.layers[depth:], start=depth + 1)
        ]
        pieces: dict[str, list[Tensor]] = {}
        for rows in padded.split(size):
            values = {name: take_rows(tensor, rows) for name, tensor in start.values.items()}
            with self._runtime.autocast():
                for layer, module, key in steps:
                    values[layer.writes] = apply_layer(layer, module, values)
                    if key in wanted:
                        pieces.setdefault(key, []).append(as_stored(values[layer.writes]))
        return {key: torch.cat(some)[:count] for key, some in pieces.items()}

    def _inputs(
        self, preprocessing: Preprocessing, images: Sequence[Image], view: View
    ) -> TileValues:
        pixels = torch.stack(self._pixels(preprocessing, images))
        if view.augmentation:
            pixels = augment(pixels, self._changes(images, view), view.augmentation)
        return TileValues.of_pixels(pixels, preprocessing, self._scaling(preprocessing))

    def _changes(self, images: Sequence[Image], view: View) -> Tensor:
        """Images × numbers. A run of views is drawn at once, so that an epoch uploads nothing."""
        augmentation = view.augmentation
        assert augmentation is not None
        count = augmentation.views or _VIEWS_DRAWN_AT_ONCE
        first = view.number - view.number % count
        numbers = range(first, first + count)
        keys = [(augmentation, numbers, image.digest) for image in images]
        changes = [self._resident.get(key) for key in keys]
        if missing := [at for at, known in enumerate(changes) if known is None]:
            drawn = draw_changes([images[at].digest for at in missing], augmentation, numbers)
            uploaded = torch.as_tensor(drawn, device=self._runtime.device)
            for at, own in zip(missing, uploaded.unbind(), strict=True):
                changes[at] = own
                self._resident.put(keys[at], own, own.nbytes)
        return torch.stack(changes)[:, view.number - first]

    def _scaling(self, preprocessing: Preprocessing) -> Tensor:
        scaling = preprocessing.scaling()
        if scaling not in self._scalings:
            self._scalings[scaling] = torch.tensor(scaling, device=self._runtime.device).float()
        return self._scalings[scaling]

    def _pixels(self, preprocessing: Preprocessing, images: Sequence[Image]) -> list[Tensor]:
        """They stay on the device for a while, since every view starts from them."""

        def decoded(image: Image) -> np.ndarray:
            return recolour(image.pixels(preprocessing.side), preprocessing)

        pixels = [self._resident.get((preprocessing, image.digest)) for image in images]
        missing = [at for at, known in enumerate(pixels) if known is None]
        if missing:
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                arrays = pool.map(decoded, (images[at] for at in missing))
                for at, array in zip(missing, arrays, strict=True):
                    pixels[at] = torch.tensor(array, device=self._runtime.device)
                    self._resident.put((preprocessing, images[at].digest), pixels[at], array.nbytes)
        return pixels

    def _read(self, key: str, view: View, digests: list[str]) -> ByImage:
        return self._store.read(_stored_as(key, view), digests)

    def _joined(self, values: dict[str, ByImage], digests: list[str]) -> TileValues:
        joined = {
            name: torch.cat([by_image[digest] for digest in digests]).to(self._runtime.device)
            for name, by_image in values.items()
        }
        any_value = next(iter(values.values()))
        counts = np.array([len(any_value[digest]) for digest in digests])
        return TileValues({name: from_stored(tensor) for name, tensor in joined.items()}, counts)


def _stored_as(key: str, view: View) -> str:
    return digest_of(key, view.name)
