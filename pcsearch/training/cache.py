"""A bounded store of tensors: recent ones on the device, older ones in a temporary file."""

import tempfile
import weakref
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import BinaryIO

import torch
from torch import Tensor

from pcsearch.files import cache_folder


@dataclass(frozen=True)
class _Spilled:
    position: int
    shape: torch.Size
    dtype: torch.dtype
    device: torch.device


class TensorCache:
    def __init__(self, *, memory_bytes: int, disk_bytes: int) -> None:
        self._memory_bytes, self._disk_bytes = memory_bytes, disk_bytes
        self._resident: OrderedDict[Hashable, Tensor] = OrderedDict()
        self._spilled: OrderedDict[Hashable, _Spilled] = OrderedDict()
        self._file: BinaryIO | None = None
        # The file is a ring: positions only grow, and are taken modulo its size.
        self._head = 0
        self.resident_bytes = 0

    def __contains__(self, key: Hashable) -> bool:
        return key in self._resident or key in self._spilled

    def get(self, key: Hashable) -> Tensor | None:
        if key in self._resident:
            self._resident.move_to_end(key)
            return self._resident[key]
        if self._file is None or (spilled := self._spilled.get(key)) is None:
            return None
        # Not made resident again: a pass over more than fits would evict all that it needs next.
        tensor = torch.empty(spilled.shape, dtype=spilled.dtype)
        self._file.seek(spilled.position % self._disk_bytes)
        self._file.readinto(_bytes_of(tensor))  # type: ignore[attr-defined]
        return tensor.to(spilled.device)

    def put(self, key: Hashable, tensor: Tensor) -> None:
        if key in self:
            return
        self._resident[key] = tensor
        self.resident_bytes += tensor.nbytes
        while self.resident_bytes > self._memory_bytes:
            old_key, old = self._resident.popitem(last=False)
            self.resident_bytes -= old.nbytes
            try:
                self._spill(old_key, old)
            except OSError:
                # A full or read-only disk: go on with memory alone, and compute again.
                self._spilled.clear()
                self._disk_bytes = 0

    def _spill(self, key: Hashable, tensor: Tensor) -> None:
        if tensor.nbytes > self._disk_bytes:
            return
        if self._file is None:
            # Not the system's temporary folder, which is often held in memory.
            folder = cache_folder("features")
            folder.mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        if self._head % self._disk_bytes + tensor.nbytes > self._disk_bytes:
            self._head += -self._head % self._disk_bytes
        start, self._head = self._head, self._head + tensor.nbytes
        oldest_kept = self._head - self._disk_bytes
        while self._spilled and next(iter(self._spilled.values())).position < oldest_kept:
            self._spilled.popitem(last=False)
        self._file.seek(start % self._disk_bytes)
        if self._file.write(_bytes_of(tensor.cpu())) != tensor.nbytes:
            raise OSError("short write")
        self._spilled[key] = _Spilled(start, tensor.shape, tensor.dtype, tensor.device)


def _bytes_of(tensor: Tensor) -> memoryview:
    return tensor.reshape(-1).view(torch.uint8).numpy().data
