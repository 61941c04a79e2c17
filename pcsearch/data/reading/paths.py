"""Adding what each image's path says to its row."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from pcsearch.data.problems import Problems
from pcsearch.data.reading import columns
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.folders import Place, compile_pattern, guess_levels, read_places
from pcsearch.data.reading.listing import Listing
from pcsearch.data.reading.names import public_patient
from pcsearch.data.source import Data, tidy
from pcsearch.errors import InputError


@dataclass
class Catalogue:
    """Rows with every column that is known.

    `stated` are the columns of the table and the pattern. `derived` gives the column for each
    thing that the paths say, such as 'patient'. `from_names` are those that file names gave.
    `disputed` names, by folded column, the patients whose rows in a clinical sheet disagree,
    and `sheet_values` holds all that such a column has, for patients without images too.
    """

    rows: list[Row]
    stated: list[str]
    derived: dict[str, str] = field(default_factory=dict)
    from_names: set[str] = field(default_factory=set)
    disputed: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    sheet_values: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))


def catalogue(listing: Listing, data: Data, problems: Problems) -> Catalogue:
    rows = listing.rows
    if data.pattern:
        rows = _apply_pattern(rows, data.pattern, problems)
    stated = [name for name in rows[0] if name not in {"image", *listing.image_columns}]
    # The column that names a slide's folder says which slide it is, too.
    stated += [name for name in listing.image_columns if columns.is_named(name, columns.GROUP)]
    stated_group = columns.find_column(stated, columns.GROUP)
    places = read_places(_own_paths([row["image"] for row in rows]))
    from_names = [dict(place.ids) for place in places]
    from_folders = [dict(place.folders) for place in places]
    for row, ids, folders in zip(rows, from_names, from_folders, strict=True):
        if stated_group and (patient := public_patient(row[stated_group])):
            ids["patient"] = patient
        if tile_folder := listing.tiles.get(row["image"]):
            folders.setdefault("slide", tile_folder)
    named_roles = {role for ids in from_names for role in ids}
    if not data.pattern:
        guesses = _guesses(places, required=listing.from_folders and not data.clinical)
        patients = {guess.get("patient") for guess in guesses}
        outranked = "patient" in named_roles or (stated_group and len(patients) <= columns.HANDFUL)
        for folders, guess in zip(from_folders, guesses, strict=True):
            if listing.from_folders:
                folders["label"] = guess.get("label", "")
            if "patient" in guess and not outranked:
                folders.setdefault("patient", guess["patient"])
    folder_roles = {role for folders in from_folders for role in folders}
    facts = [ids | folders for ids, folders in zip(from_names, from_folders, strict=True)]
    _drop_outer_splits(rows, facts)
    _add_unexplained_folders(rows, places, facts)
    facts = columns.with_every_column(facts)
    derived = {
        role: f"{role} in path" if columns.match_column(rows[0], role) else role
        for role in facts[0]
    }
    rows = [
        row | {derived[role]: value for role, value in fact.items()}
        for row, fact in zip(rows, facts, strict=True)
    ]
    return Catalogue(rows, stated, derived, {derived[r] for r in named_roles - folder_roles})


def _own_paths(names: list[str]) -> list[str]:
    """Without the folders that lead to the data, where a table reaches outside its own."""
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


def _drop_outer_splits(rows: list[Row], facts: list[Row]) -> None:
    """A table may pool images from elsewhere, so there only train and test together are a split."""
    if not any(fact.get("split") == "train" for fact in facts):
        for row, fact in zip(rows, facts, strict=True):
            if _is_outside(row["image"]):
                fact.pop("split", None)


def _add_unexplained_folders(rows: list[Row], places: list[Place], facts: list[Row]) -> None:
    """As the column 'folder', since a folder that nothing explains may be a patient's."""
    for row, place, fact in zip(rows, places, facts, strict=True):
        explained = {cell.casefold() for cell in (*row.values(), *fact.values())}
        if rest := [part for part in place.rest if part.casefold() not in explained]:
            fact["folder"] = "/".join(rest)


def _guesses(places: list[Place], *, required: bool) -> list[Row]:
    try:
        return guess_levels(places)
    except InputError:
        if required:
            raise
        return [{} for _ in places]


def _apply_pattern(rows: list[Row], pattern: str, problems: Problems) -> list[Row]:
    compiled = compile_pattern(pattern)
    matched, missed = [], []
    for row in rows:
        if match := compiled.search(tidy(row["image"]).replace("\\", "/")):
            matched.append(row | match.groupdict())
        else:
            missed.append(row["image"])
    if not matched:
        raise InputError(f"--pattern {pattern!r} must match the end of a path such as {missed[0]}.")
    problems.leave_out("path", "that --pattern misses", missed, warn=True)
    return matched


def keep_each_folds_own_images(result: Catalogue, problems: Problems) -> None:
    """In fold_1/train and fold_1/test, and so on, each image is in every fold's folder."""
    fold, split = result.derived.get("fold"), result.derived.get("split")
    if fold is None or split is None:
        return
    in_folds = [row for row in result.rows if row[fold]]
    trained_on = [row["image"] for row in in_folds if row[split] == "train"]
    scored = [row for row in in_folds if row[split] != "train"]
    scored_files = {PurePosixPath(row["image"]).name for row in scored}
    repeats = all(PurePosixPath(name).name in scored_files for name in trained_on)
    if trained_on and repeats and len({row[split] for row in scored}) == 1:
        problems.leave_out("image", "that another fold's folder holds too", trained_on)
        outside_folds = [row for row in result.rows if not row[fold]]
        result.rows = outside_folds + [row | {split: "train"} for row in scored]
