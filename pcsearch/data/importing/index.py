"""Finding the files that a table's cell means, however the cell spells them."""

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import PurePosixPath

from pcsearch.data.ids import exact_key, matches
from pcsearch.data.importing.names import ids_in
from pcsearch.data.importing.walking import Survey
from pcsearch.data.text import folded


class FileIndex:
    """The files that a table can name, if it lies in the folder `prefix` of a survey.

    Names are given from the survey's root.
    """

    def __init__(self, files: Survey, prefix: str = "") -> None:
        self.root = files.root
        self._files = files
        self._prefix = prefix

    def files(self, cells: Iterable[str]) -> dict[str, list[str]]:
        """The files that each cell may mean."""
        found, wanted = {}, {}
        for cell in cells:
            direct = PurePosixPath(self._prefix, cell.replace("\\", "/")).as_posix()
            # Path.is_file raises on a long name.
            if direct in self._present or os.path.isfile(self.root / direct):  # noqa: PTH113
                found[cell] = [direct]
            else:
                wanted[cell] = _as_path(cell)
        if not wanted:
            return found
        names = {path.name for path in wanted.values()}
        # A spreadsheet writes 7 for the file 007.png.
        numbers = matches(*(set(filter(str.isdecimal, side)) for side in (names, self._by_name)))
        for cell, path in wanted.items():
            alike = self._by_name.get(numbers.get(path.name, path.name), [])
            found[cell] = [name for name in alike if _same_folders(name, path)]
        return found

    def tiles(self, cells: Iterable[str]) -> dict[str, dict[str, list[str]]]:
        """For each cell, the images of each folder or slide that has its name."""
        wanted = {cell: _as_path(cell) for cell in cells}
        keys = matches({exact_key(path.name) for path in wanted.values()}, self._by_folder)
        found = {}
        for cell, path in wanted.items():
            folders = self._by_folder.get(keys.get(exact_key(path.name), ""), {})
            found[cell] = {one: folders[one] for one in folders if _same_folders(one, path)}
        return found

    @cached_property
    def _present(self) -> set[str]:
        return set(self._files.images)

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
            by_folder[exact_key(folder.rpartition("/")[2])][folder] = names
        return by_folder


def _as_path(cell: str) -> PurePosixPath:
    return PurePosixPath(folded(cell.replace("\\", "/")))


def _same_folders(name: str, wanted: PurePosixPath) -> bool:
    """Folders must agree as far as both go: cancer/1.png never stands in for normal/1.png."""
    ours = PurePosixPath(folded(name)).parent.parts
    return all(a == b for a, b in zip(ours[::-1], wanted.parent.parts[::-1], strict=False))
