"""Choosing a few unlike trials whose mean prediction is best."""

from collections.abc import Sequence

import numpy as np

from pcsearch.evaluation.resampling import Resampler
from pcsearch.study.trials import Trial

MOST_MEMBERS = 4
FEWEST_MEMBERS = 2


def families(trials: Sequence[Trial]) -> np.ndarray:
    """A number for each trial, equal for those on one backbone or one pair of stages."""
    names = [trial.candidate.network.lineage for trial in trials]
    return np.unique(names, return_inverse=True)[1]


def unlike_leaders(
    resampler: Resampler,
    weights: np.ndarray,
    systems: np.ndarray,
    kinds: np.ndarray,
    room: np.ndarray,
) -> np.ndarray:
    """Each family's best, and of those the first two to four, whichever mean is best.

    Best is by Brier score, which luck moves far less than F1. Where all trials are of one family,
    each counts as its own. `room` is the share of a size limit that each would take.

    `weights` is resamples × images, and `systems` is systems × images × classes. The result is each
    system's share of the ensemble, as resamples × systems.
    """
    if len(set(kinds)) == 1:
        kinds = np.arange(len(kinds))
    truth = np.eye(resampler.classes, dtype=np.float32)[resampler.labels]
    errors = systems - truth
    brier = weights @ np.square(errors).sum(-1).T  # resamples × systems
    shares = np.zeros(brier.shape)
    for resample, scores in enumerate(brier):
        leaders = _family_leaders(np.argsort(scores, kind="stable"), kinds, room)
        sizes = np.arange(1, len(leaders) + 1)
        errors_of_means = errors[leaders].cumsum(0) / sizes[:, None, None]
        brier_of_means = np.square(errors_of_means).sum(-1) @ weights[resample]
        fewest = min(FEWEST_MEMBERS, len(leaders))
        count = fewest + brier_of_means[fewest - 1 :].argmin()
        shares[resample, leaders[:count]] = 1 / count
    return shares


def _family_leaders(best_first: np.ndarray, kinds: np.ndarray, room: np.ndarray) -> list[int]:
    """The best of each family, best first, as long as there is room."""
    first_of_each_family = np.unique(kinds[best_first], return_index=True)[1]
    leaders: list[int] = []
    for system in best_first[np.sort(first_of_each_family)]:
        if len(leaders) < MOST_MEMBERS and room[[*leaders, system]].sum() <= 1:
            leaders.append(system)
    return leaders
