"""Building a Dataset, and finding everything that is wrong with it on the way."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

import numpy as np

from pcsearch.config.task import Task
from pcsearch.data import folding
from pcsearch.data.checks.shortcuts import find_shortcuts
from pcsearch.data.checks.shortcuts.files import check_files
from pcsearch.data.dataset import Dataset
from pcsearch.data.grouping import check_copies, check_groups, find_groups
from pcsearch.data.locking import Pool, choose_sides
from pcsearch.data.pixels.scanning import ImageFile, scan
from pcsearch.data.problems import Problems
from pcsearch.data.reading import columns, masks
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.labels import MAX_CLASSES
from pcsearch.data.reading.manifest import Manifest, Purpose, read_manifest
from pcsearch.data.reading.walking import as_text, file_named
from pcsearch.data.source import Data, DataLike, Lock, as_data, folded
from pcsearch.data.units import find_units
from pcsearch.errors import InputError, choices_hint, count_of, listing

_DOUBTFUL_CLASSES = ("none", "unknown")

Sample = tuple[Row, ImageFile]


def check(
    data: DataLike,
    *,
    seed: int = 0,
    purpose: Purpose = "cross-validate",
    task: Task | None = None,
) -> Dataset:
    """Read the data. Faults are gathered in the result's `problems`, not raised.

    A config's or a model's `task` fills in what the data leaves unsaid.
    """
    data = as_data(data)
    problems = Problems()
    manifest = read_manifest(data, problems, task)
    if (place := str(data.path.resolve())) != as_text(place) and purpose == "cross-validate":
        problems.error(f"The path {as_text(place)} is not UTF-8, so it cannot be saved. Rename it.")
    usable = _without_masks(_readable(manifest, data, problems), manifest, problems)
    if manifest.unit is None:  # else a label is its patient's, and says nothing of one image
        usable = _without_contradictions(usable, manifest.label, problems)
    kept, locked, lock = _own_side(usable, manifest, data, purpose, problems)
    rows = [row for row, _ in kept]
    images = [image for _, image in kept]
    names = [row["image"] for row in rows]

    spelt = columns.commonest_spellings(manifest.label, [row[manifest.label] for row in rows])
    classes = sorted(set(spelt), key=folded)
    number = {name: index for index, name in enumerate(classes)}
    labels = np.array([number[name] for name in spelt], np.int64)
    groups = find_groups(rows, images, manifest.grouping)
    bag_names = None
    if manifest.unit:
        bag_names, groups = find_units(rows, manifest, groups, problems)
    group_column = manifest.grouping.column
    powers = columns.keys_in(rows, manifest.magnification) if manifest.magnification else []
    magnifications = dict(sorted(Counter(filter(None, powers)).items()))

    _check_classes(classes, manifest.label, purpose, problems)
    check_groups(names, groups, group_column, problems, in_folds=purpose == "cross-validate")
    if manifest.unit is None:
        check_copies(names, groups.copies, labels, problems)
    folds = None
    if 2 <= len(classes) <= MAX_CLASSES:
        check_files(images, classes, labels, groups.joined, problems)
        if purpose == "cross-validate":
            _check_magnifications(magnifications, manifest, data, problems)
            folds = _folds(rows, labels, groups.joined, bag_names, manifest, data, seed, problems)
    if folds is not None:
        folding.check_spread(classes, labels, folds, problems)
    dataset = Dataset(
        source=data,
        names=names,
        images=images,
        classes=classes,
        labels=labels,
        label_column=manifest.label,
        positive=None if purpose == "evaluate" else positive_class(classes, data, problems),
        group_column=group_column,
        group_names=groups.names,
        groups=groups.joined,
        copies=groups.copies,
        folds=folds,
        own_folds=manifest.fold is not None,
        magnifications=magnifications,
        locked=locked,
        lock=lock,
        synthetic=any(row.get("synthetic") == "true" for row in rows),
        problems=problems,
        rows=rows,
        other_columns=manifest.others,
        merges=manifest.merges,
        unit=manifest.unit,
        bag_names=bag_names,
    )
    if folds is None or problems.errors:
        return dataset
    shortcuts = find_shortcuts(dataset)
    for shortcut in shortcuts:
        if shortcut.flagged and shortcut.kind != "file":  # those are reported above, by class
            problems.warn(f"{shortcut} After a search, `pcsearch audit` looks into it.")
    return replace(dataset, shortcuts=shortcuts)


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
    else:
        return named[0] if len(classes) == 2 else None
    return None


def _names(samples: list[Sample], chosen: Iterable[object]) -> list[str]:
    return [row["image"] for row, _ in compress(samples, chosen)]


def _readable(manifest: Manifest, data: Data, problems: Problems) -> list[Sample]:
    results = scan([file_named(manifest.root, row["image"]) for row in manifest.rows])
    pairs = list(zip(manifest.rows, results, strict=True))
    faults = [f"{row['image']}: {why}" for row, why in pairs if not isinstance(why, ImageFile)]
    problems.unreadable(faults, skip=data.skip_unreadable)
    readable = [(row, image) for row, image in pairs if isinstance(image, ImageFile)]
    if blank := [row["image"] for row, image in readable if image.blank]:
        problems.warn(
            f"Consider removing {count_of(len(blank), 'image')} of one flat colour:", blank
        )
    return readable


def _without_masks(samples: list[Sample], manifest: Manifest, problems: Problems) -> list[Sample]:
    """Masks that their names did not give away. A row that names one file is taken at its word."""
    painted = _names(samples, masks.painted([image for _, image in samples]))
    if named := [name for name in painted if name in manifest.named]:
        problems.warn("These images look like masks, not tissue. Check the table:", named)
    left_out = sorted(set(painted) - manifest.named)
    problems.leave_out("image", "of a few flat colours, as masks are", left_out, warn=True)
    return _without(samples, left_out)


def _without(samples: list[Sample], names: list[str]) -> list[Sample]:
    unwanted = set(names)
    return [(row, image) for row, image in samples if row["image"] not in unwanted]


def _without_contradictions(samples: list[Sample], label: str, problems: Problems) -> list[Sample]:
    twins = defaultdict(list)
    for row, image in samples:
        twins[image.digest].append(row)
    contradicted = [
        rows
        for rows in twins.values()
        if len(rows) > 1 and len(set(columns.keys_in(rows, label))) > 1
    ]
    if contradicted:
        problems.warn(
            f"Left out {count_of(len(contradicted), 'set')} of identical images with "
            "different labels:",
            [" = ".join(f"{row['image']} ({row[label]})" for row in rows) for rows in contradicted],
        )
    names = [row["image"] for rows in contradicted for row in rows]
    problems.leave_out("image", "whose identical twin has another label", names)
    return _without(samples, names)


def _own_side(
    samples: list[Sample], manifest: Manifest, data: Data, purpose: Purpose, problems: Problems
) -> tuple[list[Sample], int, Lock | None]:
    """The test set for `evaluate` and otherwise the rest, the other side's size, and the lock."""
    rows = [row for row, _ in samples]
    marked = np.array([row["image"] in manifest.marked for row in rows], bool)
    if not samples or not (marked.any() or data.test_fraction or data.lock):
        return samples, 0, None
    if marked.any() and data.test_fraction:
        raise InputError(f"{data.path} has a test split of its own. Drop --test-fraction.")
    groups = find_groups(rows, [image for _, image in samples], manifest.grouping)
    if manifest.unit:
        groups = find_units(rows, manifest, groups, Problems())[1]
    pool = Pool(
        names=np.array([row["image"] for row in rows]),
        digests=np.array(groups.digests),
        labels=np.unique(columns.keys_in(rows, manifest.label), return_inverse=True)[1],
        ids=np.array(groups.ids),
        copies=groups.copies,
        groups=groups.joined,
        marked=marked,
    )
    sides = choose_sides(pool, data)
    if purpose == "evaluate":
        # Without a lock the model may have been trained elsewhere. It knows what it has seen.
        scored = marked if marked.any() and not data.lock else sides.locked
        if not scored.any() and not marked.any():
            return samples, 0, None
        problems.leave_out("image", "outside the test set", _names(samples, ~scored))
        return list(compress(samples, scored)), int((~scored).sum()), sides.lock
    reason = "of the test set, kept for `pcsearch unlock` or `evaluate`"
    problems.leave_out("image", reason, _names(samples, sides.locked))
    shared = _names(samples, ~sides.searched & ~sides.locked)
    reason = "of the test split whose patient or copy is also outside it"
    problems.leave_out("image", reason, shared, warn=True)
    if shared and sides.lock is None:
        problems.error(
            "No test image is left, since each shares a patient or a copy with the other images. "
            "Split by patient, or pass --same-patients no if only the ids agree. To go on without "
            "a test set, choose the other images with --where, as in --where 'split!=test'."
        )
    return list(compress(samples, sides.searched)), int(sides.locked.sum()), sides.lock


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
    if doubtful := [
        n for n in classes if columns.means_missing(n) or folded(n) in _DOUBTFUL_CLASSES
    ]:
        problems.warn(
            f"{listing(map(repr, doubtful))} is taken as a class. If it means that the label is "
            f"missing, pass --where {shlex.quote(f'{label}!={doubtful[0]}')}."
        )


def _check_magnifications(
    magnifications: dict[str, int], manifest: Manifest, data: Data, problems: Problems
) -> None:
    if len(magnifications) > 1 and manifest.grouping.column is None and data.group is None:
        problems.error(
            f"The magnifications {listing(magnifications)} may show the same tissue, and no "
            "column says which images belong together. Run them apart (--each "
            f"{manifest.magnification}), add a patient column, or accept the risk with "
            "--group none."
        )


def _folds(
    rows: list[Row],
    labels: np.ndarray,
    groups: np.ndarray,
    bag_names: list[str] | None,
    manifest: Manifest,
    data: Data,
    seed: int,
    problems: Problems,
) -> np.ndarray | None:
    if manifest.fold is None:
        count = folding.count_to_draw(groups, data, manifest.grouping.column, problems)
        return folding.draw(labels, groups, bag_names, count, seed) if count else None
    values = columns.keys_in(rows, manifest.fold)
    wanted = data.folds
    if manifest.folds_from_folders and wanted not in (None, len(set(values))):
        problems.warn(
            f"The {len(set(values))} fold folders are the folds, in place of --folds {wanted}. "
            "They may be what keeps patients apart. To draw folds, pass --fold-column none."
        )
        wanted = None
    return folding.given_folds([row["image"] for row in rows], values, groups, wanted, problems)
