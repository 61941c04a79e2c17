"""Scores of predicted probabilities. One that is undefined on some images is None, never zero."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TypeVar

import numpy as np

Metrics = dict[str, float | None]
ByClass = dict[str, Metrics]
T = TypeVar("T")
CLASS_METRICS = ("recall", "specificity", "precision", "f1")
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

    @classmethod
    def of_systems(
        cls, labels: np.ndarray, answers: np.ndarray, classes: int, weights: np.ndarray
    ) -> "Tally":
        """Tally resamples × systems × classes, from systems × images and resamples × images."""
        truth = np.eye(classes, dtype=bool)[labels][:, None]  # images × 1 × classes
        given = answers.T[..., None] == np.arange(classes)  # images × systems × classes

        def weighted_sum(marks: np.ndarray) -> np.ndarray:
            return np.tensordot(weights, marks.astype(np.float32), axes=1).astype(np.float64)

        return cls(weighted_sum(given & truth), weighted_sum(given), weighted_sum(truth))

    def f1(self, positive: int | None) -> np.ndarray:
        """The disease class's, or without any image of it, the mean over the classes that occur."""
        each = self._f1_of_each()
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

    def defined_mcc(self) -> np.ndarray:
        """The MCC of those resamples that hold two classes or more."""
        return self.mcc()[(self.true > 0).sum(-1) > 1]

    def of_each_class(self) -> dict[str, np.ndarray]:
        """The CLASS_METRICS, with each class set against the rest. NaN where one is undefined."""
        others = self.true.sum(-1, keepdims=True) - self.true
        false_alarms = self.given - self.right
        occurs = self.true > 0
        return {
            "recall": np.where(occurs, self.right / np.maximum(self.true, 1e-9), np.nan),
            "specificity": np.where(
                others > 0, 1 - false_alarms / np.maximum(others, 1e-9), np.nan
            ),
            "precision": np.where(occurs, self.right / np.maximum(self.given, 1e-9), np.nan),
            "f1": np.where(occurs, self._f1_of_each(), np.nan),
        }

    def _f1_of_each(self) -> np.ndarray:
        return 2 * self.right / np.maximum(self.given + self.true, 1e-9)

    def _mean_over_classes(self, each: np.ndarray) -> np.ndarray:
        classes_present = (self.true > 0).sum(-1)
        return each.sum(-1) / np.maximum(classes_present, 1)


def f1_score(labels: np.ndarray, predicted: np.ndarray, *, positive: int | None) -> float:
    classes = max(labels.max(), predicted.max(), positive or 0) + 1
    return float(Tally.of(labels, predicted, classes).f1(positive))


def auc(labels: np.ndarray, probabilities: np.ndarray, *, positive: int | None) -> float | None:
    """The disease class's, or the mean over the classes. Ties count half."""
    areas = []
    for target in np.unique(labels) if positive is None else [positive]:
        members = probabilities[labels == target, target]
        others = np.sort(probabilities[labels != target, target])
        if len(members) and len(others):
            below = np.searchsorted(others, members, "left")
            below_or_tied = np.searchsorted(others, members, "right")
            areas.append((below + below_or_tied).mean() / 2 / len(others))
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
    """Every metric. Without a disease class, those of one class are means over the classes.

    Each class's own figures follow the overall ones, under `class_key`.
    """
    if answers is None:
        answers = probabilities.argmax(1)
    tally = Tally.of(labels, answers, probabilities.shape[1])
    of_classes = {
        class_key(metric, index): None if math.isnan(value) else value
        for metric, values in tally.of_each_class().items()
        for index, value in enumerate(values.tolist())
    }
    reported = np.flatnonzero(tally.true).tolist() if positive is None else [positive]

    def of_reported(metric: str) -> float | None:
        return mean(of_classes[class_key(metric, index)] for index in reported)

    several_classes = tally.true.max() < len(labels)
    return {
        "f1": float(tally.f1(positive)),
        "macro_f1": float(tally.f1(None)),
        "accuracy": float(tally.right.sum() / len(labels)),
        "balanced_accuracy": float(tally.balanced_accuracy()),
        "precision": of_reported("precision"),
        "recall": of_reported("recall"),
        "specificity": of_reported("specificity"),
        "mcc": float(tally.mcc()) if several_classes else None,
        "auc": auc(labels, probabilities, positive=positive),
        "log_loss": log_loss(labels, probabilities),
        **of_classes,
    }


def class_key(metric: str, index: int) -> str:
    return f"{metric}:{index}"


def overall(metrics: Mapping[str, T]) -> dict[str, T]:
    """The metrics, less the figures of single classes."""
    return {key: value for key, value in metrics.items() if ":" not in key}


def by_class(metrics: Mapping[str, T], classes: Sequence[str]) -> dict[str, dict[str, T]]:
    """The figures of single classes, under the classes' names."""
    return {
        name: {metric: metrics[class_key(metric, index)] for metric in CLASS_METRICS}
        for index, name in enumerate(classes)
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
