"""Stratified splits that keep groups whole."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pcsearch.data.graphs import merged

HOLD_OUTS = 9
Split = tuple[np.ndarray, np.ndarray]

_SHUFFLES = 30
_SUBSETS_TRIED = 50


def join_groups(*memberships: Sequence[object] | np.ndarray) -> np.ndarray:
    """Ids from 0, by first appearance, such that rows which share any membership share an id."""
    groups = numbered(memberships[-1])
    for membership in memberships[:-1]:
        keys = numbered(membership)
        first_row_of_key = np.unique(keys, return_index=True)[1]
        groups = merged(groups, np.arange(len(keys)), first_row_of_key[keys])
    return groups


def spanning(groups: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The groups whose rows lie in more than one part. Both arrays are (rows,)."""
    distinct_pairs = np.unique(np.c_[groups, parts], axis=0)
    return np.flatnonzero(np.bincount(distinct_pairs[:, 0]) > 1)


def partition_key(folds: np.ndarray) -> bytes:
    """Equal for two sets of folds that differ only in how the folds are numbered."""
    return numbered(folds.tolist()).tobytes()


def assign_folds(labels: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A fold for each row, spreading every class as evenly as whole groups allow.

    scikit-learn's StratifiedGroupKFold can leave a fold without a class that has groups to spare.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    shares = _shares(labels, groups)
    random = np.random.default_rng(seed)
    order = random.permutation(len(shares))
    largest_first = order[np.argsort(-shares[order].max(axis=1), kind="stable")]
    evenest = _pack(shares, largest_first, count)
    # Largest first leaves the seed only ties to break, which is enough when all groups tie.
    same_size = np.ptp(shares[:, -1]) == 0
    one_class_each = np.count_nonzero(shares[:, :-1]) == len(shares)
    if seed == 0 or (same_size and one_class_each):
        return evenest[groups]
    return next(_nearly_as_even(shares, evenest, count, random), evenest)[groups]


def extend_folds(labels: np.ndarray, groups: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """A fold for each row that has -1. A group keeps any that it has, and must not have two."""
    groups = np.unique(groups, return_inverse=True)[1]
    shares = _shares(labels, groups)
    fold_of = np.full(len(shares), -1)
    np.maximum.at(fold_of, groups, folds)
    free = np.flatnonzero(fold_of < 0)
    largest_first = free[np.argsort(-shares[free].max(axis=1), kind="stable")]
    return _pack(shares, largest_first, int(folds.max()) + 1, fold_of)[groups]


def fold_splits(folds: np.ndarray) -> list[Split]:
    """Training rows and scored rows, for each fold."""
    return [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in np.unique(folds)]


def hold_out(labels: np.ndarray, groups: np.ndarray, fraction: float, seed: int) -> Split:
    """Kept rows and about `fraction` set aside, never taking a class's last group if avoidable."""
    parts = round(1 / fraction)
    if abs(parts * fraction - 1) > 0.02:
        nothing = np.zeros(len(labels), bool)
        aside = fill_hold_out(labels, groups, fraction, aside=nothing, kept=nothing, seed=seed)
        return np.flatnonzero(~aside), np.flatnonzero(aside)
    splits = fold_splits(assign_folds(labels, groups, min(parts, len(np.unique(groups))), seed))
    order = np.random.default_rng(seed).permutation(len(splits))
    return max((splits[i] for i in order), key=lambda split: len(np.unique(labels[split[0]])))


def fill_hold_out(
    labels: np.ndarray,
    groups: np.ndarray,
    fraction: float,
    *,
    aside: np.ndarray,
    kept: np.ndarray,
    seed: int,
) -> np.ndarray:
    """`aside`, with free groups added until it holds about `fraction` of each class.

    `aside`, `kept` and the result are masks (rows,). A group is free if it has a row in neither.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    shares = _shares(labels, groups)
    # Here the size is what the user asked for, so it weighs more than any one class.
    shares[:, -1] *= 10
    wanted = fraction * shares.sum(axis=0)
    pinned = np.isin(np.arange(len(shares)), groups[aside])
    free = np.setdiff1d(groups, groups[aside | kept])

    def badness(chosen: np.ndarray) -> tuple[int, float]:
        classes_lost = np.count_nonzero(shares[~chosen].sum(axis=0) == 0)
        return int(classes_lost), round(((shares[chosen].sum(axis=0) - wanted) ** 2).sum(), 12)

    random = np.random.default_rng(seed)
    # With many groups the first try is already close.
    tries = _SUBSETS_TRIED if len(free) < 200 else 1
    subsets = [_approach(shares, wanted, pinned, random.permutation(free)) for _ in range(tries)]
    return min(subsets, key=badness)[groups]


def repeated_hold_outs(labels: np.ndarray, groups: np.ndarray, seed: int) -> list[Split]:
    """Silva et al.'s nine test sets of 20%. A recipe's own validation split comes from the rest."""
    return [hold_out(labels, groups, 0.2, seed * HOLD_OUTS + turn) for turn in range(HOLD_OUTS)]


def numbered(keys: Iterable[object]) -> np.ndarray:
    """Each key's number, from 0, by first appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def _shares(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(groups, classes + 1): each group's share of each class, and lightly of all the images."""
    tally = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(tally, (groups, labels), 1)
    return np.c_[tally / tally.sum(axis=0).clip(1), 0.3 * tally.sum(axis=1) / len(labels)]


def _pack(
    shares: np.ndarray, order: np.ndarray, count: int, settled: np.ndarray | None = None
) -> np.ndarray:
    """A fold for each group (groups,): each in turn goes where its classes are scarcest."""
    load = np.zeros((count, shares.shape[1]))
    fold_of = np.full(len(shares), -1) if settled is None else settled.copy()
    np.add.at(load, fold_of[fold_of >= 0], shares[fold_of >= 0])
    for _ in range(3):
        for group in order:
            if fold_of[group] >= 0:
                load[fold_of[group]] -= shares[group]
            # Rounded, so that ties fall the same way on every machine.
            fold_of[group] = (load @ shares[group]).round(12).argmin()
            load[fold_of[group]] += shares[group]
    return fold_of


def _nearly_as_even(
    shares: np.ndarray, evenest: np.ndarray, count: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Other packings, in which each class reaches as many folds and is spread nearly as well."""

    def spread(fold_of: np.ndarray) -> tuple[np.ndarray, float]:
        load = np.zeros((count, shares.shape[1]))
        np.add.at(load, fold_of, shares)
        unevenness = load.var(axis=0).sum() / (load.mean(axis=0) ** 2).sum()
        return np.count_nonzero(load, axis=0), unevenness

    best_reach, best_unevenness = spread(evenest)
    # A few groups pack the same way in any order, unless their sizes are blurred too.
    blur = min(1, count / len(shares))
    for _ in range(_SHUFFLES):
        blurred = shares * random.lognormal(sigma=blur, size=shares.shape)
        fold_of = _pack(blurred, random.permutation(len(shares)), count)
        reach, unevenness = spread(fold_of)
        even = (reach >= best_reach).all() and unevenness <= 1.5 * best_unevenness + 0.02
        if even and partition_key(fold_of) != partition_key(evenest):
            yield fold_of


def _approach(
    shares: np.ndarray, wanted: np.ndarray, pinned: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """A mask (groups,): each free group in turn joins or leaves, if that comes nearer `wanted`."""
    chosen = pinned.copy()
    gap = wanted - shares[chosen].sum(axis=0)
    for _ in range(3):
        for group in free:
            if chosen[group]:
                gap += shares[group]
                chosen[group] = False
            nearer = round((2 * gap - shares[group]) @ shares[group], 12) > 0
            if nearer or not chosen.any():
                gap -= shares[group]
                chosen[group] = True
    return chosen
