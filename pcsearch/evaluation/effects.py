"""What a kind of network and its sizes do to the score, from trials that were drawn at random."""

from dataclasses import dataclass

import numpy as np

from pcsearch.evaluation.resampling import Resampler


@dataclass(frozen=True)
class Effects:
    """The first row of each is for the images and trials as they are. The others are resamples."""

    of_kinds: np.ndarray  # rows × kinds: the mean pooled F1
    of_sizes: np.ndarray  # rows × sizes: the change in F1 for one unit of each


def effects(
    resampler: Resampler, answers: np.ndarray, kinds: np.ndarray, sizes: np.ndarray
) -> Effects:
    """`answers` is trials × images, and `kinds` numbers each trial's kind from 0.

    `sizes` is trials × sizes, with 0 where a kind has no such size. Sizes are compared only within
    a kind. Both the patients and the trials are resampled, since either could have been others.
    """
    image_weights = resampler.draw(seed=3)
    image_weights[0] = 1
    f1 = resampler.tally_all(image_weights, answers).f1(resampler.positive)  # rows × trials
    # Continuous weights, so that no resample loses a kind.
    trial_weights = np.random.default_rng(3).exponential(size=f1.shape)
    trial_weights[0] = 1

    membership = np.eye(kinds.max() + 1)[kinds]  # trials × kinds
    means = (trial_weights * f1) @ membership / (trial_weights @ membership)
    design = np.hstack([membership, sizes])
    weighted = design.T * trial_weights[:, None]  # rows × columns × trials
    coefficients = np.linalg.pinv(weighted @ design, hermitian=True) @ weighted @ f1[..., None]
    return Effects(means, coefficients[:, membership.shape[1] :, 0])
