"""Choosing a device and the arithmetic that is fastest on it."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from pcsearch.config.recipe import Effort
from pcsearch.errors import InputError, TrainingError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    bfloat16: bool

    @classmethod
    def choose(cls, name: str = "auto") -> "Runtime":
        device = _device(name)
        _keep_freed_memory()
        return cls(device, _has_fast_bfloat16(device))

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def default_effort(self) -> Effort:
        return "quick" if self.is_cpu else "full"

    @property
    def frozen_batch(self) -> int:
        """Images a pass through frozen layers. On a CPU, a few stay in the processor's cache."""
        return 4 if self.is_cpu else 32

    @property
    def precision(self) -> str:
        return "bfloat16" if self.bfloat16 else "float32"

    def narrow_weights(self, module: nn.Module) -> None:
        """Hold in bfloat16 the weights that autocast would otherwise convert at every use."""
        for weight in self._narrowed_by_autocast(module):
            weight.data = weight.data.bfloat16()

    def round_weights(self, module: nn.Module) -> None:
        """Give float32 weights the values that autocast computes with.

        A saved model then predicts in float32 with the very weights that its head was fitted on.
        Rounded weights shift every image's features one way, while rounded activations average out.
        """
        for weight in self._narrowed_by_autocast(module):
            weight.data.copy_(weight.data.bfloat16())

    def _narrowed_by_autocast(self, module: nn.Module) -> Iterator[nn.Parameter]:
        for part in module.modules() if self.bfloat16 else ():
            if isinstance(part, nn.Conv2d | nn.Linear):
                yield from part.parameters(recurse=False)

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def place(self, module: nn.Module) -> nn.Module:
        return module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @contextmanager
    def private_randomness(self) -> Iterator[None]:
        """Leave the caller's random state as it was."""
        cards = range(torch.cuda.device_count()) if self.device.type == "cuda" else []
        with torch.random.fork_rng(devices=cards):
            yield

    def seed(self, seed: int) -> None:
        # Seeding every kind of device takes longer than an epoch of a head.
        (torch.default_generator if self.is_cpu else torch).manual_seed(seed)

    def release_memory(self) -> None:
        """Give back what a failed candidate held."""
        gc.collect()
        if self.device.type == "cuda":
            torch.cuda.empty_cache()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)

    def __str__(self) -> str:
        if self.device.type == "cuda":
            return f"{torch.cuda.get_device_name(self.device)}, {self.precision}"
        return f"{self.device}, {self.precision}"


@contextmanager
def out_of_memory_as_failure() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        words = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")
        typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not typed and not any(word in str(error) for word in words):
            raise
        raise TrainingError(
            "Ran out of memory. Use a smaller batch_size, or a narrower network."
        ) from None


def worker_devices(name: str, workers: int | None) -> list[str]:
    """A device for each worker. By default there is one worker for each visible GPU."""
    cards = torch.cuda.device_count() if name in ("auto", "cuda") else 0
    devices = [f"cuda:{number}" for number in range(cards)] or [name]
    return [devices[number % len(devices)] for number in range(workers or len(devices))]


def _device(name: str) -> torch.device:
    present = ["cpu"]
    if torch.backends.mps.is_available():
        present.insert(0, "mps")
    if torch.cuda.is_available():
        present = ["cuda", *(f"cuda:{n}" for n in range(torch.cuda.device_count())), *present]
    if name != "auto" and name not in present:
        raise InputError(f"There is no device {name!r} here. Use auto, {', '.join(present)}.")
    return torch.device(present[0] if name == "auto" else name)


def _has_fast_bfloat16(device: torch.device) -> bool:
    """Only where the hardware has it: emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _keep_freed_memory() -> None:
    """glibc unmaps each large tensor, and faulting it in again costs more than the arithmetic."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
