"""One cohort of a study's images and some more, each of which was read in its own way."""

import logging
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from pcsearch.data.cohort import NO_FOLD, Cohort, Columns, leading_role
from pcsearch.data.ids import kept_apart, kept_together, loose_key
from pcsearch.data.importing.draft import stacked
from pcsearch.data.importing.folders import read_places
from pcsearch.data.sample_table import relative_names
from pcsearch.data.source import Data
from pcsearch.data.splitting.splits import join_groups
from pcsearch.data.text import commonest_spellings
from pcsearch.errors import InputError, count_of, listing

logger = logging.getLogger("pcsearch")


def combine(old: Cohort, new: Cohort, data: Data) -> Cohort:
    """The old images keep their folds and groups. One that is in both takes its new label.

    Only new images come marked as `locked`. `data` are the options that read them.
    """
    roles = dict(old.roles)
    if "site" in new.roles:
        roles.setdefault("site", new.roles["site"])
    columns = stacked([old.columns, _under_old_headings(old, new, data)])
    keys = _identities(old) + _identities(new)
    old_row = {key: row for row, key in enumerate(keys[: len(old)])}
    is_added = np.array([key not in old_row for key in keys])
    for row in range(len(old), len(keys)):
        if keys[row] in old_row:
            columns[roles["label"]][old_row[keys[row]]] = columns[roles["label"]][row]
    columns[roles["label"]] = commonest_spellings(columns[roles["label"]])

    # The old images' groups are settled, so only a new image joins others.
    groups = np.r_[old.groups, old.groups.max() + 1 + new.groups]
    is_settled = (np.arange(len(keys)) < len(old)) | np.isin(groups, groups[is_added])
    memberships: list[Any] = [keys, np.where(is_settled, groups, -1 - np.arange(len(keys)))]
    if column := old.id_column:
        _settle_shared_ids(columns[column], is_added, len(old), data)
        ids = kept_together(columns[column])
        added = {ids[row] for row in np.flatnonzero(is_added)} - {""}
        memberships.append([key if key in added else row for row, key in enumerate(ids)])
        if data.same_patients != "yes":
            columns[column] = kept_apart(columns[column], _sites(old) + _sites(new))
        if old.unit not in (None, column):
            columns[old.unit] = kept_apart(columns[old.unit], columns[column])
    both = replace(
        old,
        columns=columns,
        roles=roles,
        own=list(dict.fromkeys([*old.own, *(name for name in new.own if name in columns)])),
        groups=join_groups(*memberships),
        locked=np.r_[np.zeros(len(old), bool), new.locked],
        folds=np.r_[old.folds, np.full(len(new), NO_FOLD)],
        digests=old.digests + new.digests,
        images=[*old.images, *new.images],
    )
    return both.subset(is_added | (np.arange(len(keys)) < len(old)))


def relinked(cohort: Cohort, found: Cohort) -> Cohort:
    """The cohort with the new path of each image that is gone, and whose pixels were `found`."""
    path_of = dict(zip(found.digests, relative_names(found, cohort.root), strict=True))
    names = [
        name if cohort.file(row).exists() else path_of.get(cohort.digests[row], name)
        for row, name in enumerate(cohort.names)
    ]
    return replace(cohort, columns=cohort.columns | {"image": names})


def _identities(cohort: Cohort) -> list[Hashable]:
    """An image is known by its pixels. Glass is the same on every slide, so also by its id."""
    ids = cohort.columns[cohort.id_column] if cohort.id_column else cohort.digests
    return [(one.digest, one.blank and name) for one, name in zip(cohort.images, ids, strict=True)]


def _sites(cohort: Cohort) -> list[str]:
    """Each image's site. Without a column of them, the data's own folder may be named as one."""
    (place,) = read_places([f"{cohort.root.resolve().name}/image"])
    return [site or place.folders.get("site", "") for site in cohort.cells("site")]


def _under_old_headings(old: Cohort, new: Cohort, data: Data) -> Columns:
    old_role, new_role = leading_role(old.roles), leading_role(new.roles)
    counterpart = new.roles.get(old_role) if old_role else None
    if "slide" not in (old_role, new_role):
        counterpart = new.id_column
    if bool(old_role) != bool(counterpart or (new_role and not old_role)):
        raise InputError(
            f"Only one of the study and {data.path} says which images share a "
            f"{old_role or new_role}, so a patient could be on both sides of the test. Add the "
            "ids, or name them with --group."
        )
    twins = {old.roles[role]: column for role, column in new.roles.items() if role in old.roles}
    for heading, column in ((old.id_column, counterpart), (old.unit, new.unit)):
        if heading and column:
            twins[heading] = column
    others = {name: cells for name, cells in new.columns.items() if name not in twins.values()}
    renamed = {heading: new.columns[column] for heading, column in twins.items()}
    return others | renamed | {"image": relative_names(new, old.root)}


def _settle_shared_ids(ids: list[str], is_added: np.ndarray, old_count: int, data: Data) -> None:
    """An id that was there before may be the same person, unless the user says otherwise."""
    earlier = set(kept_together(ids[:old_count])) - {""}
    shared = [row for row in np.flatnonzero(is_added) if loose_key(ids[row]) in earlier]
    if data.same_patients == "no":
        for row in shared:
            while loose_key(ids[row]) in earlier:
                ids[row] = f"new {ids[row]}"
    elif names := sorted({ids[row] for row in shared}):
        logger.info(
            f"{count_of(len(names), 'earlier patient')} ({listing(names, 5)}) may have new images, "
            "which stay with the old ones and are not tested. If only the ids agree, pass "
            "--same-patients no."
        )
