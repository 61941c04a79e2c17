"""Adding what each image's path says to its row."""

from pathlib import PurePosixPath

from pcsearch.data import headings
from pcsearch.data.importing.draft import Draft
from pcsearch.data.importing.folders import Facts, Place, compile_pattern, guess_levels, read_places
from pcsearch.data.importing.names import barcode_in
from pcsearch.data.problems import Problems
from pcsearch.data.source import Data
from pcsearch.data.text import folded, for_each, tidy
from pcsearch.errors import InputError


def add_path_columns(draft: Draft, data: Data, problems: Problems, *, needs_classes: bool) -> None:
    if data.pattern:
        _apply_pattern(draft, data.pattern, problems)
    if draft.is_settled:
        return
    places = read_places(own_paths(draft))
    facts = [place.ids | place.folders for place in places]
    if tiles := draft.found.get("tiles"):
        facts = [{"slide": cell} | fact for cell, fact in zip(draft[tiles], facts, strict=True)]
        draft.drop(tiles)
    _add_barcodes(draft, facts)
    if not data.pattern:
        required = needs_classes and draft.from_folders and not data.clinical
        _add_levels(draft, places, facts, required=required)
    _drop_outer_splits(draft.names, facts)
    for thing in dict.fromkeys(thing for fact in facts for thing in fact):
        cells = [fact.get(thing, "") for fact in facts]
        column = draft.add_found(thing, cells, "patient" if thing == "level" else None)
        draft.in_paths.add(column)
        # A few file names may hold an id by chance, where a missing folder is a gap to be filled.
        by_chance = not all(cells) and not any(thing in place.folders for place in places)
        if headings.id_kind(thing) and by_chance:
            draft.ties.append(draft.found.pop(thing))
    _add_unexplained_folders(draft, places)
    _keep_each_folds_own_images(draft, problems)


def own_paths(draft: Draft) -> list[str]:
    """The paths without the folders that lead to the data, where a table reaches outside its own.

    Tiles are given the folder that their slide lay in, which `tile` keeps in a column.
    """
    names = draft.names
    if {"slide", "folder"} <= set(draft.stated):
        return list(map("{}/{}".format, draft["folder"], names))
    paths = [PurePosixPath(name.replace("\\", "/")).parts for name in filter(_is_outside, names)]
    shared = 0
    for level in zip(*(path[:-1] for path in paths), strict=False):
        if len(set(level)) > 1:
            break
        shared += 1
    shortened = iter("/".join(path[shared:]) for path in paths)
    return [next(shortened) if _is_outside(name) else name for name in names]


def _is_outside(name: str) -> bool:
    return name.startswith(("/", "../")) or name[1:3] in (":/", ":\\")


def _add_barcodes(draft: Draft, facts: list[Facts]) -> None:
    """A table's slide may name its patient, where the path does not."""
    for column in filter(headings.id_kind, draft.stated):
        for fact, patient in zip(facts, for_each(barcode_in, draft[column]), strict=True):
            if patient:
                fact.setdefault("patient", patient)


def _add_levels(draft: Draft, places: list[Place], facts: list[Facts], *, required: bool) -> None:
    """The class's folder, and the 'level' beside it, which is likely the patient's."""
    try:
        levels = guess_levels(places)
    except InputError:
        if required:
            raise
        return
    has_patients = any("patient" in fact for fact in facts)
    for fact, level in zip(facts, levels, strict=True):
        if draft.from_folders:
            fact["label"] = level.get("label", "")
        if "patient" in level and not has_patients:
            fact["level"] = level["patient"]


def _drop_outer_splits(names: list[str], facts: list[Facts]) -> None:
    """A table may pool images from elsewhere, so there only train and test together are a split."""
    if not any(fact.get("split") == "train" for fact in facts):
        for name, fact in zip(names, facts, strict=True):
            if _is_outside(name):
                fact.pop("split", None)


def _add_unexplained_folders(draft: Draft, places: list[Place]) -> None:
    """The folders that no column accounts for, since they may be the patients'."""
    unexplained = []
    others = [cells for column, cells in draft.columns.items() if column != "folder"]
    for row, place in enumerate(places):
        explained = {cells[row].casefold() for cells in others} if place.rest else set()
        unexplained.append("/".join(one for one in place.rest if one.casefold() not in explained))
    if any(unexplained) and "folder" in draft.stated:
        draft.found["folder"] = "folder"
    elif any(unexplained):
        draft.add_found("folder", unexplained)


def _apply_pattern(draft: Draft, pattern: str, problems: Problems) -> None:
    compiled = compile_pattern(pattern)
    found = [compiled.search(tidy(name).replace("\\", "/")) for name in draft.names]
    missed = [name for name, match in zip(draft.names, found, strict=True) if not match]
    if not any(found):
        raise InputError(f"--pattern {pattern!r} must match the end of a path such as {missed[0]}.")
    problems.leave_out("path", "that --pattern misses", missed, warn=True)
    draft.take(row for row, match in enumerate(found) if match)
    for column in compiled.groupindex:
        draft.columns[column] = [match[column] for match in found if match]
        draft.in_paths.add(column)
    draft.stated = list(dict.fromkeys([*draft.stated, *compiled.groupindex]))


def _keep_each_folds_own_images(draft: Draft, problems: Problems) -> None:
    """In fold_1/train and fold_1/test, and so on, each image is in every fold's folder."""
    if "fold" not in draft.found or "split" not in draft.found:
        return
    folds, splits = draft[draft.found["fold"]], draft[draft.found["split"]]
    files = [folded(name.rpartition("/")[2]) for name in draft.names]
    trained_on = [row for row, fold in enumerate(folds) if fold and splits[row] == "train"]
    scored = [row for row, fold in enumerate(folds) if fold and splits[row] != "train"]
    repeats = {files[row] for row in trained_on} <= {files[row] for row in scored}
    if trained_on and repeats and len({splits[row] for row in scored}) == 1:
        for row in scored:
            splits[row] = "train"
        names = [draft.names[row] for row in trained_on]
        problems.leave_out("image", "that another fold's folder holds too", names)
        draft.take(sorted(set(range(len(draft))) - set(trained_on)))
