"""How large the cache is, how large its features may grow, and making it smaller. No torch."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pcsearch.errors import InputError
from pcsearch.files import cache_folder

ENDING, UNFINISHED = ".safetensors", ".unfinished"
DEFAULT_GIGABYTES = 20
_LIMIT_VARIABLE = "PCSEARCH_CACHE_GB"
_ABANDONED_AFTER_SECONDS = 3600
_OUR_FILE = re.compile(r"[0-9a-f]{32}\.(safetensors|unfinished)|[0-9a-f]{64}")


@dataclass(frozen=True)
class StoredFile:
    path: Path
    size: int
    last_used: float


def store_folder() -> Path:
    return cache_folder("features")


def store_limit() -> int:
    """The most that the cache may hold, in bytes."""
    text = os.environ.get(_LIMIT_VARIABLE) or str(DEFAULT_GIGABYTES)
    if not re.fullmatch(r"\d+(\.\d*)?|\.\d+", text.strip()):
        raise InputError(f"{_LIMIT_VARIABLE} is {text!r}. Give a number of gigabytes, such as 5.")
    return int(float(text) * 1e9)


def stored_files(folder: Path, pattern: str = "*/*") -> list[StoredFile]:
    """Only files that are named as ours are: the folder may be one that the user also fills."""
    files = []
    for path in folder.glob(pattern):
        if _OUR_FILE.fullmatch(path.name):
            with suppress(OSError):  # another worker may have just evicted it
                status = path.stat()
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
            _delete(file)


def cache_summary(*, clear: bool) -> Iterator[str]:
    """Lines that list the cache. With `clear`, what is listed is deleted."""
    images = [
        file
        for kind in ("images", "copies", "facts")
        for file in stored_files(cache_folder(kind), "*")
    ]
    parts = {
        "Decoded images and signatures": images,
        f"Features (at most {store_limit() / 1e9:g} GB)": stored_files(store_folder()),
    }
    yield f"Deleted from {cache_folder('')}:" if clear else f"In {cache_folder('')}:"
    for title, files in parts.items():
        for file in files if clear else ():
            _delete(file)
        megabytes = sum(file.size for file in files) / 1e6
        yield f"  {title}: {len(files):,} files, {megabytes:,.1f} MB"


def _delete(file: StoredFile) -> None:
    file.path.unlink(missing_ok=True)
    with suppress(OSError):
        file.path.parent.rmdir()  # only if that was its last file
