"""Running images through frozen layers, for just what the store lacks."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from pcsearch.config.layers import inputs_of
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.data.samples import Image
from pcsearch.data.transforms.augmentation import View, augment
from pcsearch.data.transforms.preprocessing import recolour
from pcsearch.features.devices import Runtime
from pcsearch.features.keys import FrozenPart, digest_of
from pcsearch.features.modules import Modules
from pcsearch.features.resident import Resident
from pcsearch.features.store import FeatureStore
from pcsearch.features.tiles import TileValues, as_stored, from_stored, take_rows
from pcsearch.models.networks import apply_layer

_TILES_A_FILE = 32
ByImage = dict[str, Tensor]  # each image's tiles × ..., on the CPU, with maps channels last


class Passes:
    def __init__(
        self, runtime: Runtime, modules: Modules, store: FeatureStore, resident: Resident
    ) -> None:
        self._runtime = runtime
        self._modules = modules
        self._store = store
        self._resident = resident

    def outputs(self, part: FrozenPart, images: Sequence[Image], view: View) -> TileValues:
        if not part.layers:
            return self._inputs(part.preprocessing, images, view)
        keys = {name: part.keys[-1][name] for name in part.outputs}
        digests = [image.digest for image in images]
        stored = {name: self._read(key, view, digests) for name, key in keys.items()}
        missing = {
            image.digest: image
            for image in images
            if any(image.digest not in by_image for by_image in stored.values())
        }
        todo = list(missing.values())
        step = max(1, _TILES_A_FILE // part.preprocessing.tiles**2)
        for first in range(0, len(todo), step):
            computed = self._compute(part, todo[first : first + step], view)
            for name, key in keys.items():
                stored[name] |= computed[key]
        return self._joined(stored, digests)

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
        for key, tensor in self._run(part, depth, start, outputs).items():
            each = tensor.split(start.counts.tolist())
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
        self, part: FrozenPart, depth: int, start: TileValues, outputs: set[str]
    ) -> dict[str, Tensor]:
        """By key, every tile's outputs and kept values from the layers after `depth`."""
        size, count = self._runtime.frozen_batch, int(start.counts.sum())
        # Always a whole batch: kernels are chosen by size, and results must not depend on that.
        padded = np.minimum(np.arange(count + -count % size), count - 1)
        steps = [
            (layer, self._modules.frozen(layer), part.keys[after][layer.writes])
            for after, layer in enumerate(part.layers[depth:], start=depth + 1)
        ]
        pieces: dict[str, list[Tensor]] = {}
        for rows in torch.as_tensor(padded, device=start.device).split(size):
            values = {name: take_rows(tensor, rows) for name, tensor in start.values.items()}
            with self._runtime.autocast():
                for layer, module, key in steps:
                    values[layer.writes] = apply_layer(layer, module, values)
                    if layer.kept or key in outputs:
                        pieces.setdefault(key, []).append(as_stored(values[layer.writes]))
        return {key: torch.cat(some)[:count].cpu().contiguous() for key, some in pieces.items()}

    def _inputs(
        self, preprocessing: Preprocessing, images: Sequence[Image], view: View
    ) -> TileValues:
        pixels = torch.stack(self._pixels(preprocessing, images))
        if view.augmentation:
            digests = [image.digest for image in images]
            pixels = augment(pixels, digests, view.augmentation, view.number)
        return TileValues.of_pixels(pixels, preprocessing)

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
