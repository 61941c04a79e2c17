"""The cache's folders, which are private to their user and bounded in size. No torch."""

import hashlib
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path
from pydantic import TypeAdapter, ValidationError

from pcsearch.errors import InputError

ENDING, UNFINISHED = ".safetensors", ".unfinished"
DEFAULT_GIGABYTES = 20
_LIMIT_VARIABLE = "PCSEARCH_CACHE_GB"
_SHARES = {"features": 0.88, "images": 0.1, "copies": 0.01, "facts": 0.01}
_ABANDONED_AFTER_SECONDS = 3600
_OUR_FILE = re.compile(r"[0-9a-f]{32}\.(safetensors|unfinished)|[0-9a-f]{64}")

T = TypeVar("T")


@dataclass(frozen=True)
class StoredFile:
    path: Path
    size: int
    last_used: float


def cache_folder(kind: str) -> Path:
    """The folder of one kind of thing. No other user can open it."""
    return _closed_folder(os.environ.get("PCSEARCH_CACHE"), kind)


@cache
def _closed_folder(chosen: str | None, kind: str) -> Path:
    # The root may be a folder that the user also fills, so only our own are closed.
    root = Path(chosen or user_cache_path("pcsearch"))
    for name in {kind, *_SHARES}:
        with suppress(OSError):
            (root / name).chmod(0o700)
    return root / kind


def whole_limit() -> int:
    """The most that the cache may hold, in bytes."""
    text = os.environ.get(_LIMIT_VARIABLE) or str(DEFAULT_GIGABYTES)
    if not re.fullmatch(r"\d+(\.\d*)?|\.\d+", text.strip()):
        raise InputError(f"{_LIMIT_VARIABLE} is {text!r}. Give a number of gigabytes, such as 5.")
    return int(float(text) * 1e9)


def limit_of(kind: str) -> int:
    return int(_SHARES[kind] * whole_limit())


def keep(folder: Path, name: str, content: bytes) -> None:
    """Write a private file, whole or not at all. A full or read-only cache only costs time."""
    file = folder / name
    unfinished = file.with_name(uuid.uuid4().hex + UNFINISHED)
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        file.parent.mkdir(0o700, exist_ok=True)
        unfinished.touch(0o600)
        unfinished.write_bytes(content)
        unfinished.replace(file)
    except OSError:
        with suppress(OSError):
            unfinished.unlink()


def remembered(kind: type[T], key: object, work_out: Callable[[], T]) -> T:
    """A small fact that takes seconds to work out.

    `key` must hold all that the answer depends on, and read the same in every process.
    """
    adapter, folder = TypeAdapter(kind), cache_folder("facts")
    name = hashlib.sha256(ascii((kind.__name__, key)).encode()).hexdigest()
    with suppress(OSError, ValidationError):
        return adapter.validate_json((folder / name).read_bytes())
    answer = work_out()
    keep(folder, name, adapter.dump_json(answer))
    shrink(folder, limit_of("facts"))
    return answer


def stored_files(folder: Path) -> list[StoredFile]:
    """Only files that are named as ours are: the folder may be one that the user also fills."""
    files = []
    for parent, _, names in os.walk(folder):
        for name in filter(_OUR_FILE.fullmatch, names):
            with suppress(OSError):  # another worker may have just evicted it
                status = (path := Path(parent, name)).stat()
                files.append(StoredFile(path, status.st_size, status.st_mtime))
    return files


def shrink(folder: Path, limit: int) -> None:
    """Delete what was used longest ago, until the rest fits `limit` and half of the disk's room."""
    files = sorted(stored_files(folder), key=lambda file: file.last_used)
    total = sum(file.size for file in files)
    if files:
        limit = min(limit, (total + shutil.disk_usage(folder).free) // 2)
    for file in files:
        is_old = time.time() - file.last_used > _ABANDONED_AFTER_SECONDS
        if total > limit or (is_old and file.path.suffix == UNFINISHED):
            total -= file.size
            _delete(file, folder)


def cache_summary(*, clear: bool) -> Iterator[str]:
    """Lines that list the cache. With `clear`, what is listed is deleted."""
    root = cache_folder("features").parent
    yield f"Deleted from {root}:" if clear else f"In {root}, of at most {whole_limit() / 1e9:g} GB:"
    parts = {
        "Decoded images and signatures": ("images", "copies", "facts"),
        "Features": ["features"],
    }
    for title, kinds in parts.items():
        sizes = []
        for folder in map(cache_folder, kinds):
            for file in stored_files(folder):
                sizes.append(file.size)
                if clear:
                    _delete(file, folder)
        yield f"  {title}: {len(sizes):,} files, {sum(sizes) / 1e6:,.1f} MB"


def _delete(file: StoredFile, folder: Path) -> None:
    with suppress(OSError):
        file.path.unlink()
        if file.path.parent != folder:
            file.path.parent.rmdir()  # only if that was its last file
