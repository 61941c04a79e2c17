"""A temperature and a threshold, from out-of-fold probabilities."""

import math

import numpy as np

from pcsearch.config.candidate import Decision
from pcsearch.data.text import folded
from pcsearch.errors import InputError

_TEMPERATURES = np.geomspace(0.1, 50, 125).round(3)


def decide(probabilities: np.ndarray, classes: list[str], decision: Decision | None) -> np.ndarray:
    """The likeliest class; or with a threshold, the disease class from there on."""
    if decision is None or decision.positive is None:
        return probabilities.argmax(1)
    positive = [folded(name) for name in classes].index(folded(decision.positive))
    others = np.where(np.arange(len(classes)) == positive, -1, probabilities).argmax(1)
    return np.where(probabilities[:, positive] >= decision.threshold, positive, others)


def calibrated(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    return np.exp(_log_calibrated(probabilities, temperature))


def fit_temperature(labels: np.ndarray, probabilities: np.ndarray) -> Decision:
    """Targets are softened as Platt did, or a few images without an error would mean certainty."""
    classes = probabilities.shape[1]
    counts = np.bincount(labels, minlength=classes)[labels, None]
    targets = (counts * np.eye(classes)[labels] + 1) / (counts + classes)
    likelihoods = [(targets * _log_calibrated(probabilities, t)).sum() for t in _TEMPERATURES]
    return Decision(temperature=float(_TEMPERATURES[np.argmax(likelihoods)]))


def fit_threshold(
    diseased: np.ndarray, probability: np.ndarray, sensitivity: float
) -> tuple[float, str]:
    """The threshold, and a sentence on what it did out of fold.

    A new diseased image falls below the kth lowest of n with a chance of k / (n + 1), so k is taken
    from that and not from n. Above one half, it rises only as far as that buys specificity.
    """
    ordered = np.sort(probability[diseased])
    below = math.floor(round((1 - sensitivity) * (len(ordered) + 1), 9))
    if not 0 < below <= len(ordered):
        most = math.floor(1000 * len(ordered) / (len(ordered) + 1)) / 1000
        raise InputError(
            f"{len(ordered)} diseased images can vouch for a sensitivity above 0 and up to {most}, "
            f"not {sensitivity}. Change --sensitivity, or add images."
        )
    highest = float(ordered[below - 1])
    cleared = probability[~diseased & (probability < highest)].max(initial=0)
    threshold = min(highest, max(0.5, (math.floor(cleared * 1e4) + 1) / 1e4))
    called = probability >= threshold
    specificity = 1 - called[~diseased].mean()
    return threshold, (
        f"At the threshold {threshold:.3g}, out-of-fold sensitivity is "
        f"{100 * called[diseased].mean():.1f} and specificity {100 * specificity:.1f}."
        " Check both on a separate test set."
    )


def _log_calibrated(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    scores = np.log(probabilities.astype(np.float64).clip(1e-30)) / temperature
    return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
