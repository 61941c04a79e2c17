"""Finding the files that a table's cell means, however the cell spells them."""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import PurePosixPath

from pcsearch.data.ids import id_key
from pcsearch.data.pixels import is_image_name
from pcsearch.data.reading.names import ids_in
from pcsearch.data.reading.walking import Survey
from pcsearch.data.source import folded


class FileIndex:
    """For a table in the folder `prefix` of a survey. Names are given from the survey's root."""

    def __init__(self, files: Survey, prefix: str = "") -> None:
        self.root = files.root
        self._files = files
        self._prefix = prefix

    def files(self, cell: str) -> list[str]:
        cell = cell.replace("\\", "/")
        direct = PurePosixPath(self._prefix, cell).as_posix()
        # Path.is_file raises on a long name.
        if os.path.isfile(self.root / direct):  # noqa: PTH113
            return [direct]
        wanted = PurePosixPath(folded(cell))
        names = self._by_name.get(wanted.name, [])
        if not names and wanted.name.isdecimal():
            names = self._by_number.get(id_key(wanted.name), [])
        return [name for name in names if _same_folders(name, wanted)]

    def tiles(self, cell: str) -> dict[str, list[str]]:
        """The images of each folder, or slide, that has this name."""
        wanted = PurePosixPath(folded(cell.replace("\\", "/")))
        # A table may name the slide's own file, whose tiles are in a folder without that ending.
        for name in (wanted.name, wanted.stem if is_image_name(wanted.name) else ""):
            if name and (folders := self._by_folder.get(id_key(name))):
                exact = [one for one in folders if folded(one).rpartition("/")[2] == name]
                chosen = [one for one in exact or folders if _same_folders(one, wanted)]
                return {one: folders[one] for one in chosen}
        return {}

    @cached_property
    def _images(self) -> list[str]:
        self._files.require_complete()
        return [name for name in self._files.images if name.startswith(self._prefix)]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for name in self._images:
            file = folded(name.rpartition("/")[2])
            stem = file.rpartition(".")[0]
            for key in {file, stem, stem.removesuffix(".ome")}:
                by_name[key].append(name)
        return by_name

    @cached_property
    def _by_number(self) -> dict[str, list[str]]:
        """A spreadsheet writes 7 for the file 007.png."""
        by_number: dict[str, list[str]] = defaultdict(list)
        for stem, names in self._by_name.items():
            if stem.isdecimal():
                by_number[id_key(stem)] += names
        return by_number

    @cached_property
    def _by_folder(self) -> dict[str, dict[str, list[str]]]:
        below = defaultdict(list)
        for name in self._images:
            path = PurePosixPath(name)
            folders = {parent.as_posix() for parent in path.parents[:-1]}
            slide = ids_in(name).get("slide")
            if slide and slide not in path.parts:
                folders.add((path.parent / slide).as_posix())
            for folder in folders:
                below[folder].append(name)
        by_folder: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for folder, names in below.items():
            by_folder[id_key(folder.rpartition("/")[2])][folder] = names
        return by_folder


def _same_folders(name: str, wanted: PurePosixPath) -> bool:
    """Folders must agree as far as both go: cancer/1.png never stands in for normal/1.png."""
    ours = PurePosixPath(folded(name)).parent.parts
    return all(a == b for a, b in zip(ours[::-1], wanted.parent.parts[::-1], strict=False))
