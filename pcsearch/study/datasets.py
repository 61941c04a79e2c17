"""A study's images, read again, with the folds, test set and disease class that it stored."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pcsearch.data.checking import check
from pcsearch.data.dataset import Dataset
from pcsearch.data.problems import Problems
from pcsearch.data.reading.manifest import read_manifest
from pcsearch.data.reading.patients import possible_patients
from pcsearch.data.samples import bag_digest
from pcsearch.data.source import Data, Lock
from pcsearch.errors import InputError, count_of, listing
from pcsearch.study.resuming import conflict, start_another
from pcsearch.study.storage import INNER_MARK, Study


def study_dataset(study: Study, source: Data | None = None) -> Dataset:
    """`source` says where the images are now, if not where the study last found them."""
    settings = study.settings
    source = source or settings.data
    if settings.outer_fold is not None:
        outer = Study(study.database, study.key.rpartition(INNER_MARK)[0], study.folder)
        whole = study_dataset(outer, source)
        return as_stored(study, whole.without_fold(settings.outer_fold, settings.seed))
    dataset = _read(study, source)
    if dataset.problems.errors and (column := _possible_patient_column(source)):
        # New data would stop and ask about that column. Here it matters only if the folds split it.
        with suppress(InputError):
            dataset = _read(study, source.changed(group=column))
    if dataset.problems.errors:
        dataset.require_usable()
    own_folds = settings.check["own_folds"]
    if own_folds and not _differences(study, dataset) and not _same_folds(study, dataset):
        raise _changed_data(study, dataset, ["folds"])
    stored = as_stored(study, dataset)
    stored_column = settings.check["group_column"]
    regrouped = source.group != settings.data.group and dataset.group_column != stored_column
    if regrouped and len(_split_groups(stored.groups, dataset.groups)):
        raise conflict(study, "group", stored_column or "none")
    return stored.require_usable()


def with_ids(study: Study) -> Study:
    """A study of format 1 stored only numbers for its patients, so their ids are read again."""
    if study.settings.has_patient_ids and not study.settings.sample_ids:
        try:
            study.settings = study.settings.changed(sample_ids=study_dataset(study).sample_ids())
        except InputError as error:
            logging.getLogger("pcsearch").warning(f"The patients' ids are left out. {error}")
    return study


def as_stored(study: Study, dataset: Dataset) -> Dataset:
    """Refuses other images or labels, and patients who turn out to be in several folds."""
    if differences := _differences(study, dataset):
        raise _changed_data(study, dataset, differences)
    _refuse_split_patients(study, dataset)
    return replace(
        dataset,
        classes=study.settings.classes,
        positive=study.settings.positive,
        merges=(study.settings.first_read or study.settings.data).merge,
        groups=study.images.groups[dataset.sample_of_image],
        folds=study.images.folds[dataset.sample_of_image],
        own_folds=study.settings.check["own_folds"],
    )


def _read(study: Study, source: Data) -> Dataset:
    """No folds are drawn. The user's own are read, to see that they have not changed."""
    if source.test_fraction and source.lock is None:
        source = source.changed(lock=_lock_around_searched(study, source))
    return check(source, purpose="cross-validate" if study.settings.check["own_folds"] else "train")


def _possible_patient_column(source: Data) -> str | None:
    """The broadest column that may hold patients, unless --group has settled that."""
    if source.group is not None:
        return None
    manifest = read_manifest(source, Problems())
    if not manifest.rows:
        return None
    used = (
        "image",
        manifest.label,
        manifest.fold,
        manifest.magnification,
        manifest.grouping.column,
    )
    unused = [column for column in manifest.rows[0] if column not in used]
    counts = possible_patients(manifest.rows, unused, manifest.label, manifest.grouping)
    return min(counts, key=counts.__getitem__, default=None)


def _lock_around_searched(study: Study, source: Data) -> Lock:
    """For a study that stored no lock: its test set is every image that it did not search."""
    everything = check(source.changed(test_fraction=None), purpose="train")
    searched = set(study.images.digests)
    others = [image.digest for image in everything.images if image.digest not in searched]
    locked = study.settings.check["locked"]
    if len(others) != locked and not everything.problems.errors:
        raise InputError(
            f"The study {study.name!r} locked {locked} images away, and the data now has "
            f"{len(others)} that it did not search. Restore the data and its options. "
            f"{start_another(study)}"
        )
    return Lock(locked=tuple(sorted(others)), searched=tuple(sorted(searched)))


def _differences(study: Study, dataset: Dataset) -> list[str]:
    now, then = dataset.fingerprint(), study.settings.fingerprint
    return [part for part in ("images", "labels", "units") if now.get(part) != then.get(part)]


def _same_folds(study: Study, dataset: Dataset) -> bool:
    folds = dataset.samples.folds
    return folds is not None and np.array_equal(folds, study.images.folds)


def _split_groups(groups: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The groups whose images lie in more than one part. Both arrays are (images,)."""
    distinct_pairs = np.unique(np.c_[groups, parts], axis=0)
    parts_of_each_group = np.bincount(distinct_pairs[:, 0])
    return np.flatnonzero(parts_of_each_group > 1)


def _refuse_split_patients(study: Study, dataset: Dataset) -> None:
    split_groups = _split_groups(dataset.groups, study.images.folds[dataset.sample_of_image])
    if not len(split_groups):
        return
    example = [dataset.names[row] for row in np.flatnonzero(dataset.groups == split_groups[0])]
    earlier_column = study.settings.check["group_column"]
    message = (
        f"The folds of the study {study.name!r} split {count_of(len(split_groups), 'group')} by "
        f"{dataset.group_column or 'copies'}, such as {listing(example, 4)}, so its scores are too "
        "high. "
    )
    if dataset.group_column != earlier_column:
        group = shlex.quote(earlier_column or "none")
        message += (
            f"If those are not patients, say so once: `pcsearch run --study {study.name} "
            f"--trials 0 --group {group}`. "
        )
    else:
        message += "If the groups were changed by mistake, restore them. "
    raise InputError(message + start_another(study))


def _changed_data(study: Study, dataset: Dataset, parts: list[str]) -> InputError:
    lines = [
        f"The data differs from that of the study {study.name!r} in its {listing(parts)}.",
        f"The study has: {study.settings.description}",
        f"Found now: {dataset}",
        *_changed_images(study, dataset),
    ]
    if study.settings.history is None:
        lines.append("An earlier pcsearch began this study, and may have read the files otherwise.")
    mend = (
        f"Restore the data and its options, or add new images with --update. {start_another(study)}"
    )
    return InputError("\n  ".join(lines) + f"\n{mend}")


def _changed_images(study: Study, dataset: Dataset) -> Iterator[str]:
    stored = study.images
    stored_rows = {name: row for row, name in enumerate(stored.names)}
    changes: dict[str, list[str]] = {"New": [], "Other pixels": [], "Another label": []}
    if dataset.unit != study.settings.unit:
        yield f"Its --unit was {study.settings.unit or 'image'}."
        return
    samples = dataset.samples
    changes["Gone"] = sorted(stored_rows.keys() - set(samples.names))
    moved = []
    for row, name in enumerate(samples.names):
        if name not in stored_rows:
            changes["New"].append(name)
            continue
        stored_row = stored_rows[name]
        if stored.digests[stored_row] != bag_digest(samples.bags[row]):
            changes["Other pixels"].append(name)
        stored_label = study.settings.classes[stored.labels[stored_row]]
        if stored_label.casefold() != samples.classes[samples.labels[row]].casefold():
            changes["Another label"].append(name)
        if samples.folds is not None and stored.folds[stored_row] != samples.folds[row]:
            moved.append(name)
    # Any of those moves many images to other folds, which would only bury the cause.
    if not any(changes.values()):
        changes["Another fold"] = moved
    yield from (f"{change}: {listing(names)}" for change, names in changes.items() if names)
