"""Guessing the label from one fact about each image. Every array is (images,), unless it says."""

import re
from collections.abc import Sequence

import numpy as np

from pcsearch.data.splitting.splits import fold_splits

_SHUFFLES = 1999
_MOST_UNITS = 1000
_FEW_VALUES = 12
_BINS = 4


def categories_of(cells: Sequence[str], may_be_ordered: bool) -> np.ndarray:
    """Numbered from 0. Many different numbers or dates are cut into quarters."""
    distinct, categories = np.unique(cells, return_inverse=True)
    numbers = np.array([_number(cell) for cell in distinct])[categories]
    known = np.isfinite(numbers)
    if not may_be_ordered or len(distinct) <= _FEW_VALUES or known.mean() < 0.5:
        return categories
    edges = np.quantile(numbers[known], np.arange(1, _BINS) / _BINS)
    return np.where(known, np.searchsorted(edges, numbers), _BINS)


def by_lookup(values: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> float:
    """The balanced accuracy of the class in which the other folds found each value commonest."""
    classes = labels.max() + 1
    right = np.zeros(len(labels))
    for training, scored in fold_splits(folds):
        counts = np.zeros((values.max() + 1, classes))
        np.add.at(counts, (values[training], labels[training]), 1)
        rates = (counts / counts.sum(axis=0).clip(1))[values[scored]]
        # Equal classes share the answer, so that a value which was never seen scores chance.
        best = rates == rates.max(axis=1, keepdims=True)
        right[scored] = best[np.arange(len(scored)), labels[scored]] / best.sum(axis=1)
    return _balanced(right, labels)


def by_colour(colours: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> float:
    """The balanced accuracy of a linear discriminant on `colours`, which is images × statistics."""
    right = np.zeros(len(labels))
    for training, scored in fold_splits(folds):
        classes, own = np.unique(labels[training], return_inverse=True)
        means = np.stack([colours[training][own == at].mean(axis=0) for at in range(len(classes))])
        within = colours[training] - means[own]
        precision = np.linalg.inv(within.T @ within / len(within) + np.eye(colours.shape[1]))
        gaps = colours[scored, None] - means  # images × classes × statistics
        right[scored] = classes[(gaps @ precision * gaps).sum(-1).argmin(1)] == labels[scored]
    return _balanced(right, labels)


def association(values: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """Cramér's V, and the chance of one as large if the values were dealt out at random.

    A patient's images are no independent evidence, so a patient counts once for each value.
    """
    rng = np.random.default_rng(0)
    units, unit_of = np.unique(np.c_[groups, values], axis=0, return_inverse=True)
    shares = np.zeros((len(units), labels.max() + 1))
    np.add.at(shares, (unit_of.ravel(), labels), 1)
    kept = rng.permutation(len(units))[:_MOST_UNITS]
    shares = (shares / shares.sum(axis=1, keepdims=True))[kept]
    shares = shares[:, shares.any(axis=0)]
    unit_values = np.unique(units[kept, 1], return_inverse=True)[1]
    sizes = np.bincount(unit_values)
    dimensions = min(len(sizes), shares.shape[1]) - 1
    if not dimensions or sizes.max() == 1:
        return 0.0, 1.0
    deals = np.tile(unit_values, (1 + _SHUFFLES, 1))
    deals[1:] = rng.permuted(deals[1:], axis=1)
    cells = (deals + len(sizes) * np.arange(len(deals))[:, None]).ravel()
    phi_squared = np.full(len(deals), -1.0)
    for of_class in shares.T:
        counts = np.bincount(cells, np.tile(of_class, len(deals))).reshape(len(deals), -1)
        phi_squared += (counts**2 / sizes).sum(axis=1) / of_class.sum()
    luck = (phi_squared >= phi_squared[0] - 1e-9).mean()
    return float(np.sqrt(max(0, phi_squared[0]) / dimensions)), float(luck)


def _balanced(right: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean([right[labels == index].mean() for index in np.unique(labels)]))


def _number(cell: str) -> float:
    if date := re.match(r"(\d{4})-(\d\d)-(\d\d)", cell):
        return float("".join(date.groups()))
    return float(cell.replace(",", ".")) if re.fullmatch(r"-?\d+([.,]\d+)?", cell) else np.nan
