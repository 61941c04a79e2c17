"""Reading labels, patients and splits from the paths of images."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pcsearch.data.diseases import is_disease, is_healthy
from pcsearch.data.importing.markings import fold_name, split_name
from pcsearch.data.importing.names import barcode_in, ids_in
from pcsearch.data.text import folded, magnification, tidy
from pcsearch.errors import InputError, listing

Facts = dict[str, str]  # from a thing, such as 'patient' or 'split', to its value

_PATIENT_FOLDER = re.compile(r"(patient|subject|case|slide)(?:[ _-]*\d.*|[ _-]+[a-z]{1,2})")
_SITE_FOLDER = re.compile(
    r"(?i:site|hospital|cent(?:er|re)|clinic|lab|scanner|batch)(?:[ _-].+|[A-Z\d].*)"
    r"|.+[ _-](?i:hospital|clinic)"
)
_PATTERN_HINT = "Say what each level is with --pattern, such as '{label}/{patient}/*'."


@dataclass(frozen=True)
class Place:
    """What one image's path says: by folders' names, by the file's, and the folders left over."""

    name: str
    folders: Facts
    ids: Facts
    rest: list[str]


def read_places(names: Sequence[str]) -> list[Place]:
    """Tell patient, site, magnification, fold and train/test folders from the others."""
    parents = [name.rpartition("/")[0] for name in names]
    readings = {parent: _read_folders(parent) for parent in set(parents)}
    return [
        Place(name, readings[parent][0], ids_in(name), readings[parent][1])
        for name, parent in zip(names, parents, strict=True)
    ]


def guess_levels(places: Sequence[Place]) -> list[Facts]:
    """For each image, the 'label' and perhaps the 'patient' among its left-over folders."""
    deep = [place for place in places if place.rest]
    examples = {len(place.rest): place.name for place in deep}
    if len(examples) > 1:
        raise InputError(
            f"Images lie at different depths ({listing(examples.values())}), so it is unclear "
            "which folders are classes. Point --data at one data set. " + _PATTERN_HINT
        )
    levels = {
        level: {folded(name) for name in {place.rest[level] for place in deep}}
        for level in range(max(examples, default=0))
        if not all(_is_named_by_its_files(place, level) for place in deep)
    }
    roles = _level_roles(levels, example=next(iter(examples.values()), ""))
    return [
        {role: place.rest[level] if place.rest else "" for role, level in roles.items()}
        for place in places
    ]


def folder_labels(names: list[str]) -> dict[str, str]:
    """Each image's class by its folders. Empty where the folders give no classes."""
    try:
        levels = guess_levels(read_places(names))
    except InputError:
        return {}
    pairs = zip(names, levels, strict=True)
    return {name: folded(row["label"]) for name, row in pairs if row.get("label")}


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """'{name}' takes a column and '*' skips text, within one level; '**/' skips levels."""
    expression = ""
    for piece in re.split(r"(\{\w+\}|\*\*/|\*+)", tidy(pattern).replace("\\", "/")):
        if re.fullmatch(r"\{\w+\}", piece):
            expression += f"(?P<{piece[1:-1]}>[^/]+)"
        elif piece == "**/":
            expression += "(?:[^/]+/)*"
        elif piece.startswith("*"):
            expression += "[^/]*?"
        else:
            expression += re.escape(piece)
    try:
        compiled = re.compile(f"(?:^|/){expression}$", re.IGNORECASE)
    except re.error as error:
        raise InputError(f"--pattern {pattern!r}: {error.msg}. Name each field once.") from None
    if not compiled.groupindex or "image" in compiled.groupindex:
        raise InputError(f"--pattern {pattern!r} needs fields such as {{label}}, and no {{image}}.")
    return compiled


def _read_folders(parent: str) -> tuple[Facts, list[str]]:
    row: Facts = {}
    rest = []
    for part in filter(None, map(tidy, parent.split("/"))):
        if split := split_name(part):
            # The validation images of a test folder are still test images.
            row["split"] = "test" if row.get("split") == "test" else split
        elif fold := fold_name(part):
            row["fold"] = fold
        elif power := magnification(part):
            row["magnification"] = power
        elif match := _PATIENT_FOLDER.fullmatch(folded(part)):
            thing = "patient" if match[1] == "subject" else match[1]
            row["slide" if thing in row else thing] = part  # as in patient_1/patient_1_A1
        elif _SITE_FOLDER.fullmatch(part):
            row["site"] = part
        else:
            rest.append(part)
    return row, rest


def _is_named_by_its_files(place: Place, level: int) -> bool:
    """Whether a folder repeats the patient or slide in its files' names, or is a barcode."""
    folder = place.rest[level]
    return folder in (place.ids.get("patient"), place.ids.get("slide")) or bool(barcode_in(folder))


def _level_roles(levels: dict[int, set[str]], *, example: str) -> dict[str, int]:
    def names_classes(level: int) -> bool:
        return any(is_healthy(name) or is_disease(name) for name in levels[level])

    def numbered(level: int) -> bool:
        return all(re.search(r"\d", name) for name in levels[level])

    varied = [level for level, names in levels.items() if len(names) > 1]
    if not levels:
        return {}
    if len(varied) <= 1:
        return {"label": max(varied or levels)}
    if len(varied) == 2:
        for label, patient in (varied, varied[::-1]):
            more_patients = len(levels[patient]) >= len(levels[label])
            by_number = numbered(patient) and not numbered(label) and more_patients
            by_name = names_classes(label) and not names_classes(patient)
            if by_number or by_name:
                return {"label": label, "patient": patient}
    raise InputError(f"It is unclear which folder in {example} is the class. {_PATTERN_HINT}")
