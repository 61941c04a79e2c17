"""Scores of predicted probabilities. One that is undefined on some images is None, never zero."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

Metrics = dict[str, float | None]
_SMALLEST_PROBABILITY = 1e-7


def metric_name(positive: str | None) -> str:
    return "macro-F1" if positive is None else f"F1 of {positive}"


@dataclass(frozen=True)
class Tally:
    """For each class, on the last axis: images rightly given it, given it, and truly of it."""

    right: np.ndarray
    given: np.ndarray
    true: np.ndarray

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        answers: np.ndarray,
        classes: int,
        weights: np.ndarray | None = None,
    ) -> "Tally":
        """The last axis of `answers` and of `weights` is the images."""
        weights = np.ones(answers.shape) if weights is None else weights.astype(np.float64)
        truth = np.eye(classes)[labels]
        given = np.stack([(weights * (answers == c)).sum(-1) for c in range(classes)], -1)
        return cls((weights * (answers == labels)) @ truth, given, weights @ truth)

    def f1(self, positive: int | None) -> np.ndarray:
        """The disease class's, or without any image of it, the mean over the classes that occur."""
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


def f1_score(labels: np.ndarray, predicted: np.ndarray, *, positive: int | None) -> float:
    classes = max(labels.max(), predicted.max(), positive or 0) + 1
    return float(Tally.of(labels, predicted, classes).f1(positive))


def auc(labels: np.ndarray, probabilities: np.ndarray, *, positive: int | None) -> float | None:
    """The disease class's, or the mean over the classes. Ties count half."""
    areas = []
    for c in np.unique(labels) if positive is None else [positive]:
        own, others = probabilities[labels == c, c], np.sort(probabilities[labels != c, c])
        if len(own) and len(others):
            below = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
            areas.append(below.mean() / 2 / len(others))
    return mean(areas)


def losses(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each image's log-loss, from probabilities whose last two axes are images and classes."""
    right = probabilities[..., np.arange(len(labels)), labels].astype(np.float64)
    return -np.log(right.clip(_SMALLEST_PROBABILITY))


def log_loss(labels: np.ndarray, probabilities: np.ndarray) -> float:
    return float(losses(labels, probabilities).mean())


def score(
    labels: np.ndarray,
    probabilities: np.ndarray,
    *,
    positive: int | None,
    answers: np.ndarray | None = None,
) -> Metrics:
    answers = probabilities.argmax(1) if answers is None else answers
    tally = Tally.of(labels, answers, probabilities.shape[1])
    right, given, true, count = tally.right, tally.given, tally.true, len(labels)
    reported = np.flatnonzero(true).tolist() if positive is None else [positive]
    found = [c for c in reported if true[c]]
    return {
        "f1": float(tally.f1(positive)),
        "macro_f1": float(tally.f1(None)),
        "accuracy": float(right.sum() / count),
        "balanced_accuracy": float(tally.balanced_accuracy()),
        "precision": mean(right[c] / max(given[c], 1) for c in found),
        "recall": mean(right[c] / true[c] for c in found),
        "specificity": mean(
            1 - (given[c] - right[c]) / (count - true[c]) for c in reported if true[c] < count
        ),
        "mcc": float(tally.mcc()) if true.max() < count else None,
        "auc": auc(labels, probabilities, positive=positive),
        "log_loss": log_loss(labels, probabilities),
    }


def mean(values: Iterable[float | np.floating | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None


def no_skill_f1(scored: Sequence[np.ndarray], *, positive: int | None) -> float:
    """The best mean F1 that one fixed answer gets on these folds' labels."""
    return max(
        fmean(
            f1_score(labels, np.full_like(labels, answer), positive=positive) for labels in scored
        )
        for answer in np.unique(np.concatenate(scored))
    )
