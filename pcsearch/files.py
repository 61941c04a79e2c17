"""Writing files so that nothing is lost or left half done."""

import csv
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from pcsearch.errors import InputError

_SCRATCH_PREFIX = ".partial-"


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("PCSEARCH_CACHE") or user_cache_path("pcsearch")) / name


def cache_entries() -> list[Path]:
    """Only files that are named as ours are: the folder may be one that the user also fills."""
    files = (file for kind in ("images", "copies") for file in cache_folder(kind).glob("*"))
    return [file for file in files if re.fullmatch("[0-9a-f]{64}", file.name)]


def check_output(path: Path, *, overwrite: bool, folder: bool = False) -> None:
    """Refuse a bad output path now, before the work that would fill it."""
    if path.exists() and path.is_dir() != folder:
        wanted = "folder" if folder else "file"
        raise InputError(f"{path} exists and is not a {wanted}. Choose another name.")
    contents = path.iterdir() if path.is_dir() else [path] * path.exists()
    taken = any(not found.name.startswith(_SCRATCH_PREFIX) for found in contents)
    if taken and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or pass --force.")
    nearest = next(parent for parent in (path / "_").resolve().parents if parent.exists())
    if not os.access(nearest, os.W_OK) or (nearest.is_file() and nearest != path.resolve()):
        raise InputError(f"Cannot write {path}: {nearest} is not a writable folder.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=path.parent))
    try:
        yield scratch / path.name
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch)


@contextmanager
def filling(folder: Path, *, last: str) -> Iterator[Path]:
    """Yield a scratch folder whose files then move into `folder`.

    The file `last` goes first and comes back last, so that old and new files never pass as a set.
    """
    with replacing(folder / last) as marker:
        yield marker.parent
        (folder / last).unlink(missing_ok=True)
        for file in set(marker.parent.iterdir()) - {marker}:
            file.replace(folder / file.name)


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(csv_text(rows).encode())


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_never_a_formula(cell) for cell in row] for row in rows)
    return text.getvalue()


def _never_a_formula(cell: object) -> object:
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky and not re.fullmatch(r"[+-]\d+\.\d+", str(cell)) else cell
