"""Finding image files, and reading labels from their paths."""

import os
import re
from collections import defaultdict
from pathlib import Path, PurePosixPath

from pcsearch.data.reading.columns import is_disease, is_healthy, magnification
from pcsearch.data.reading.pixels import is_image_name
from pcsearch.data.reading.tables import Row
from pcsearch.data.source import folded, tidy
from pcsearch.errors import InputError, listing

MAX_IMAGES = 100_000

_SPLIT_FOLDER = re.compile(r"(train|test|val)(?:ing|id|idation)?[ _-]?(?:set|data|images)?")
_PATIENT_FOLDER = re.compile(r"(patient|subject|case|slide)(?:[ _-]*\d.*|[ _-]+[a-z]{1,2})")
_PATTERN_HINT = "Say what each level is with --pattern, such as '{label}/{patient}/*'."


def find_images(root: Path) -> list[str]:
    """Paths below `root`, without the litter that operating systems leave."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}. Check its permissions.")

    names: list[str] = []
    for folder, subfolders, files in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        above = {place.resolve() for place in (here, *here.parents)}
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith(".")
            and name not in ("__MACOSX", "@eaDir")
            and (here / name).resolve() not in above
        ]
        inside = here.relative_to(root)
        names += [
            (inside / name).as_posix()
            for name in files
            if is_image_name(name) and not name.startswith(".")
        ]
        if len(names) > MAX_IMAGES:
            raise InputError(f"{root} holds over {MAX_IMAGES:,} images, the limit. Use a subset.")
    return sorted(names)


def split_name(text: str) -> str | None:
    """'train', 'val' or 'test' for the usual spellings of those."""
    match = _SPLIT_FOLDER.fullmatch(folded(text))
    return match[1] if match else None


def rows_from_folders(names: list[str]) -> list[Row]:
    """Tell class, patient, magnification and train/test folders apart, in any order."""
    rows: list[Row] = []
    unexplained: list[list[str]] = []
    for name in names:
        row, rest = {"image": name, "label": ""}, []
        for part in map(tidy, name.split("/")[:-1]):
            if split := split_name(part):
                row["split"] = split
            elif power := magnification(part):
                row["magnification"] = power
            elif match := _PATIENT_FOLDER.fullmatch(folded(part)):
                row[match[1]] = part
            else:
                rest.append(part)
        rows.append(row)
        unexplained.append(rest)

    examples = {len(rest): name for name, rest in zip(names, unexplained, strict=True) if rest}
    if len(examples) > 1:
        raise InputError(
            f"Images lie at different depths ({listing(examples.values())}), so it is unclear "
            "which folders are classes. Point --data at one data set. " + _PATTERN_HINT
        )
    levels = [
        {folded(part) for part in level} for level in zip(*filter(None, unexplained), strict=True)
    ]
    roles = _level_roles(levels, example=next(iter(examples.values()), ""))
    for row, rest in zip(rows, unexplained, strict=True):
        if rest:
            row.update({role: rest[level] for role, level in roles.items()})
    columns = dict.fromkeys(column for row in rows for column in row)
    return [{column: row.get(column, "") for column in columns} for row in rows]


def _level_roles(levels: list[set[str]], *, example: str) -> dict[str, int]:
    def names_classes(level: int) -> bool:
        return any(is_healthy(name) or is_disease(name) for name in levels[level])

    def numbered(level: int) -> bool:
        return all(re.search(r"\d", name) for name in levels[level])

    varied = [level for level, names in enumerate(levels) if len(names) > 1]
    if len(varied) <= 1:
        return {"label": (varied or [len(levels) - 1])[0]} if levels else {}
    if len(varied) == 2:
        for label, patient in (varied, varied[::-1]):
            more_patients = len(levels[patient]) >= len(levels[label])
            by_number = numbered(patient) and not numbered(label) and more_patients
            by_name = names_classes(label) and not names_classes(patient)
            if by_number or by_name:
                return {"label": label, "patient": patient}
    raise InputError(f"It is unclear which folder in {example} is the class. {_PATTERN_HINT}")


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """'{name}' takes a column and '*' skips text, within one level; '**/' skips levels."""
    wildcards = {"**/": "(?:[^/]+/)*", "*": "[^/]*?"}
    pieces = re.split(r"(\{\w+\}|\*\*/|\*+)", tidy(pattern).replace("\\", "/"))
    expression = "".join(
        f"(?P<{piece[1:-1]}>[^/]+)"
        if re.fullmatch(r"\{\w+\}", piece)
        else wildcards.get(re.sub(r"^\*+$", "*", piece), re.escape(piece))
        for piece in pieces
    )
    try:
        compiled = re.compile(f"(?:^|/){expression}$", re.IGNORECASE)
    except re.error as error:
        raise InputError(f"--pattern {pattern!r}: {error.msg}. Name each field once.") from None
    if not compiled.groupindex or "image" in compiled.groupindex:
        raise InputError(f"--pattern {pattern!r} needs fields such as {{label}}, and no {{image}}.")
    return compiled


class FileIndex:
    """Finds the file that a table's cell means, however the cell spells it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._by_name: dict[str, list[str]] | None = None

    def matches(self, cell: str) -> list[str]:
        cell = cell.replace("\\", "/")
        if os.path.isfile(self._root / cell):  # noqa: PTH113 (Path.is_file raises on long names)
            return [PurePosixPath(cell).as_posix()]
        if self._by_name is None:
            self._by_name = defaultdict(list)
            for name in find_images(self._root):
                path = PurePosixPath(folded(name))
                self._by_name[path.name].append(name)
                self._by_name[path.stem].append(name)
        wanted = PurePosixPath(folded(cell))
        # Folders must agree as far as both go: cancer/1.png never stands in for normal/1.png.
        return [
            name
            for name in self._by_name.get(wanted.name, [])
            if all(
                ours == theirs
                for ours, theirs in zip(
                    PurePosixPath(folded(name)).parent.parts[::-1],
                    wanted.parent.parts[::-1],
                    strict=False,
                )
            )
        ]
