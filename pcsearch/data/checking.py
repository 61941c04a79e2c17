"""Building a Dataset, and finding everything that is wrong with it on the way."""

from collections import Counter, defaultdict

import numpy as np

from pcsearch.data.dataset import Dataset
from pcsearch.data.ids import id_key
from pcsearch.data.locking import Pool, choose_sides
from pcsearch.data.problems import Problems
from pcsearch.data.reading import columns
from pcsearch.data.reading.folders import split_name
from pcsearch.data.reading.manifest import Manifest, Purpose, read_manifest
from pcsearch.data.reading.scanning import ImageFile, copy_clusters, scan
from pcsearch.data.reading.tables import Row
from pcsearch.data.source import Data, DataLike, Lock, as_data, folded
from pcsearch.data.splits import assign_folds, join_groups
from pcsearch.errors import InputError, choices_hint, count_of, listing

DEFAULT_FOLDS = 5
MAX_CLASSES = 100
_MISSING_WORDS = ("na", "n/a", "nan", "null", "none", "unknown", "#n/a", "-", "?")


def check(data: DataLike, *, seed: int = 0, purpose: Purpose = "cross-validate") -> Dataset:
    """Read the data. Faults are gathered in the result's `problems`, not raised."""
    data = as_data(data)
    problems = Problems()
    manifest = read_manifest(data, purpose, problems)
    readable = _readable(manifest, data, problems)
    kept = _without_contradictions(readable, manifest.label, problems)
    usable = len(kept)
    kept, lock = _own_side(kept, manifest, data, purpose, problems)
    rows, images = [row for row, _ in kept], [image for _, image in kept]
    names = [row["image"] for row in rows]

    def cells(column: str | None) -> list[str]:
        return [columns.cell_key(column, row[column]) for row in rows] if column else []

    spelt = columns.commonest_spellings(manifest.label, [row[manifest.label] for row in rows])
    classes = sorted(set(spelt), key=folded)
    number = {name: index for index, name in enumerate(classes)}
    labels = np.array([number[name] for name in spelt], np.int64)
    copies, group_names, groups = _grouping(kept, manifest.group)
    magnifications = dict(sorted(Counter(filter(None, cells(manifest.magnification))).items()))

    _check_classes(classes, manifest.label, purpose, problems)
    _check_group_names(names, group_names, manifest.group, purpose, problems)
    _check_copies(names, copies, labels, problems)
    folds = None
    if purpose == "cross-validate":
        if len(magnifications) > 1 and manifest.group is None and data.group is None:
            problems.error(
                f"The magnifications {listing(magnifications)} may show the same tissue, and no "
                "column says which images belong together. Run them apart (--each "
                f"{manifest.magnification}), add a patient column, or accept the risk with "
                "--group none."
            )
        if manifest.fold:
            folds = _given_folds(names, cells(manifest.fold), groups, data, problems)
        elif 2 <= len(classes) <= MAX_CLASSES:
            folds = _drawn_folds(labels, groups, data, manifest.group, seed, problems)
        if folds is not None:
            _check_spread(classes, labels, folds, problems)
    return Dataset(
        source=data,
        names=names,
        images=images,
        classes=classes,
        labels=labels,
        label_column=manifest.label,
        positive=None if purpose == "evaluate" else positive_class(classes, data, problems),
        group_column=manifest.group,
        group_names=group_names,
        groups=groups,
        copies=copies,
        folds=folds,
        own_folds=manifest.fold is not None,
        magnifications=magnifications,
        locked=usable - len(kept),
        lock=lock,
        synthetic=any(row.get("synthetic") == "true" for row in rows),
        problems=problems,
    )


def load(data: DataLike, *, seed: int = 0, purpose: Purpose = "cross-validate") -> Dataset:
    return check(data, seed=seed, purpose=purpose).require_usable()


def positive_class(classes: list[str], data: Data, problems: Problems) -> str | None:
    if data.positive is None:
        return columns.disease_class(classes)
    named = [name for name in classes if folded(name) == folded(data.positive)]
    if not named:
        hint = choices_hint(data.positive, classes)
        problems.error(f"--positive: there is no class {data.positive!r}. {hint}")
    elif len(classes) > 2:
        problems.error(f"--positive is for two classes, and there are {len(classes)}. Drop it.")
    return named[0] if named and len(classes) == 2 else None


def _readable(manifest: Manifest, data: Data, problems: Problems) -> list[tuple[Row, ImageFile]]:
    results = scan([manifest.root / row["image"] for row in manifest.rows])
    pairs = list(zip(manifest.rows, results, strict=True))
    faults = [f"{row['image']}: {why}" for row, why in pairs if not isinstance(why, ImageFile)]
    problems.unreadable(faults, skip=data.skip_unreadable)
    readable = [(row, image) for row, image in pairs if isinstance(image, ImageFile)]
    if blank := [row["image"] for row, image in readable if image.blank]:
        problems.warn(
            f"Consider removing {count_of(len(blank), 'image')} of one flat colour:", blank
        )
    return readable


def _without_contradictions(
    readable: list[tuple[Row, ImageFile]], label: str, problems: Problems
) -> list[tuple[Row, ImageFile]]:
    twins = defaultdict(list)
    for row, image in readable:
        twins[image.digest].append(row)
    contradicted = {
        digest: " = ".join(f"{row['image']} ({row[label]})" for row in rows)
        for digest, rows in twins.items()
        if len(rows) > 1 and len({columns.cell_key(label, row[label]) for row in rows}) > 1
    }
    if contradicted:
        problems.warn(
            f"Left out {count_of(len(contradicted), 'set')} of identical images with "
            "different labels:",
            list(contradicted.values()),
        )
    return [(row, image) for row, image in readable if image.digest not in contradicted]


def _grouping(
    kept: list[tuple[Row, ImageFile]], column: str | None
) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Each image's set of copies, its group's name, and an id that joins the two."""
    copies = copy_clusters([i.digest for _, i in kept], [i.signature for _, i in kept])
    names = [columns.cell_key(column, row[column]) for row, _ in kept] if column else []
    if not names:
        return copies, names, join_groups(copies)
    return copies, names, join_groups(copies, [name or row for row, name in enumerate(names)])


def _own_side(
    kept: list[tuple[Row, ImageFile]],
    manifest: Manifest,
    data: Data,
    purpose: Purpose,
    problems: Problems,
) -> tuple[list[tuple[Row, ImageFile]], Lock | None]:
    """The test set for `evaluate`, and otherwise the rest."""
    marked = np.array([split_name(row.get(manifest.split or "", "")) == "test" for row, _ in kept])
    if marked.all():
        marked[:] = False
    if not kept or not (marked.any() or data.test_fraction or data.lock):
        return kept, None
    if marked.any() and data.test_fraction:
        raise InputError(f"{data.path} has a test split of its own. Drop --test-fraction.")
    keys = [columns.cell_key(manifest.label, row[manifest.label]) for row, _ in kept]
    copies, ids, groups = _grouping(kept, manifest.group)
    pool = Pool(
        names=np.array([row["image"] for row, _ in kept]),
        digests=np.array([image.digest for _, image in kept]),
        labels=np.unique(keys, return_inverse=True)[1],
        ids=np.array([id_key(name) for name in ids or [""] * len(kept)]),
        copies=copies,
        groups=groups,
        marked=marked,
    )
    sides = choose_sides(pool, data)
    side = sides.searched
    if purpose == "evaluate" and (sides.lock or marked.any()):
        side = marked if marked.any() and not data.lock else sides.locked
    if marked.any() and purpose == "evaluate":
        problems.warn(f"Only the {side.sum()} images of the test split are scored.")
    elif marked.any():
        problems.warn(
            f"The {marked.sum()} images of the test split are kept aside for "
            "`pcsearch unlock` or `evaluate`."
        )
    return [kept[row] for row in np.flatnonzero(side)], sides.lock


def _check_classes(classes: list[str], label: str, purpose: Purpose, problems: Problems) -> None:
    if not classes:
        problems.error("No usable image is left.")
    elif len(classes) == 1 and purpose != "evaluate":
        problems.error(
            f"There is only one class, {classes[0]!r}, and at least two are needed. Point --data "
            "at the folder that holds all the class folders, or check --label and --where."
        )
    elif len(classes) > MAX_CLASSES:
        problems.error(
            f"{label!r} has {len(classes)} values, and the limit is {MAX_CLASSES} classes. "
            "Choose another column with --label."
        )
    if doubtful := [name for name in classes if folded(name) in _MISSING_WORDS]:
        problems.warn(
            f"{listing(map(repr, doubtful))} is taken as a class. If it means that the label is "
            "missing, leave those cells empty."
        )


def _check_group_names(
    names: list[str], values: list[str], column: str | None, purpose: Purpose, problems: Problems
) -> None:
    empty = [name for name, value in zip(names, values, strict=False) if not value]
    if empty and purpose == "cross-validate":
        problems.error(
            f"{column!r} is empty for {count_of(len(empty), 'image')}, which could leak a patient. "
            "Fill it in, or pass --group none:",
            empty,
        )
    spellings = defaultdict(list)
    for value in sorted(set(values)):
        if value.isdigit():
            spellings[value.lstrip("0")].append(value)
    if alike := [" and ".join(found) for found in spellings.values() if len(found) > 1]:
        problems.warn(
            f"These values of {column!r} differ only by leading zeros and are taken as different. "
            "If a spreadsheet dropped the zeros, restore them:",
            alike,
        )


def _check_copies(
    names: list[str], copies: np.ndarray, labels: np.ndarray, problems: Problems
) -> None:
    members = defaultdict(list)
    for row, cluster in enumerate(copies.tolist()):
        members[cluster].append(row)
    mixed = [rows for rows in members.values() if len(rows) > 1 and np.ptp(labels[rows])]
    if mixed:
        problems.warn(
            f"Found {count_of(len(mixed), 'set')} of likely copies with different labels. Each set "
            "shares a fold; check their labels:",
            [" ~ ".join(names[row] for row in rows) for rows in mixed],
        )


def _drawn_folds(
    labels: np.ndarray,
    groups: np.ndarray,
    data: Data,
    group_column: str | None,
    seed: int,
    problems: Problems,
) -> np.ndarray | None:
    wanted, available = data.folds or DEFAULT_FOLDS, int(groups.max()) + 1
    if available >= wanted:
        return assign_folds(labels, groups, wanted, seed)
    unit = f"groups by {group_column!r}" if group_column else "distinct images"
    fewer = f"pass --folds {available}, or " if available >= 2 else ""
    problems.error(
        f"{wanted} folds need at least {wanted} {unit}, and there are {available}: {fewer}add data."
        + (" If that column is not a patient or slide, pass --group none." if group_column else "")
    )
    return None


def _given_folds(
    names: list[str], values: list[str], groups: np.ndarray, data: Data, problems: Problems
) -> np.ndarray | None:
    if empty := [name for name, value in zip(names, values, strict=True) if not value]:
        problems.error(f"Fill in the fold column for {count_of(len(empty), 'image')}:", empty)
        return None
    order = sorted(set(values), key=lambda value: (len(value), value))
    if len(order) < 2 or data.folds not in (None, len(order)):
        problems.error(
            f"The fold column gives {len(order)} folds. It needs at least 2, and no other --folds."
        )
        return None
    number = {value: index for index, value in enumerate(order)}
    folds = np.array([number[value] for value in values])
    spread = np.bincount(np.unique(np.c_[groups, folds], axis=0)[:, 0])
    if (spread > 1).any():
        problems.error(
            "The fold column splits a patient, or copies of one image, across folds. Give each "
            "of these sets one fold, or remove the column:",
            [
                listing(f"{names[row]} ({values[row]})" for row in np.flatnonzero(groups == group))
                for group in np.flatnonzero(spread > 1)
            ],
        )
    return folds


def _check_spread(
    classes: list[str], labels: np.ndarray, folds: np.ndarray, problems: Problems
) -> None:
    count = len(np.unique(folds))
    for index, name in enumerate(classes):
        present = len(np.unique(folds[labels == index]))
        if present == 1:
            problems.error(
                f"All of class {name!r} falls in one fold, so it cannot be both learnt and scored. "
                "It needs at least two patients or groups: add some, mend its spelling, or drop it."
            )
        elif present < count:
            problems.warn(
                f"Class {name!r} occurs in only {present} of {count} folds. The other folds are "
                "scored without it."
            )
