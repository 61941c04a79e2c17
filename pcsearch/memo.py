"""Small facts that take seconds to work out, remembered on disk between commands."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from pcsearch.files import cache_folder, replacing

T = TypeVar("T")


def remembered(kind: type[T], key: object, work_out: Callable[[], T]) -> T:
    """`key` must hold all that the answer depends on, and read the same in every process."""
    adapter = TypeAdapter(kind)
    name = hashlib.sha256(ascii((kind.__name__, key)).encode()).hexdigest()
    file = cache_folder("facts") / name
    with suppress(OSError, ValidationError):
        return adapter.validate_json(file.read_bytes())
    answer = work_out()
    # A full or read-only cache only costs time.
    with suppress(OSError), replacing(file) as scratch:
        scratch.write_bytes(adapter.dump_json(answer))
    return answer
