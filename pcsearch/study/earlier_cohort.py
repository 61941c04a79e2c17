"""The cohort of a study of format 1 or 2, from its stored samples and a new reading of its data."""

import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcsearch.data.checks import usable_images
from pcsearch.data.cohort import NO_FOLD, Cohort, Columns, Roles
from pcsearch.data.ids import kept_together
from pcsearch.data.importing import read_cohort
from pcsearch.data.problems import Problems
from pcsearch.data.samples import bag_digest
from pcsearch.data.source import Data
from pcsearch.data.splitting.locks import with_relatives
from pcsearch.errors import InputError, listing
from pcsearch.study.storage import Study

logger = logging.getLogger("pcsearch")


def earlier_cohort(study: Study, data: Data) -> Cohort:
    """Its samples, labels and folds are the stored ones, however the data reads now."""
    census, stored = study.settings.census, study.samples
    try:
        found = usable_images(
            read_cohort(data, "train", Problems(), inherited=True), data, Problems()
        )
        rows, samples = _rows_of_samples(study, found)
    except InputError as error:
        if census.unit:
            raise
        logger.warning(f"The study's other columns, and any test set, are left out. {error}")
        return _from_samples_alone(study, data)
    is_other = ~np.isin(np.arange(len(found)), rows)
    # Format 1 recorded no test set. It was whatever the study did not search.
    if (locked := study.settings.lock.locked).digests:
        is_other &= with_relatives(found, locked.has_images(found))
    tested = np.flatnonzero(is_other).tolist() if census.locked else []
    whole = found.subset([*rows, *tested])
    columns = dict(whole.columns)
    label, unit = whole.roles["label"], whole.unit
    columns[label] = [stored.classes[stored.labels[at]] for at in samples] + columns[label][
        len(rows) :
    ]
    if unit:
        columns[unit] = [stored.names[at] for at in samples] + columns[unit][len(rows) :]
    roles: Roles = {role: whole.roles[role] for role in whole.roles.keys() & {"label", "site"}}
    if census.id_role and census.id_column in columns:
        roles[census.id_role] = census.id_column
    return replace(
        whole,
        columns=columns,
        roles=roles,
        groups=np.r_[stored.groups[samples], len(rows) + whole.groups[len(rows) :]],
        locked=np.arange(len(whole)) >= len(rows),
        folds=np.r_[stored.folds[samples], np.full(len(tested), NO_FOLD)],
        merges=(study.settings.first_read or data).merge,
    )


def _rows_of_samples(study: Study, found: Cohort) -> tuple[list[int], list[int]]:
    """The rows that the study searched, in its order, and the sample of each."""
    ways: list[list[object]] = [list(range(len(found)))]
    if found.unit:  # ids that are alike were once one sample
        ways = [list(found.columns[found.unit]), list(kept_together(found.columns[found.unit]))]
    bags = defaultdict(list)
    for keys in ways:
        members = defaultdict(list)
        for row, key in enumerate(keys):
            members[key].append(row)
        for rows in members.values():
            bags[bag_digest(tuple(found.images[row] for row in rows))].append(rows)
    pairs = list(zip(study.samples.names, study.sample_digests, strict=True))
    if gone := [name for name, digest in pairs if not bags[digest]]:
        raise InputError(
            f"The data differs from that of the study {study.name!r}. These are gone or changed: "
            f"{listing(gone)}. Restore them, or say where they are with `pcsearch run --data`."
        )
    chosen = [
        bags[digest].pop(0) if len(bags[digest]) > 1 else bags[digest][0] for _, digest in pairs
    ]
    return [row for rows in chosen for row in rows], [
        at for at, rows in enumerate(chosen) for _ in rows
    ]


def _from_samples_alone(study: Study, data: Data) -> Cohort:
    settings, census, stored = study.settings, study.settings.census, study.samples
    root = data.path if data.path.is_dir() else data.path.parent
    label = census.label_column or "label"
    columns: Columns = {
        "image": [
            str(study.located(Path(n))) if Path(n).is_absolute() else n for n in stored.names
        ],
        label: [stored.classes[index] for index in stored.labels],
    }
    roles: Roles = {"label": label}
    if census.id_role and census.id_column and census.sample_ids:
        columns[census.id_column], roles[census.id_role] = census.sample_ids, census.id_column
    return Cohort(
        root=root,
        columns=columns,
        roles=roles,
        own=[],
        groups=stored.groups,
        locked=np.zeros(len(stored.names), bool),
        folds=stored.folds,
        digests=study.sample_digests,
        merges=(settings.first_read or data).merge,
    )
