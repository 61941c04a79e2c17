"""Stratified splits that keep groups whole."""

from collections.abc import Sequence

import numpy as np

HOLD_OUTS = 9
Split = tuple[np.ndarray, np.ndarray]


def join_groups(*memberships: Sequence[object] | np.ndarray) -> np.ndarray:
    """Ids from 0 such that rows which share any one membership share an id."""
    parent = list(range(len(memberships[0])))

    def root(row: int) -> int:
        while parent[row] != row:
            parent[row] = parent[parent[row]]
            row = parent[row]
        return row

    for membership in memberships:
        first: dict[object, int] = {}
        for row, key in enumerate(membership):
            low, high = sorted((root(row), root(first.setdefault(key, row))))
            parent[high] = low
    return np.unique([root(row) for row in range(len(parent))], return_inverse=True)[1]


def assign_folds(labels: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A fold for each row, spreading every class as evenly as whole groups allow.

    scikit-learn's StratifiedGroupKFold can leave a fold without a class that has groups to spare.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    tally = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(tally, (groups, labels), 1)
    # Each class's share counts alike; a light last column evens out the folds' sizes.
    shares = np.c_[tally / tally.sum(0).clip(1), 0.3 * tally.sum(1) / len(labels)]
    order = np.random.default_rng(seed).permutation(len(shares))
    order = order[np.argsort(-shares[order].max(1), kind="stable")]
    load = np.zeros((count, shares.shape[1]))
    fold_of = np.full(len(shares), -1)
    for _ in range(3):
        for group in order:
            if fold_of[group] >= 0:
                load[fold_of[group]] -= shares[group]
            # Rounded, so that ties fall the same way on every machine.
            fold_of[group] = (load @ shares[group]).round(12).argmin()
            load[fold_of[group]] += shares[group]
    return fold_of[groups]


def fold_splits(folds: np.ndarray) -> list[Split]:
    """Training rows and scored rows, for each fold."""
    return [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in np.unique(folds)]


def hold_out(labels: np.ndarray, groups: np.ndarray, fraction: float, seed: int) -> Split:
    """Kept rows and about `fraction` set aside, never taking a class's last group if avoidable."""
    parts = min(round(1 / fraction), len(np.unique(groups)))
    splits = fold_splits(assign_folds(labels, groups, parts, seed))
    order = np.random.default_rng(seed).permutation(len(splits))
    return max((splits[i] for i in order), key=lambda split: len(np.unique(labels[split[0]])))


def repeated_hold_outs(labels: np.ndarray, groups: np.ndarray, seed: int) -> list[Split]:
    """Silva et al.'s nine test sets of 20%. A recipe's own validation split comes from the rest."""
    return [hold_out(labels, groups, 0.2, seed * HOLD_OUTS + turn) for turn in range(HOLD_OUTS)]
