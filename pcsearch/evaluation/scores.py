"""A candidate's results on the folds that it has finished."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, cast

import numpy as np

from pcsearch.evaluation.metrics import Metrics, by_class, mean, overall
from pcsearch.evaluation.ranking import Rank, Standing


@dataclass(frozen=True)
class FoldResult:
    fold: int
    probabilities: np.ndarray
    metrics: Metrics
    training_images: int
    seconds: float


class Scores(list[FoldResult]):
    """With the names of the `classes`, the summary also gives each class's figures."""

    def __init__(self, folds: Iterable[FoldResult] = (), classes: Sequence[str] = ()) -> None:
        super().__init__(folds)
        self.classes = classes

    @property
    def fold_f1(self) -> list[float]:
        return [cast(float, fold.metrics["f1"]) for fold in self]

    @property
    def f1(self) -> float:
        return fmean(self.fold_f1)

    @property
    def log_loss(self) -> float:
        """The log-loss of all out-of-fold predictions."""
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
        return bool(self._standing().skilled)

    def rank(self) -> Rank:
        return self._standing().rank()

    def _standing(self) -> Standing:
        answers = np.concatenate([fold.probabilities.argmax(1) for fold in self])
        return Standing.of_folds(
            fold_f1=np.array(self.fold_f1),
            fold_mcc=np.array([fold.metrics["mcc"] for fold in self], float),
            answers_vary=answers.min() != answers.max(),
            log_loss=np.array(self.log_loss),
        )

    def summary(self) -> dict[str, Any]:
        means = {name: self.mean(name) for name in self[0].metrics}
        summary = {
            **overall(means),
            "log_loss": self.log_loss,
            "sd": {name: self.sd(name) for name in overall(means)},
            "fold_f1": self.fold_f1,
            "training_images": self.training_images,
            "seconds": self.seconds,
        }
        if self.classes:
            return summary | {"by_class": by_class(means, self.classes)}
        return summary
