"""What every fold and trial shares: the device, frozen layers, and their cached outputs."""

import shutil
from collections.abc import Hashable, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from pcsearch.config.candidate import Candidate
from pcsearch.data.reading.scanning import ImageFile
from pcsearch.data.transforms.augmentation import PLAIN_VIEW, augment
from pcsearch.data.transforms.preprocessing import normalise, recolour
from pcsearch.features.devices import Runtime
from pcsearch.files import cache_folder
from pcsearch.models.layers import Layer
from pcsearch.models.networks import network_layers
from pcsearch.models.weights import Weights
from pcsearch.training.cache import TensorCache

CPU_CACHE_BYTES = 512 << 20
DISK_CACHE_BYTES = 24 << 30


class Engine:
    def __init__(
        self,
        runtime: Runtime,
        weights: Weights,
        cache: TensorCache | None = None,
    ) -> None:
        self.runtime, self.weights = runtime, weights
        self.cache = cache or _default_cache(runtime)
        self._frozen: dict[Layer, nn.Module] = {}
        self._ids: dict[Hashable, int] = {}

    @classmethod
    def start(cls, device: str = "auto", weights: str | Path | None = None) -> "Engine":
        return cls(Runtime.choose(device), Weights(Path(weights) if weights else None))

    def layers(self, candidate: Candidate, classes: int) -> list[Layer]:
        """The candidate's layers, once every weight that they need is known to be here."""
        if candidate.pretrained:
            self.weights.add(candidate.pretrained)
        layers = network_layers(candidate, classes)
        for layer in layers:
            if layer.origin:
                self.frozen_module(layer)
        return layers

    def new_module(self, layer: Layer) -> nn.Module:
        return self.runtime.place(self.weights.build(layer))

    def frozen_module(self, layer: Layer) -> nn.Module:
        if layer not in self._frozen:
            # Building draws random numbers, which must not depend on who came first.
            with self.runtime.private_randomness():
                built = self.runtime.place(self.weights.build(layer, read_only=True))
                self._frozen[layer] = built.eval().requires_grad_(False)
        return self._frozen[layer]

    def short_id(self, value: Hashable) -> int:
        return self._ids.setdefault(value, len(self._ids))


class Prefix:
    """A candidate's preprocessing and first, frozen layers: computed once for each image and view.

    Nothing here is fitted, so scored images pass through it without leaking into training.
    """

    def __init__(self, engine: Engine, candidate: Candidate, layers: Sequence[Layer]) -> None:
        self._engine, self._candidate = engine, candidate
        self._kept = {depth for depth, layer in enumerate(layers, start=1) if layer.kept}
        self._modules = [engine.frozen_module(layer) for layer in layers]
        # One id for each depth, equal wherever preprocessing, layers and weights are equal so far.
        self._ids = [engine.short_id(candidate.preprocessing)]
        for layer in layers:
            self._ids.append(engine.short_id((self._ids[-1], layer)))

    def __len__(self) -> int:
        return len(self._modules)

    def __call__(self, images: Sequence[ImageFile], view: int = PLAIN_VIEW) -> Tensor:
        if not self._modules:
            return self._inputs(images, view)
        cache, size = self._engine.cache, self._engine.runtime.frozen_batch
        size = max(1, size // self._candidate.preprocessing.tiles**2)
        keys = [self._key(len(self), image, view) for image in images]
        found = {key: tensor for key in keys if (tensor := cache.get(key)) is not None}
        missing = [at for at, key in enumerate(keys) if key not in found]
        for start in range(0, len(missing), size):
            chunk = missing[start : start + size]
            # Always a whole batch: kernels are chosen by size, and results must not depend on that.
            padded = [images[at] for at in chunk + chunk[:1] * (size - len(chunk))]
            computed = self._store(len(self), padded, view, self._compute(padded, view))
            found |= {keys[at]: own for at, own in zip(chunk, computed, strict=False)}
        return torch.stack([found[key] for key in keys]).movedim(-1, 1)

    def _key(self, depth: int, image: ImageFile, view: int) -> Hashable:
        augmentation = self._candidate.augmentation
        if view == PLAIN_VIEW or augmentation is None:
            return self._ids[depth], image.digest
        kinds = augmentation.flips, augmentation.rotation, augmentation.stain
        return self._ids[depth], image.digest, view, kinds

    @torch.no_grad()
    def _compute(self, images: Sequence[ImageFile], view: int) -> Tensor:
        """Features, going on from the deepest ones that are already cached."""
        cache = self._engine.cache
        for depth in range(len(self) - 1, 0, -1):
            if all(self._key(depth, image, view) in cache for image in images):
                stored = (cache.get(self._key(depth, image, view)) for image in images)
                x = torch.stack([tensor for tensor in stored if tensor is not None]).movedim(-1, 1)
                break
        else:
            depth, x = 0, self._inputs(images, view)
        with self._engine.runtime.autocast():
            for reached, module in enumerate(self._modules[depth:], start=depth + 1):
                x = module(x)
                if reached in self._kept:
                    self._store(reached, images, view, x)
        return x

    def _store(self, depth: int, images: Sequence[ImageFile], view: int, x: Tensor) -> list[Tensor]:
        """Each image's features, channels last."""
        each = [own.clone(memory_format=torch.contiguous_format) for own in x.movedim(1, -1)]
        for image, features in zip(images, each, strict=True):
            self._engine.cache.put(self._key(depth, image, view), features)
        return each

    def _inputs(self, images: Sequence[ImageFile], view: int) -> Tensor:
        pixels = torch.stack([self._pixels(image) for image in images])
        if view != PLAIN_VIEW and (augmentation := self._candidate.augmentation):
            pixels = augment(pixels, [image.digest for image in images], augmentation, view)
        return normalise(pixels, self._candidate.preprocessing)

    def _pixels(self, image: ImageFile) -> Tensor:
        key = self._key(0, image, PLAIN_VIEW)
        pixels = self._engine.cache.get(key)
        if pixels is None:
            preprocessing = self._candidate.preprocessing
            array = recolour(image.pixels(preprocessing.side), preprocessing)
            pixels = torch.tensor(array, device=self._engine.runtime.device)
            self._engine.cache.put(key, pixels)
        return pixels


def _default_cache(runtime: Runtime) -> TensorCache:
    memory = CPU_CACHE_BYTES
    if runtime.device.type == "cuda":
        memory = torch.cuda.mem_get_info(runtime.device)[0] // 3
    existing = next(
        folder for folder in cache_folder("features").resolve().parents if folder.exists()
    )
    disk = min(DISK_CACHE_BYTES, shutil.disk_usage(existing).free // 2)
    return TensorCache(memory_bytes=memory, disk_bytes=disk)
