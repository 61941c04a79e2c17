"""Errors that are the input's fault, and the helpers that word them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches

USE_THE_CPU = "Close other programs, or pass --device cpu if this was on a GPU."
USE_LESS = "Use a smaller batch_size, or a narrower network."
_OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "not enough memory",
    "Insufficient memory",  # OpenCV
    "bad_alloc",
    "_STATUS_ALLOC_FAILED",  # cuBLAS, cuDNN and cuSOLVER allocate outside torch's own pool
    "ALLOCATION_FAILED",
    "Invalid buffer size",  # MPS
)
_DEVICE_FAULTS = ("CUDA error", "CUDA driver error", "_EXECUTION_FAILED", "_STATUS_INTERNAL_ERROR")


class InputError(Exception):
    """Bad input. The message names the cause and the mend, and is shown without a traceback."""


class TrainingError(InputError):
    """One candidate could not be trained. That fails its trial, and the search goes on."""


class MachineError(InputError):
    """This machine lacks something, such as weights. That stops a search, and fails no trial."""


def listing(names: Iterable[object], limit: int = 12) -> str:
    items = [str(name) for name in names]
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more


def count_of(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def class_counts(counts: Mapping[str, int]) -> str:
    """'55 cancer, 42 normal'; or where that would set number beside number, '42 of class 1'."""
    numeric = any(not name[:1].isalpha() for name in counts)
    return listing(
        f"{n} of class {name}" if numeric else f"{n} {name}" for name, n in counts.items()
    )


def choices_hint(given: str, known: Iterable[str]) -> str:
    """The end of a message about a name that does not exist."""
    names = list(known)
    close = get_close_matches(given, names, n=1)
    guess = f"Did you mean {close[0]!r}? " if close else ""
    return f"{guess}Choose from: {listing(names, 24)}."


class OutOfMemoryError(TrainingError):
    pass


@contextmanager
def wording_hardware_faults(advice: str = USE_THE_CPU) -> Iterator[None]:
    """Recognise a lack of memory, or a failing GPU, in any library's words. It can decorate too."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        kind, reason = type(error).__name__, str(error)
        typed = isinstance(error, MemoryError) or kind == "OutOfMemoryError"
        if typed or any(words in reason for words in _OUT_OF_MEMORY):
            raise OutOfMemoryError(f"Ran out of memory. {advice}") from None
        if kind == "AcceleratorError" or any(words in reason for words in _DEVICE_FAULTS):
            first_line = reason.partition("\n")[0]
            raise MachineError(
                f"The GPU has failed: {first_line}. `pcsearch doctor` tests it. A search has lost "
                "no trial, and the same command goes on from here."
            ) from None
        raise
