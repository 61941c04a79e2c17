"""The one ranking: skill first, then mean F1 over the folds, then log-loss.

It holds for any weights over the images. The correction ranks on resamples. The leaderboard is the
case in which every weight is one, and starts from the folds' stored scores.
"""

from dataclasses import dataclass

import numpy as np

from pcsearch.evaluation.metrics import Tally, losses
from pcsearch.evaluation.resampling import Resampler

# Lower is better.
Rank = tuple[bool, float, float]
# Rounding, so that the order of a sum does not break a tie or pass for skill.
_DIGITS = 9


@dataclass(frozen=True)
class Standing:
    """What a system is ranked by, for one system or as arrays of resamples × systems."""

    skilled: np.ndarray
    f1: np.ndarray
    log_loss: np.ndarray

    @classmethod
    def of_folds(
        cls,
        fold_f1: np.ndarray,
        fold_mcc: np.ndarray,
        answers_vary: np.ndarray,
        log_loss: np.ndarray,
    ) -> "Standing":
        """The folds are the first axis.

        F1 is NaN for a fold with no image, and MCC also for a fold that holds one class.
        """
        folds_with_images = np.isfinite(fold_f1).sum(axis=0)
        folds_with_mcc = np.isfinite(fold_mcc).sum(axis=0)
        correlated = np.nansum(fold_mcc, axis=0).round(_DIGITS) > 0
        # Where most folds hold one class, all that can be asked is that the answers differ.
        skilled = np.where(2 * folds_with_mcc > folds_with_images, correlated, answers_vary)
        return cls(skilled, np.nansum(fold_f1, axis=0) / folds_with_images, log_loss)

    @classmethod
    def of_predictions(
        cls, resampler: Resampler, weights: np.ndarray, systems: np.ndarray
    ) -> "Standing":
        """`weights` is resamples × images, and `systems` is systems × images × classes."""
        labels = resampler.labels
        answers = systems.argmax(-1)
        fold_f1, fold_mcc = [], []
        times_given = np.zeros((len(weights), len(systems), resampler.classes))
        for fold in np.unique(resampler.folds):
            rows = resampler.folds == fold
            tally = Tally.of_systems(
                labels[rows], answers[:, rows], resampler.classes, weights[:, rows]
            )
            classes_present = (tally.true > 0).sum(-1)
            fold_f1.append(np.where(classes_present > 0, tally.f1(resampler.positive), np.nan))
            fold_mcc.append(np.where(classes_present > 1, tally.mcc(), np.nan))
            times_given += tally.given
        return cls.of_folds(
            np.stack(fold_f1),
            np.stack(fold_mcc),
            answers_vary=(times_given > 0).sum(-1) > 1,
            log_loss=weights @ losses(labels, systems).T / weights.sum(axis=1, keepdims=True),
        )

    def rank(self) -> Rank:
        """One system's sort key."""
        unskilled, lower_f1, log_loss = self._keys()
        return bool(unskilled), float(lower_f1), float(log_loss)

    def best(self) -> np.ndarray:
        """The position of each resample's first system."""
        least_important_first = self._keys()[::-1]
        return np.lexsort(least_important_first)[:, 0]

    def _keys(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return ~self.skilled, -self.f1.round(_DIGITS), self.log_loss
