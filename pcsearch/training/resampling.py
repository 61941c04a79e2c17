"""Scores of pooled predictions on many resamples of whole groups at once."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

Interval = tuple[float, float]
ENOUGH_GROUPS = 10
_Z = 1.959964
_MOST_DRAWS, _FEWEST_DRAWS = 1000, 100
_CELLS = 1_000_000


@dataclass(frozen=True)
class Tally:
    """For each class, on the last axis: images rightly given it, given it, and truly of it."""

    right: np.ndarray
    given: np.ndarray
    true: np.ndarray

    def f1(self, positive: int | None) -> np.ndarray:
        """As training.metrics.f1_score defines it."""
        each = 2 * self.right / np.maximum(self.given + self.true, 1e-9)
        macro = self._mean_over_classes(each)
        if positive is None:
            return macro
        return np.where(self.true[..., positive] > 0, each[..., positive], macro)

    def balanced_accuracy(self) -> np.ndarray:
        return self._mean_over_classes(self.right / np.maximum(self.true, 1e-9))

    def mcc(self) -> np.ndarray:
        total = self.true.sum(-1)
        agreement = self.right.sum(-1) * total - (self.given * self.true).sum(-1)
        spread = (total**2 - (self.given**2).sum(-1)) * (total**2 - (self.true**2).sum(-1))
        return agreement / np.sqrt(np.maximum(spread, 1e-9))

    def _mean_over_classes(self, each: np.ndarray) -> np.ndarray:
        return each.sum(-1) / (self.true > 0).sum(-1)


class Resampler:
    """A resample is a row of weights: how often each image's group was drawn."""

    def __init__(
        self, labels: np.ndarray, groups: np.ndarray, classes: int, positive: int | None
    ) -> None:
        self.labels, self.classes, self.positive = labels, classes, positive
        self.groups = np.unique(groups, return_inverse=True)[1]
        self.group_count = int(self.groups.max()) + 1
        self.reliable = self.group_count >= ENOUGH_GROUPS
        self._truth = np.eye(classes, dtype=np.float32)[labels]

    def draw(self, seed: int) -> np.ndarray:
        """Fewer where there are many images, whose scores vary little."""
        count = int(np.clip(_CELLS // len(self.labels), _FEWEST_DRAWS, _MOST_DRAWS))
        chances = np.full(self.group_count, 1 / self.group_count)
        drawn = np.random.default_rng(seed).multinomial(self.group_count, chances, count)
        return drawn[:, self.groups].astype(np.float32)

    def tally_all(self, weights: np.ndarray, answers: np.ndarray) -> Tally:
        """Every system (systems × images) on every resample: resamples × systems × classes."""
        given = answers.T[..., None] == np.arange(self.classes)
        shape = (len(weights), len(answers), self.classes)

        def summed(marks: np.ndarray) -> np.ndarray:
            flat = marks.reshape(len(self.labels), -1).astype(np.float32)
            return (weights @ flat).reshape(shape).astype(np.float64)

        true = (weights @ self._truth)[:, None].astype(np.float64)
        return Tally(summed(given & (self._truth[:, None] > 0)), summed(given), true)

    def tally_each(self, answers: np.ndarray, weights: np.ndarray | None = None) -> Tally:
        """Each row of answers on its own resample, or on the images as they are."""
        weights = np.ones(answers.shape) if weights is None else weights.astype(np.float64)
        given = [(weights * (answers == c)).sum(-1) for c in range(self.classes)]
        right = (weights * (answers == self.labels)) @ self._truth
        return Tally(right, np.stack(given, -1), weights @ self._truth)

    def f1(self, answers: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return self.tally_each(answers, weights).f1(self.positive)

    def auc(self, probabilities: np.ndarray) -> float:
        """The disease class's, or the mean over the classes. Ties count half."""
        areas = []
        for c in np.unique(self.labels) if self.positive is None else [self.positive]:
            own, others = probabilities[self.labels == c, c], probabilities[self.labels != c, c]
            others = np.sort(others)
            below = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
            areas.append(below.mean() / 2 / len(others))
        return float(np.mean(areas))

    def interval(self, score: float, resampled: np.ndarray) -> Interval:
        """Wilson's 95% interval, for as many independent images as would vary this much.

        Percentiles of the resamples are too narrow near 1, where few errors were seen.
        """
        variance = float(resampled.var()) * self.group_count / max(1, self.group_count - 1)
        count = score * (1 - score) / variance if variance and 0 < score < 1 else self.group_count
        pull = _Z**2 / min(count, 2 * len(self.labels))
        middle = (score + pull / 2) / (1 + pull)
        reach = sqrt(pull * score * (1 - score) + pull**2 / 4) / (1 + pull)
        return max(0.0, middle - reach), min(1.0, middle + reach)


def percentiles(resampled: np.ndarray) -> Interval:
    low, high = np.quantile(resampled, (0.025, 0.975))
    return float(low), float(high)
