"""A candidate's results on the folds that it has finished."""

from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, cast

import numpy as np

from pcsearch.evaluation.metrics import Metrics, mean


@dataclass(frozen=True)
class FoldResult:
    fold: int
    probabilities: np.ndarray
    metrics: Metrics
    training_images: int
    seconds: float


class Scores(list[FoldResult]):
    @property
    def fold_f1(self) -> list[float]:
        return [cast(float, fold.metrics["f1"]) for fold in self]

    @property
    def f1(self) -> float:
        return fmean(self.fold_f1)

    @property
    def log_loss(self) -> float:
        """Over all out-of-fold predictions."""
        losses = [cast(float, fold.metrics["log_loss"]) for fold in self]
        return fmean(losses, [len(fold.probabilities) for fold in self])

    @property
    def seconds(self) -> float:
        return sum(fold.seconds for fold in self)

    @property
    def training_images(self) -> int:
        return round(fmean(fold.training_images for fold in self))

    def repeat_f1(self, repeats: int) -> list[float]:
        return [fmean(part) for part in np.array_split(self.fold_f1, repeats)]

    def mean(self, metric: str) -> float | None:
        return mean(fold.metrics[metric] for fold in self)

    def sd(self, metric: str) -> float | None:
        values = [value for fold in self if (value := fold.metrics[metric]) is not None]
        return stdev(values) if len(values) > 1 else None

    @property
    def skilled(self) -> bool:
        """Whether the answers follow the labels at all. One fixed answer can have a high F1."""
        defined = [mcc for fold in self if (mcc := fold.metrics["mcc"]) is not None]
        if 2 * len(defined) > len(self):
            return fmean(defined) > 0
        # Most folds hold one class, and have no correlation of their own.
        return len({answer for fold in self for answer in fold.probabilities.argmax(1)}) > 1

    def rank(self) -> tuple[bool, float, float]:
        """Lower is better. Rounded, so that the order of a sum does not break a tie in F1."""
        return not self.skilled, -round(self.f1, 9), self.log_loss

    def summary(self) -> dict[str, Any]:
        names = list(self[0].metrics)
        return {
            **{name: self.mean(name) for name in names},
            "log_loss": self.log_loss,
            "sd": {name: self.sd(name) for name in names},
            "fold_f1": self.fold_f1,
            "training_images": self.training_images,
            "seconds": self.seconds,
        }
