"""What a folder of tiles remembers: how each slide was cut, and which table was written."""

import hashlib
from collections.abc import Container
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from pcsearch.config.documents import Document, Value
from pcsearch.errors import InputError
from pcsearch.files import replacing, write_csv

RECORD_FILE = "slide.json"
OVERVIEW_FILE = "slide.overview.jpg"
TABLE_FILE = "labels.csv"
KEPT_FOLDER, KEPT_ENDING = "thumbnails", ".kept.jpg"
_TABLE_DIGEST_FILE = ".labels.sha256"


class Cutting(Value):
    """All that decides a slide's tiles. `source` is a digest of the slide's overview."""

    source: str
    mpp: float
    size: int
    slide_mpp: float
    max_tiles: int | None


class SlideRecord(Document):
    """`tiles` holds x, y and the label. Lengths are in pixels of the slide's finest level."""

    cutting: Cutting
    name: str
    folder: str
    origin: tuple[int, int]
    slide_size: tuple[int, int]
    step: float
    tiles: list[tuple[int, int, str]]
    finished: bool = False

    def file_name(self, x: int, y: int) -> str:
        return f"{self.name}_x{x}_y{y}.jpg"

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        file = folder / RECORD_FILE
        if not file.is_file():
            return None
        try:
            return cls.model_validate_json(file.read_bytes())
        except ValidationError:
            raise InputError(
                f"{file} is damaged, or is a newer pcsearch's. Delete its folder and tile again."
            ) from None

    def remove_tiles(self, folder: Path, but: Container[tuple[int, int]] = ()) -> None:
        for x, y, _ in self.tiles:
            if (x, y) not in but:
                (folder / self.file_name(x, y)).unlink(missing_ok=True)

    def write(self, folder: Path) -> None:
        with replacing(folder / RECORD_FILE) as scratch:
            scratch.write_text(self.model_dump_json(), encoding="utf-8")


def refuse_edited_table(output: Path) -> None:
    table, digest = output / TABLE_FILE, output / _TABLE_DIGEST_FILE
    if table.exists() and not (digest.exists() and _digest(table) in digest.read_text()):
        raise InputError(
            f"{table} is not as `pcsearch tile` wrote it, and your changes would be lost. Rename "
            "it, or pass --force. A sheet of your own can be joined to the tiles with --clinical."
        )


def write_labels(output: Path) -> int:
    """List every finished slide in the folder, earlier ones too. Returns the count of tiles."""
    found = (SlideRecord.find(file.parent) for file in sorted(output.glob(f"*/{RECORD_FILE}")))
    rows = [
        {
            "image": f"{record.name}/{record.file_name(x, y)}",
            "slide": record.name,
            "x": x,
            "y": y,
            "mpp": record.cutting.mpp,
            "label": label,
            "folder": record.folder,
        }
        for record in found
        if record and record.finished
        for x, y, label in record.tiles
    ]
    header = ["image", "slide", "x", "y", "mpp"]
    header += [column for column in ("label", "folder") if any(row[column] for row in rows)]
    table, digest = output / TABLE_FILE, output / _TABLE_DIGEST_FILE
    with replacing(table) as scratch:
        write_csv(scratch, [header, *([row[column] for column in header] for row in rows)])
        # Both stand, so that a stop between the two writes is not taken for the user's edit.
        earlier = _digest(table) if table.exists() else ""
        digest.write_text(f"{earlier} {_digest(scratch)}")
    return len(rows)


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
