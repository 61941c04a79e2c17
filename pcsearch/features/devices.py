"""A device, and the arithmetic and memory layout that suit it."""

import gc
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from pcsearch.config.recipe import Effort
from pcsearch.errors import MachineError
from pcsearch.features.gpus import find_device, take_gpu
from pcsearch.features.memory import keep_freed_memory, return_freed_memory

_MOST_STACKED = 10
_LEAST_SHARE = 0.75
_LARGE_CARD = 10 << 30
_LAYOUT_MATTERS = nn.BatchNorm2d | nn.Conv2d | nn.AvgPool2d | nn.MaxPool2d


@dataclass(frozen=True)
class Runtime:
    """Up to `most_stacked` folds train together. The device is shared by so many `workers`."""

    device: torch.device
    bfloat16: bool
    most_stacked: int = 1
    workers: int = 1

    @classmethod
    def choose(cls, name: str = "auto", *, workers: int = 1, computes: bool = True) -> "Runtime":
        """A process that only watches its workers never `computes`, and leaves the card to them."""
        device = find_device(name)
        keep_freed_memory()
        is_card = device.type == "cuda"
        if is_card and computes:
            take_gpu(device)
        # One fold's batch already fills a processor, or a laptop's GPU.
        return cls(device, _has_fast_bfloat16(device), _MOST_STACKED if is_card else 1, workers)

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def default_effort(self) -> Effort:
        return "quick" if self.is_cpu else "full"

    @property
    def frozen_batch(self) -> int:
        """Images a pass through frozen layers. On a CPU, a few stay in the processor's cache."""
        if self.is_cpu:
            return 4
        is_small = self.device.type == "mps" or (self.memory or _LARGE_CARD) < _LARGE_CARD
        return 32 if is_small else 128

    @property
    def memory(self) -> int | None:
        """This worker's share of a card, in bytes. None where the memory is the machine's own."""
        if self.device.type != "cuda":
            return None
        return torch.cuda.get_device_properties(self.device).total_memory // self.workers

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

    @contextmanager
    def true_float32(self) -> Iterator[None]:
        """cuDNN's default for float32 is TF32, which keeps three digits."""
        settings: list[Any] = [torch.backends.cudnn.conv, torch.backends.cuda.matmul]  # type: ignore[attr-defined]
        earlier = [setting.fp32_precision for setting in settings]
        try:
            for setting in settings:
                setting.fp32_precision = "ieee"
            yield
        finally:
            for setting, precision in zip(settings, earlier, strict=True):
                setting.fp32_precision = precision

    def place(self, module: nn.Module) -> nn.Module:
        if self.device.type == "mps":
            return with_plain_layout(module).to(self.device)
        return module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @contextmanager
    def private_randomness(self) -> Iterator[None]:
        """Leave the caller's random state as it was."""
        cards = [self.device] if self.device.type == "cuda" else []
        with torch.random.fork_rng(devices=cards):
            yield

    def seed(self, seed: int) -> None:
        # Seeding every kind of device at once takes longer than an epoch of a head.
        torch.default_generator.manual_seed(seed)
        if self.device.type in ("cuda", "mps"):
            torch.get_device_module(self.device).manual_seed(seed)

    def release_memory(self) -> None:
        """Give back what a failed candidate held."""
        gc.collect()
        if self.device.type in ("cuda", "mps"):
            torch.get_device_module(self.device).empty_cache()
        return_freed_memory()

    def require_own_memory(self) -> None:
        """Raise if other programs hold so much of the card that no candidate is to blame."""
        if self.memory is None:
            return
        free, total = torch.cuda.mem_get_info(self.device)
        ours = free + torch.cuda.memory_reserved(self.device)
        if ours < _LEAST_SHARE * self.memory:
            raise MachineError(
                f"Ran out of memory, because other programs hold {(total - ours) / 1e9:.1f} of the "
                f"{total / 1e9:.1f} GB of {self.device}. Stop them, or pass fewer --workers or "
                "another --device. The same command goes on from here."
            )

    def __str__(self) -> str:
        if self.device.type == "cuda":
            return f"{torch.cuda.get_device_name(self.device)}, {self.precision}"
        return f"{self.device}, {self.precision}"


def with_plain_layout(module: nn.Module) -> nn.Module:
    """Make the module's maps contiguous. On MPS, channels-last ones have had wrong gradients.

    Stored features and our 1×1 convolutions give such maps, whatever the weights' layout.
    """
    for part in module.modules():
        if isinstance(part, _LAYOUT_MATTERS):
            part.register_forward_pre_hook(_contiguous_input)
    return module


def _contiguous_input(module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0].contiguous()


def _has_fast_bfloat16(device: torch.device) -> bool:
    """Only where the hardware has it: emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
