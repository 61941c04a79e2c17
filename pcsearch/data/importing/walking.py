"""Finding every file below a folder, and telling the images from the rest."""

import csv
import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pcsearch.data.pixels import is_image_name
from pcsearch.data.problems import Problems
from pcsearch.errors import InputError
from pcsearch.files import as_text, file_named

MAX_IMAGES = 100_000
MAX_FILES = 500_000

HEAT_ENDING = ".heat.png"
_DRAWN_ENDINGS = (HEAT_ENDING, ".overview.jpg", ".kept.jpg")
_LITTER = ("__macosx", "@eadir", "thumbs.db", "desktop.ini", "$recycle.bin", "icon\r")
_DOCUMENT_SUFFIXES = (
    *(".csv", ".tsv", ".xlsx", ".xls", ".ods", ".txt", ".md", ".rst", ".pdf", ".doc", ".docx"),
    *(".html", ".json", ".jsonl", ".geojson", ".xml", ".yaml", ".yml", ".toml", ".ini", ".log"),
    *(".py", ".pyc", ".ipynb", ".r", ".m", ".sh", ".groovy", ".qpproj", ".qpdata", ".backup"),
    *(".db", ".db-wal", ".db-shm", ".safetensors", ".onnx", ".pt", ".pth", ".md5", ".lock"),
)
_DOCUMENT_NAMES = ("readme", "license", "licence")


@dataclass
class Survey:
    """The files below a folder. Their names are from `root`, with forward slashes."""

    root: Path
    images: list[str] = field(default_factory=list)
    heat_maps: list[str] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    broken_links: list[str] = field(default_factory=list)
    closed_folders: list[str] = field(default_factory=list)
    empty_folders: list[str] = field(default_factory=list)
    complete: bool = True

    @property
    def count(self) -> int:
        kinds = (self.images, self.heat_maps, self.documents, self.unknown, self.hidden)
        return sum(map(len, kinds)) + len(self.broken_links)

    def require_complete(self) -> None:
        if not self.complete:
            raise InputError(
                f"{self.root} holds over {MAX_FILES:,} files, the limit. Use a subset."
            )

    def take_as_images(self, names: set[str]) -> None:
        """Move files that a table names to the images, whatever they looked like."""
        for kind in (self.heat_maps, self.documents, self.unknown, self.hidden, self.broken_links):
            self.images += [name for name in kind if name in names]
            kind[:] = [name for name in kind if name not in names]

    def account_for_the_rest(self, problems: Problems, *, tolerate: bool) -> None:
        """Count all but the images. What may hide a whole class is an error, unless tolerated."""
        problems.account.files = self.count
        unread = [name for name in self.documents if name not in problems.account.tables]
        problems.leave_out("file", "of text, tables or settings", unread)
        problems.leave_out("file", "that the system hides or leaves behind", self.hidden)
        problems.leave_out("file", "that pcsearch drew", self.heat_maps)
        problems.leave_out("folder", "with nothing inside", self.empty_folders, warn=True)
        with_images = {"", *(name.rpartition("/")[0] for name in self.images)}
        strays = [name for name in self.unknown if name.rpartition("/")[0] in with_images]
        problems.leave_out("file", "with an ending that is not read", strays, warn=True)
        alone = sorted(set(self.unknown) - set(strays))
        faults = [f"{name}: an ending that is not read; save it as PNG or TIFF" for name in alone]
        faults += [f"{name}: a link to something that is not there" for name in self.broken_links]
        faults += [f"{name}: a folder that cannot be opened" for name in self.closed_folders]
        problems.unreadable(faults, skip=tolerate)
        if not self.complete:
            problems.account.notes.append(f"The count of files stopped at {MAX_FILES:,}.")


def survey(root: Path) -> Survey:
    result = Survey(root)
    real_root = root.resolve()
    pending = [(root, "", {real_root, *real_root.parents})]
    while pending and result.complete:
        folder, prefix, above = pending.pop()
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            if not prefix:
                raise InputError(
                    f"Cannot list {folder}: {error.strerror}. Check its permissions."
                ) from None
            result.closed_folders.append(prefix)
            continue
        by_name = {as_text(entry.name): entry for entry in entries}
        if len(by_name) < len(entries):
            raise InputError(
                f"Two names in {root / prefix} differ only in their encoding. Rename one."
            )
        if prefix and all(map(_is_litter, by_name)):
            result.empty_folders.append(prefix)
        for name, entry in by_name.items():
            if _is_litter(name):
                result.hidden.append(prefix + name)
            elif entry.is_symlink() and not Path(entry).exists():
                result.broken_links.append(prefix + name)
            elif entry.is_dir():
                # A link back to a folder above would never end.
                if (real := Path(entry).resolve()) not in above:
                    pending.append((Path(entry), f"{prefix}{name}/", above | {real}))
            elif is_image_name(name) and entry.is_file():
                result.images.append(prefix + name)
            elif name.lower().endswith(_DOCUMENT_SUFFIXES) or name.lower() in _DOCUMENT_NAMES:
                result.documents.append(prefix + name)
            else:
                result.unknown.append(prefix + name)
        result.complete = result.count <= MAX_FILES
    drawn = [name for name in result.images if name.endswith(_DRAWN_ENDINGS)]
    result.heat_maps = drawn + _heat_maps(result)
    result.images = list(set(result.images) - set(result.heat_maps))
    for names in vars(result).values():
        if isinstance(names, list):
            names.sort()
    return result


def _is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _LITTER


def _heat_maps(files: Survey) -> list[str]:
    """The heat maps of version 0.1.0, such as a.jpg.png, which must never be trained on."""
    maps_of = defaultdict(list)
    for name in files.images:
        original = name.removesuffix(".png").removesuffix(".synthetic")
        if original != name and is_image_name(original):
            maps_of[original.rpartition("/")[2]].append(name)
    # The table is written last, so a run that was stopped is known only by its usual folder.
    maps = {name for names in maps_of.values() for name in names if "/heatmaps/" in f"/{name}"}
    for table in files.documents:
        if maps_of and PurePosixPath(table).name == "predictions.csv":
            folder = table.removesuffix("predictions.csv")
            with file_named(files.root, table).open(encoding="utf-8-sig", errors="replace") as file:
                images = [row[0].lstrip("'") for row in csv.reader(file) if row]
            for image in images:
                drawn = maps_of.get(image.rpartition("/")[2], [])
                maps.update(name for name in drawn if name.startswith(folder))
    return list(maps)
