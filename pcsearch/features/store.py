"""Features on disk, shared by every command, study and worker.

A key names one value of one view, such as the second stage's summary of flipped images. Its folder
holds files that each have a tensor for some images, under their digests. A file appears whole or
not at all and never changes, so no lock is needed and a kill at any moment is safe.
"""

import os
import uuid
import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from pcsearch.cache import ENDING, cache_folder, keep, limit_of, shrink

# Other workers write too, so the folder is measured again after this share of the limit.
_REMEASURED_AFTER = 0.05


@dataclass
class _Index:
    files: set[str] = field(default_factory=set)
    file_of: dict[str, str] = field(default_factory=dict)  # by image


class FeatureStore:
    """Whatever is missing, damaged or cannot be written only has to be computed again."""

    def __init__(self, folder: Path | None = None, limit: int | None = None) -> None:
        self._folder = folder or cache_folder("features")
        self._limit = limit_of("features") if limit is None else limit
        self._indexes: dict[str, _Index] = defaultdict(_Index)
        self._room = 0

    def read(self, key: str, digests: Collection[str]) -> dict[str, Tensor]:
        """The tensors of those of these images that are stored."""
        index = self._indexes[key]
        if any(digest not in index.file_of for digest in digests):
            self._look_for_new_files(key)
        by_file = defaultdict(list)
        for digest in digests:
            if digest in index.file_of:
                by_file[index.file_of[digest]].append(digest)
        tensors: dict[str, Tensor] = {}
        for name, wanted in by_file.items():
            file = self._folder / key / name
            try:
                tensors |= _read_checked(file, wanted)
            except (OSError, SafetensorError, ValueError):
                # Evicted or damaged. The next look finds any other file that holds these images.
                self._indexes.pop(key, None)
                with suppress(OSError):
                    file.unlink()
        return tensors

    def write(self, key: str, tensors: Mapping[str, Tensor]) -> None:
        """`tensors` are by image, contiguous and on the CPU."""
        size = sum(tensor.nbytes for tensor in tensors.values())
        if size > self._limit:
            return
        content = save(dict(tensors), {name: _checksum(tensors[name]) for name in tensors})
        with suppress(OSError):
            self._make_room(len(content))
        keep(self._folder, f"{key}/{uuid.uuid4().hex}{ENDING}", content)

    def _look_for_new_files(self, key: str) -> None:
        index = self._indexes[key]
        for file in (self._folder / key).glob(f"*{ENDING}"):
            if file.name in index.files:
                continue
            index.files.add(file.name)
            with suppress(OSError, SafetensorError), safe_open(file, "pt") as content:
                index.file_of |= dict.fromkeys(content.keys(), file.name)

    def _make_room(self, size: int) -> None:
        if size > self._room:
            self._room = max(size, int(_REMEASURED_AFTER * self._limit))
            shrink(self._folder, self._limit - self._room)
        self._room -= size


def _read_checked(file: Path, digests: list[str]) -> dict[str, Tensor]:
    with safe_open(file, "pt") as content:
        checksums = content.metadata() or {}
        tensors = {digest: content.get_tensor(digest) for digest in digests}
    if any(_checksum(tensor) != checksums.get(digest) for digest, tensor in tensors.items()):
        raise ValueError("a checksum differs")
    with suppress(OSError):
        os.utime(file)  # the files that were used longest ago are evicted first
    return tensors


def _checksum(tensor: Tensor) -> str:
    described = zlib.crc32(f"{tensor.dtype} {tensor.shape}".encode())
    return str(zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, described))
