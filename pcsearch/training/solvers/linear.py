"""What the linear heads' solvers share."""

import numpy as np
from torch import Tensor

from pcsearch.errors import TrainingError

NEVER = -1e4  # the score of a class that a split has no example of


def standardising(training: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and scale, from rows × channels, which are overwritten."""
    mean = training.mean(0)
    deviation = training.sub_(mean).square_().mean(0).sqrt()
    # A floor, or a channel that is silent in training would shout on a new slide.
    return mean, deviation + 0.05 * deviation.quantile(0.5) + 1e-6


def class_shares(labels: np.ndarray, *, balanced: bool) -> np.ndarray:
    """A weight for each row, with a mean of one. If `balanced`, every class has the same total."""
    counts = np.bincount(labels)
    seen = np.count_nonzero(counts)
    if seen < 2:
        raise TrainingError("A linear head needs two classes to train on. Add data.")
    return len(labels) / (seen * counts[labels]) if balanced else np.ones(len(labels))
