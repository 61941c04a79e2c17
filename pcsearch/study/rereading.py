"""Reading a study's data again when it resumes. The files may have moved, or gained columns."""

import logging
import shlex
from collections import defaultdict
from dataclasses import replace

import numpy as np

from pcsearch.data.checks import usable_images
from pcsearch.data.checks.files import with_images
from pcsearch.data.checks.shortcuts import find_shortcuts
from pcsearch.data.cohort import NO_FOLD, Cohort, Roles
from pcsearch.data.combining import relinked
from pcsearch.data.ids import kept_together
from pcsearch.data.importing import read_cohort
from pcsearch.data.problems import Problems
from pcsearch.data.source import Data
from pcsearch.data.splitting.locks import with_relatives
from pcsearch.data.splitting.splits import numbered, spanning
from pcsearch.data.text import folded, is_one_to_one
from pcsearch.errors import InputError, count_of, listing
from pcsearch.study.cohorts import opened, stored_cohort
from pcsearch.study.earlier_cohort import earlier_cohort
from pcsearch.study.resuming import conflict, start_another
from pcsearch.study.settings import Settings, checksums
from pcsearch.study.storage import Study

logger = logging.getLogger("pcsearch")


def reread(study: Study, given: Data) -> tuple[Cohort, Cohort, Settings]:
    """The stored cohort as its paths and other columns are now, its searched part, and settings.

    Other images, labels or folds are refused. `given` are the options of this run.
    """
    settings, data = study.settings, study.source().changed(**given.given())
    whole = stored_cohort(study) if settings.stores_cohort else earlier_cohort(study, data)
    whole = replace(whole, positive=settings.positive)
    if settings.first_read:
        # An update has images from several places, so --data can only say where some are now.
        if "path" in given.given():
            found = with_images(read_cohort(given, "predict", Problems()), Problems())
            whole = relinked(whole, found)
            if not set(found.digests) <= set(whole.digests):
                logger.warning(f"The study lacks some images of {given.path}. --update adds them.")
        data = study.source()
    elif data.path.exists() or given.given():
        problems = Problems()
        found = usable_images(read_cohort(data, "cross-validate", problems), data, problems)
        logger.info(problems.account.text(used=len(found)))
        problems.report()
        whole, is_split = _refreshed(study, whole, found, data, problems)
        settings = settings.changed(tables=checksums(problems.account.sources))
        if is_split and settings.census.has_patients:
            settings = settings.changed(census=settings.census.changed(id_role="group"))
    cohort = opened(study, whole.searched())
    logger.info(f"{cohort}.")
    census = settings.census.changed(
        shortcuts=find_shortcuts(cohort), sample_ids=cohort.of_samples(cohort.id_column)
    )
    return (
        whole,
        cohort,
        settings.changed(
            data=data.absolute(),
            first_read=settings.first_read and study.source(settings.first_read),
            census=census,
            lock=settings.lock if settings.stores_cohort else settings.lock.with_sides_of(whole),
            folder=study.folder.resolve(),
            stores_cohort=True,
        ),
    )


def _refreshed(
    study: Study, whole: Cohort, found: Cohort, data: Data, problems: Problems
) -> tuple[Cohort, bool]:
    """The stored rows with what was `found` of them, and whether the folds split a patient."""
    rows = _rows_in(found, whole)
    _refuse_changes(study, whole, found, rows)
    # A test image that is gone stays listed, so that `unlock` misses it.
    columns = {
        heading: [cells[row] if row >= 0 else "" for row in rows]
        for heading, cells in found.columns.items()
    }
    columns["image"] = [
        name or old for name, old in zip(columns["image"], whole.names, strict=True)
    ]
    now = found.subset(rows[~whole.locked])
    is_split = _check_patients(study, whole.searched(), now, data, problems)
    roles: Roles = {role: column for role, column in whole.roles.items() if role != "site"}
    columns |= {
        column: whole.columns[column] for column in filter(None, [*roles.values(), whole.unit])
    }
    if site := found.roles.get("site"):
        roles["site"] = site
    return replace(
        whole, root=found.root, columns=columns, roles=roles, own=found.own, images=()
    ), is_split


def _rows_in(found: Cohort, whole: Cohort) -> np.ndarray:
    """For each stored image, the row that has its pixels now, or -1."""
    rows_of = defaultdict(list)
    for row, digest in reversed(list(enumerate(found.digests))):
        rows_of[digest].append(row)
    return np.array([rows_of[digest].pop() if rows_of[digest] else -1 for digest in whole.digests])


def _refuse_changes(study: Study, whole: Cohort, found: Cohort, rows: np.ndarray) -> None:
    names, searched = np.array(whole.names), ~whole.locked
    is_there = searched & (rows >= 0)
    then, now = whole.subset(is_there), found.subset(rows[is_there])
    is_tested = found.locked | with_relatives(found, study.settings.lock.locked.has_images(found))
    unknown = set(np.array(found.names)[~is_tested & ~np.isin(np.arange(len(found)), rows)])
    missing = set(names[searched & (rows < 0)])
    pairs = zip(then.names, then.cells("label"), now.cells("label"), strict=True)
    changes = {
        "New": sorted(unknown - missing),
        "Gone": sorted(missing - unknown),
        "Other pixels": sorted(missing & unknown),
        "Another label": [name for name, old, new in pairs if folded(old) != folded(new)],
    }
    lines = [f"{change}: {listing(which)}" for change, which in changes.items() if which]
    units = [kept_together(one.columns[one.unit]) if one.unit else one.names for one in (then, now)]
    if bool(then.unit) != bool(now.unit) or (then.unit and not is_one_to_one(*units)):
        lines.append(f"Its --unit was {then.unit or 'image'}, with the images that each had then.")
    given = now.folds != NO_FOLD
    if study.settings.census.own_folds and not is_one_to_one(
        then.folds[given].tolist(), now.folds[given].tolist()
    ):
        lines.append("Its folds were others.")
    if lines:
        opening = [
            f"The data differs from that of the study {study.name!r}.",
            f"The study has: {study.settings.description}",
        ]
        mend = "Restore the data and its options, or add new images with --update."
        raise InputError("\n  ".join(opening + lines) + f"\n{mend} {start_another(study)}")


def _check_patients(
    study: Study, then: Cohort, now: Cohort, data: Data, problems: Problems
) -> bool:
    """Stop if ids that the study did not have show that its folds split a patient."""
    earlier_column, is_regrouped = then.group_column, data.group != study.settings.data.group
    if (
        is_regrouped
        and earlier_column not in (None, now.group_column)
        and len(spanning(then.groups, now.groups))
    ):
        raise conflict(study, "group", earlier_column)
    suspects = {now.group_column or "ids": now.groups}
    suspects |= {
        column: numbered(kept_together(now.columns[column])) for column in problems.questions
    }
    for column, groups in suspects.items():
        if not len(split := spanning(groups, then.folds)):
            continue
        example = [now.names[row] for row in np.flatnonzero(groups == split[0])]
        message = (
            f"The folds of the study {study.name!r} split {count_of(len(split), 'group')} by "
            f"{column}, such as {listing(example, 4)}, so its scores are too high."
        )
        were_known = kept_together(then.columns.get(column, [])) == kept_together(
            now.columns.get(column, [])
        )
        if were_known and not is_regrouped:
            logger.warning(f"{message} It goes on with those folds. {start_another(study)}")
            return True
        mend = "If the groups were changed by mistake, restore them."
        if column != earlier_column:
            group = shlex.quote(earlier_column or "none")
            mend = (
                f"If those are not patients, say so once: `pcsearch run --study {study.name} "
                f"--trials 0 --group {group}`."
            )
        raise InputError(f"{message} {mend} {start_another(study)}")
    return False
