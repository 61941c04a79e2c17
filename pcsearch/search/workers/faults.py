"""Telling one candidate's fault, which fails its trial, from the machine's, which stops the run."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from pcsearch.data.cohort import Cohort
from pcsearch.data.pixels import UnreadableImageError
from pcsearch.errors import (
    USE_LESS,
    InputError,
    MachineError,
    TrainingError,
    count_of,
    listing,
    wording_hardware_faults,
)
from pcsearch.study.claims import Takeover

MOST_DEATHS = 3
# Any candidate would meet these.
_MACHINE_ERRORS = {
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EFBIG,
    errno.EROFS,
    errno.EACCES,
    errno.EIO,
    errno.ESTALE,
    errno.EMFILE,
    errno.ENFILE,
}
_NOTHING_LOST = "No trial was failed, and the same command goes on from here."


@contextmanager
def blaming_the_candidate(cohort: Cohort) -> Iterator[None]:
    """Whatever the block raises becomes a TrainingError, unless the machine is at fault."""
    try:
        with wording_hardware_faults(USE_LESS):
            yield
    except MachineError:
        raise
    except Exception as error:
        _raise_machine_fault(error, cohort)
        reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise TrainingError(_storable(reason)) from error


def failure_after(takeover: Takeover) -> str | None:
    """Why a trial whose worker is gone must not be tried again, if it must not."""
    if takeover.out_of_memory:
        return (
            "Ran out of memory, and the system killed its worker. Use a smaller batch or network."
        )
    if takeover.deaths >= MOST_DEATHS:
        return (
            f"Its worker crashed or was killed {takeover.deaths} times in a row on the same fold. "
            "If it ran out of memory, use a smaller batch or network."
        )
    return None


def _raise_machine_fault(error: BaseException, cohort: Cohort) -> None:
    if gone := [image.path for image in cohort.images if not image.path.exists()]:
        raise MachineError(
            f"Cannot find {count_of(len(gone), 'image')} any more: {listing(gone, 4)}. "
            f"Restore them. {_NOTHING_LOST}"
        ) from error
    for cause in _causes(error):
        if isinstance(cause, UnreadableImageError):
            raise MachineError(
                f"An image can no longer be read ({cause}). `pcsearch check` names it; restore it. "
                f"{_NOTHING_LOST}"
            ) from error
        if _is_machine_error(cause):
            raise MachineError(
                f"{cause}. Check the free space, the permissions and the network. {_NOTHING_LOST}"
            ) from error


def _is_machine_error(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in _MACHINE_ERRORS or isinstance(error, ConnectionError)
    # Libraries written in C++ or Rust pass the system's words on in errors of their own.
    return "No space left on device" in str(error)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__context__


def _storable(reason: str) -> str:
    """A stray byte in a message must not make the database or the terminal refuse it."""
    return reason.encode(errors="backslashreplace").decode().replace("\0", "")[:2000]
