"""Which images are set aside as a test set."""

from dataclasses import dataclass

import numpy as np

from pcsearch.data.source import Data, Lock
from pcsearch.data.splitting.splits import fill_hold_out, hold_out
from pcsearch.errors import InputError, listing


@dataclass(frozen=True)
class Pool:
    """Every usable image, before a test set is taken. Each array is (images,).

    `ids` are the keys of the user's groups, or empty, and `groups` joins those with `copies`.
    `marked` says which images the user's own folders or table call a test set.
    """

    names: np.ndarray
    digests: np.ndarray
    labels: np.ndarray
    ids: np.ndarray
    copies: np.ndarray
    groups: np.ndarray
    marked: np.ndarray


@dataclass(frozen=True)
class Sides:
    """Masks (images,). An image in neither is marked as a test image, but is not a new one."""

    searched: np.ndarray
    locked: np.ndarray
    lock: Lock | None


def choose_sides(pool: Pool, data: Data) -> Sides:
    """No seed moves an image across, and neither does new data once a lock is given."""
    earlier = data.lock or Lock()
    ids_count = data.same_patients != "no"
    groups = pool.groups
    if pool.marked.any() and not ids_count:
        groups = pool.copies

    def with_relatives(rows: np.ndarray) -> np.ndarray:
        return np.isin(groups, groups[rows])

    was_locked = np.isin(pool.digests, earlier.locked)
    was_searched = np.isin(pool.digests, earlier.searched)
    if (pool.marked & was_searched).any():
        raise InputError(
            "These images are marked as a test set, but the earlier study searched them: "
            f"{listing(pool.names[pool.marked & was_searched])}. Start a study without "
            "--start-from, or take them out of the test split."
        )
    if ids_count:
        was_locked |= np.isin(pool.ids, earlier.locked_groups)
        was_searched |= np.isin(pool.ids, earlier.searched_groups)
    locked = with_relatives(was_locked)
    barred = with_relatives(was_searched)
    if (locked & barred).any():
        raise InputError(
            "These images share a patient, or are copies, across the locked test set and the "
            f"searched images: {listing(pool.names[locked & barred])}. Restore their groups, or "
            "start a new study without --start-from."
        )
    if pool.marked.any():
        searched = ~pool.marked & ~locked
        locked |= pool.marked & ~barred & ~with_relatives(searched)
    else:
        if data.test_fraction:
            locked = _drawn(pool, data.test_fraction, locked, barred)
        searched = ~locked
    if not locked.any():
        return Sides(searched, locked, None)
    lock = Lock(
        locked=_joined(earlier.locked, pool.digests[locked]),
        searched=_joined(earlier.searched, pool.digests[searched]),
        locked_groups=_joined(earlier.locked_groups, pool.ids[locked]),
        searched_groups=_joined(earlier.searched_groups, pool.ids[searched]),
    )
    return Sides(searched, locked, lock)


def _drawn(pool: Pool, fraction: float, locked: np.ndarray, barred: np.ndarray) -> np.ndarray:
    if barred.all():
        raise InputError(
            "--test-fraction: the earlier study searched all of these images or their patients, "
            "so none can be locked. Add new patients, or drop --test-fraction or --start-from."
        )
    if locked.any() or barred.any():
        return fill_hold_out(pool.labels, pool.groups, fraction, aside=locked, kept=barred, seed=0)
    aside = hold_out(pool.labels, pool.groups, fraction, seed=0)[1]
    return np.isin(np.arange(len(locked)), aside)


def _joined(earlier: tuple[str, ...], now: np.ndarray) -> tuple[str, ...]:
    return tuple(sorted({*earlier, *now.tolist()} - {""}))
