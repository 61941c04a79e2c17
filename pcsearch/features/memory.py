"""Recognising a lack of memory, in any library's words, and steering the C library's heap."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from pcsearch.errors import TrainingError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
USE_THE_CPU = "Close other programs, or pass --device cpu if this was on a GPU."
_WORDS = (
    "out of memory",
    "can't allocate memory",
    "not enough memory",
    "bad_alloc",
    "_STATUS_ALLOC_FAILED",  # cuBLAS, cuDNN and cuSOLVER allocate outside torch's own pool
    "ALLOCATION_FAILED",
    "Invalid buffer size",  # MPS
)


class OutOfMemoryError(TrainingError):
    pass


@contextmanager
def out_of_memory_as_failure(
    advice: str = "Use a smaller batch_size, or a narrower network.",
) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not typed and not any(words in str(error) for words in _WORDS):
            raise
        raise OutOfMemoryError(f"Ran out of memory. {advice}") from None


def keep_freed_memory() -> None:
    """glibc unmaps each large tensor, and faulting it in again costs more than the arithmetic."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def return_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
