"""Scores of predicted probabilities. One that is undefined on some images is None, never zero."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

Metrics = dict[str, float | None]
_SMALLEST_PROBABILITY = 1e-7


def metric_name(positive: str | None) -> str:
    return "macro-F1" if positive is None else f"F1 of {positive}"


def f1_score(labels: np.ndarray, predicted: np.ndarray, *, positive: int | None) -> float:
    """The disease class's F1, or the mean over the classes that occur in `labels`."""
    classes = [positive] if positive is not None and positive in labels else np.unique(labels)
    return fmean(
        2
        * np.sum((labels == c) & (predicted == c))
        / (np.sum(labels == c) + np.sum(predicted == c))
        for c in classes
    )


def losses(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each image's log-loss, from probabilities whose last two axes are images and classes."""
    right = probabilities[..., np.arange(len(labels)), labels].astype(np.float64)
    return -np.log(right.clip(_SMALLEST_PROBABILITY))


def log_loss(labels: np.ndarray, probabilities: np.ndarray) -> float:
    return float(losses(labels, probabilities).mean())


def score(labels: np.ndarray, probabilities: np.ndarray, *, positive: int | None) -> Metrics:
    from sklearn.metrics import matthews_corrcoef, roc_auc_score

    predicted = probabilities.argmax(1)
    occurring = np.unique(labels).tolist()
    reported = occurring if positive is None else [positive]
    found = [c for c in reported if c in occurring]
    varied = len(occurring) > 1

    def recall(c: int) -> float:
        return float(np.mean(predicted[labels == c] == c))

    return {
        "f1": f1_score(labels, predicted, positive=positive),
        "macro_f1": f1_score(labels, predicted, positive=None),
        "accuracy": float(np.mean(predicted == labels)),
        "balanced_accuracy": fmean(map(recall, occurring)),
        "precision": mean(
            np.mean(labels[predicted == c] == c) if c in predicted else 0 for c in found
        ),
        "recall": mean(map(recall, found)),
        "specificity": mean(
            np.mean(predicted[labels != c] != c) for c in reported if occurring != [c]
        ),
        "mcc": float(matthews_corrcoef(labels, predicted)) if varied else None,
        "auc": mean(roc_auc_score(labels == c, probabilities[:, c]) for c in found if varied),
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
