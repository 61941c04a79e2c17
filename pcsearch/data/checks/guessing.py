"""Guessing the label from one fact about each image. Every array is (images,), unless it says."""

import re
from collections.abc import Sequence

import numpy as np

from pcsearch.data.splitting.splits import fold_splits

_SHUFFLES = 1999
_MOST_UNITS = 1000
_FEW_VALUES = 12
_BINS = 4
_TELLING = 0.85  # the mean of a rule's sensitivity and specificity
_GROUPS_FOR_A_VALUE = 3


def categories_of(cells: Sequence[str], may_be_ordered: bool) -> np.ndarray:
    """Each cell's category, from 0. Many different numbers or dates are cut into quarters."""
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


def picks_out_a_class(values: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> bool:
    """Whether values that recur among one class's patients tell that class from the rest."""
    count = values.max() + 1
    for member in (labels == index for index in np.unique(labels)):
        within = np.bincount(values[member], minlength=count) / member.sum()
        outside = np.bincount(values[~member], minlength=count) / (~member).sum()
        value_and_group = np.unique(np.c_[values, groups][member], axis=0)
        recurs = np.bincount(value_and_group[:, 0], minlength=count) >= _GROUPS_FOR_A_VALUE
        if (1 + (within - outside).clip(0)[recurs].sum()) / 2 >= _TELLING:
            return True
    return False


def association(
    values: np.ndarray, labels: np.ndarray, groups: np.ndarray, least: float = 0
) -> tuple[float, float]:
    """Cramér's V, and the chance of one as large if the values were dealt out at random.

    A patient's images are no independent evidence, so a patient counts once for each value.
    The chance is worked out only if V reaches `least`.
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

    def phi_squared(deals: np.ndarray) -> np.ndarray:
        cells = (deals + len(sizes) * np.arange(len(deals))[:, None]).ravel()
        total = np.full(len(deals), -1.0)
        for of_class in shares.T:
            counts = np.bincount(cells, np.tile(of_class, len(deals))).reshape(len(deals), -1)
            total += (counts**2 / sizes).sum(axis=1) / of_class.sum()
        return total

    (observed,) = phi_squared(unit_values[None])
    strength = float(np.sqrt(max(0, observed) / dimensions))
    if strength < least:
        return strength, 1.0
    dealt = phi_squared(rng.permuted(np.tile(unit_values, (_SHUFFLES, 1)), axis=1))
    return strength, float((1 + (dealt >= observed - 1e-9).sum()) / (1 + _SHUFFLES))


def _balanced(right: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean([right[labels == index].mean() for index in np.unique(labels)]))


def _number(cell: str) -> float:
    if date := re.match(r"(\d{4})-(\d\d)-(\d\d)", cell):
        return float("".join(date.groups()))
    return float(cell.replace(",", ".")) if re.fullmatch(r"-?\d+([.,]\d+)?", cell) else np.nan
