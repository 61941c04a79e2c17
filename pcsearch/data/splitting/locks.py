"""Which images are set aside as a test set."""

from dataclasses import replace
from itertools import compress

import numpy as np

from pcsearch.data.cohort import Cohort
from pcsearch.data.problems import Problems
from pcsearch.data.roster import Lock, Roster
from pcsearch.data.source import Data
from pcsearch.data.splitting.splits import fill_hold_out, hold_out
from pcsearch.errors import InputError, listing


def with_test_set(cohort: Cohort, data: Data, earlier: Lock, problems: Problems) -> Cohort:
    """The cohort with its test set locked. It comes with the user's own one marked as such.

    No seed moves an image across, and no new image moves a patient whom `earlier` has met.
    """
    marked, names = cohort.locked, np.array(cohort.names)
    if marked.any() and data.test_fraction:
        raise InputError(f"{data.path} has a test split of its own. Drop --test-fraction.")
    if (clashing := marked & earlier.searched.has_images(cohort)).any():
        raise InputError(
            "These images are marked as a test set, but the earlier study searched them: "
            f"{listing(names[clashing])}. Start a study without --start-from, or take them out of "
            "the test split."
        )
    locked, barred = (
        met_by(side, earlier, cohort, data) for side in (earlier.locked, earlier.searched)
    )
    if (locked & barred).any():
        raise InputError(
            "These images share a patient, or are copies, across the locked test set and the "
            f"searched images: {listing(names[locked & barred])}. Restore their ids, or pass "
            "--same-patients no if only the ids agree."
        )
    if data.test_fraction:
        locked = _drawn(cohort, data.test_fraction, locked, barred)
    is_new = ~barred & ~with_relatives(cohort, ~marked & ~locked)
    locked |= marked & is_new
    shared = marked & ~locked
    reason = "of the test split whose patient or copy is also outside it"
    problems.leave_out("image", reason, list(compress(cohort.names, shared)), warn=True)
    if shared.any() and not locked.any():
        problems.error(
            "No test image is left, since each shares a patient or a copy with the other images. "
            "Split by patient, or pass --same-patients no if only the ids agree. To go on without "
            "a test set, choose the other images with --where, as in --where 'split!=test'."
        )
    return replace(cohort, locked=locked).subset(~shared)


def met_by(side: Roster, lock: Lock, cohort: Cohort, data: Data) -> np.ndarray:
    """The images on one side of a lock, with all that may be of the same patients."""
    rows = side.has_images(cohort)
    if side.ids and data.same_patients != "no":
        is_new = ~lock.searched.has_images(cohort) & ~lock.locked.has_images(cohort)
        rows |= is_new & np.array(list(map(bool, side.shared_ids(cohort))))
    return with_relatives(cohort, rows)


def with_relatives(cohort: Cohort, rows: np.ndarray) -> np.ndarray:
    return np.isin(cohort.groups, cohort.groups[rows])


def _drawn(cohort: Cohort, fraction: float, locked: np.ndarray, barred: np.ndarray) -> np.ndarray:
    if barred.all():
        raise InputError(
            "--test-fraction: the earlier study searched all of these images or their patients, "
            "so none can be locked. Add new patients, or drop --test-fraction or --start-from."
        )
    labels, groups = cohort.labels, cohort.groups
    if locked.any() or barred.any():
        return fill_hold_out(labels, groups, fraction, aside=locked, kept=barred, seed=0)
    return np.isin(np.arange(len(cohort)), hold_out(labels, groups, fraction, seed=0)[1])
