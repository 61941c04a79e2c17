"""Writing files so that nothing is lost or left half done."""

import csv
import io
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from pcsearch.errors import InputError, listing

TABLE_ENDINGS = (".csv", ".tsv", ".xlsx")
CONFIG_ENDINGS = (".yaml", ".yml")
PAGE_ENDINGS = (".html", ".htm")
# A folder with such a name would be taken for one file.
_FILE_ENDINGS = (
    *TABLE_ENDINGS,
    *CONFIG_ENDINGS,
    *PAGE_ENDINGS,
    *(".onnx", ".safetensors", ".pt", ".pth", ".ckpt", ".h5", ".keras", ".pkl", ".bin"),
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".pdf", ".json", ".txt", ".zip", ".tar", ".gz"),
)
_SCRATCH_PREFIX = ".partial-"
_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


def check_output(
    path: Path,
    *,
    overwrite: bool,
    folder: bool = False,
    endings: Sequence[str] = (),
    inputs: Iterable[object] = (),
) -> None:
    """Refuse a bad output path now, before the work that would fill it.

    `endings` are those that fit what will be written. `inputs` are what the command reads, which
    not even `overwrite` may replace; any that is not a path, such as None, is passed over.
    """
    _check_ending(path, folder, endings)
    for source in inputs:
        if isinstance(source, str | Path):
            _check_spares(path, Path(source))
    if path.exists() and path.is_dir() != folder:
        wanted = "folder" if folder else "file"
        raise InputError(f"{path} exists and is not a {wanted}. Choose another name.")
    if _holds_something(path) and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or pass --force.")
    nearest = next(parent for parent in (path / "_").resolve().parents if parent.exists())
    if not os.access(nearest, os.W_OK) or (nearest.is_file() and nearest != path.resolve()):
        raise InputError(f"Cannot write {path}: {nearest} is not a writable folder.")


def _check_ending(path: Path, folder: bool, endings: Sequence[str]) -> None:
    ending = path.suffix.lower()
    if folder and ending in _FILE_ENDINGS and not path.is_dir():
        raise InputError(
            f"This writes a folder, and {path} is the name of a {ending} file. "
            f"Choose a name such as {path.with_suffix('')}."
        )
    if endings and ending and ending not in endings:
        raise InputError(
            f"Cannot write {path}: this output is not a {ending} file. "
            f"End its name with one of {listing(endings)}."
        )


def _check_spares(output: Path, source: Path) -> None:
    if not (output.exists() and source.exists()):
        return
    # A folder's own table of labels is as much an input as the folder is.
    tables = [file for file in source.glob("*.*") if file.stem.lower() == "labels"]
    for read in (source, *tables):
        if read.exists() and output.samefile(read):
            raise InputError(
                f"{output} is an input of this command, and would be lost. Choose another name."
            )
    if any(output.samefile(parent) for parent in source.resolve().parents):
        raise InputError(
            f"{output} holds {source}, an input of this command that could be lost. "
            "Choose another name."
        )


def _holds_something(path: Path) -> bool:
    if path.is_dir():
        return any(not entry.name.startswith(_SCRATCH_PREFIX) for entry in path.iterdir())
    return path.exists()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not mkdtemp: on Windows, a file keeps that folder's rights, which are its owner's alone.
    scratch = path.parent / f"{_SCRATCH_PREFIX}{secrets.token_hex(6)}"
    scratch.mkdir()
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


def write_table(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Write a workbook, tab-separated text or CSV, whichever the name's ending says."""
    _check_ending(path, False, TABLE_ENDINGS)
    ending = path.suffix.lower()
    if ending == ".xlsx":
        _write_workbook(path, rows)
    else:
        write_csv(path, rows, delimiter="\t" if ending == ".tsv" else ",")


def write_csv(path: Path, rows: Iterable[Sequence[object]], *, delimiter: str = ",") -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(_encoded(marked_as_utf_8(csv_text(rows, delimiter=delimiter))))


def csv_text(rows: Iterable[Sequence[object]], *, delimiter: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(map(_never_a_formula, row) for row in rows)
    return text.getvalue()


def marked_as_utf_8(text: str) -> str:
    """Excel reads a CSV's accents rightly only after this mark, which plain ASCII does without."""
    return text if text.isascii() else f"\ufeff{text}"


def _write_workbook(path: Path, rows: Iterable[Sequence[object]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    workbook = Workbook()
    sheet = workbook.active
    for row_number, row in enumerate(rows, start=1):
        for column_number, value in enumerate(row, start=1):
            cell = sheet.cell(row_number, column_number)
            if isinstance(value, str):
                cell.value = ILLEGAL_CHARACTERS_RE.sub("\ufffd", _encoded(value).decode())
                cell.data_type = "s"  # or openpyxl would take "=..." for a formula
            else:
                cell.value = value
    with replacing(path) as scratch:
        workbook.save(scratch)


def _encoded(text: str) -> bytes:
    """A file's name can hold bytes that are not UTF-8."""
    return text.encode(errors="backslashreplace")


def _never_a_formula(cell: object) -> object:
    if not isinstance(cell, str) or re.fullmatch(r"[+-]\d+\.\d+", cell):
        return cell
    return f"'{cell}" if cell.lstrip("'").startswith(_FORMULA_SIGNS) else cell


def without_guard(cell: str) -> str:
    """A cell that `csv_text` wrote, as it was before."""
    return cell.removeprefix("'") if cell.lstrip("'").startswith(_FORMULA_SIGNS) else cell


def file_named(root: Path, name: str) -> Path:
    """The file behind a name from `as_text`, even if its own name is not valid UTF-8."""
    if name.isascii():
        return root / name
    path = root
    for part in PurePosixPath(name).parts:
        as_latin_1 = path / os.fsdecode(part.encode("latin-1", "replace"))
        path = path / part
        if not os.path.lexists(path) and os.path.lexists(as_latin_1):
            path = as_latin_1
    return path


def as_text(name: str) -> str:
    """A name that databases, CSV and JSON can hold. Latin-1 gives every byte a letter."""
    has_stray_bytes = not name.isascii() and any("\udc80" <= mark <= "\udcff" for mark in name)
    return os.fsencode(name).decode("latin-1") if has_stray_bytes else name
