"""Scores of pooled predictions on many resamples of whole groups at once."""

from math import sqrt

import numpy as np

from pcsearch.evaluation.metrics import Tally

Interval = tuple[float, float]
ENOUGH_GROUPS = 10
_Z = 1.959964
# Resampling the scored images leaves out the luck of the images that trained the model. Without
# this factor on the variance, the suite's test scores fell outside too often.
_TRAINING_LUCK = 1.5
_MOST_DRAWS, _FEWEST_DRAWS = 1000, 100
_CELLS = 1_000_000


class Resampler:
    """A resample is a row of weights: how often each image's group was drawn.

    Without `folds`, all images are in one.
    """

    def __init__(
        self,
        labels: np.ndarray,
        groups: np.ndarray,
        classes: int,
        positive: int | None,
        folds: np.ndarray | None = None,
    ) -> None:
        self.labels = labels
        self.classes = classes
        self.positive = positive
        self.folds = np.zeros_like(labels) if folds is None else folds
        self.groups = np.unique(groups, return_inverse=True)[1]
        self.group_count = int(self.groups.max()) + 1
        self.reliable = self.group_count >= ENOUGH_GROUPS

    def draw(self, seed: int) -> np.ndarray:
        """Fewer where there are many images, whose scores vary little."""
        count = int(np.clip(_CELLS // len(self.labels), _FEWEST_DRAWS, _MOST_DRAWS))
        chances = np.full(self.group_count, 1 / self.group_count)
        drawn = np.random.default_rng(seed).multinomial(self.group_count, chances, count)
        return drawn[:, self.groups].astype(np.float32)

    def tally_all(self, weights: np.ndarray, answers: np.ndarray) -> Tally:
        """Every system (systems × images) on every resample: resamples × systems × classes."""
        return Tally.of_systems(self.labels, answers, self.classes, weights)

    def tally_each(self, answers: np.ndarray, weights: np.ndarray | None = None) -> Tally:
        """Each row of answers on its own resample, or on the images as they are."""
        return Tally.of(self.labels, answers, self.classes, weights)

    def f1(self, answers: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return self.tally_each(answers, weights).f1(self.positive)

    def interval(
        self,
        score: float,
        resampled: np.ndarray,
        inflation: float = 1.0,
        *,
        patients: int | None = None,
    ) -> Interval:
        """Wilson's 95% interval, for as many independent images as would vary this much.

        Percentiles of the resamples are too narrow near 1, where few errors were seen. A score that
        does not vary at all counts as one image of each of the `patients` that it rests on.
        """
        variance = float(resampled.var()) * self.group_count / max(1, self.group_count - 1)
        if variance > 1e-15 and 0 < score < 1:
            independent_images = score * (1 - score) / variance
        else:
            independent_images = patients or self.group_count
        pull = inflation * _Z**2 / min(independent_images, 2 * len(self.labels))
        middle = (score + pull / 2) / (1 + pull)
        reach = sqrt(pull * score * (1 - score) + pull**2 / 4) / (1 + pull)
        return max(0.0, middle - reach), min(1.0, middle + reach)

    def out_of_fold_interval(self, score: float, resampled: np.ndarray) -> Interval:
        """The interval of what a model that is trained on all the folds will score elsewhere."""
        low, high = self.interval(score, resampled, _TRAINING_LUCK)
        # That model has seen more, and may be wrong less often in proportion.
        high = 1 - (1 - high) * self._trained_share()
        half_an_image = 0.5 / len(self.labels)
        return max(0.0, low - half_an_image), min(1.0, high + half_an_image)

    def _trained_share(self) -> float:
        """The share of its own class that an image's fold trains on, averaged over the classes.

        It is 0.8 for five even folds, and less where a class comes from a few patients.
        """
        counts = np.zeros((self.classes, self.folds.max() + 1))
        np.add.at(counts, (self.labels, self.folds), 1)
        counts = counts[counts.any(axis=1)]
        scored_shares = counts / counts.sum(axis=1, keepdims=True)
        return float((scored_shares * (1 - scored_shares)).sum(axis=1).mean())


def percentiles(resampled: np.ndarray) -> Interval:
    low, high = np.quantile(resampled, (0.025, 0.975))
    return float(low), float(high)
