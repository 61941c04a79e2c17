"""Choosing a few unlike trials whose mean prediction is best."""

from collections.abc import Sequence

import numpy as np

from pcsearch.config.candidate import Backbone, Hybrid
from pcsearch.evaluation.resampling import Resampler
from pcsearch.study.trials import Trial

MOST_MEMBERS = 4
FEWEST_MEMBERS = 2


def families(trials: Sequence[Trial]) -> np.ndarray:
    """A number for each trial, equal for those on one backbone or one pair of stages."""
    networks = [trial.candidate.network for trial in trials]
    names = [
        "+".join(network.stages()) if isinstance(network, Hybrid) else network.model.name
        for network in networks
        if isinstance(network, Hybrid | Backbone)
    ]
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
    """
    kinds = kinds if len(set(kinds)) > 1 else np.arange(len(kinds))
    errors = systems - np.eye(resampler.classes, dtype=np.float32)[resampler.labels]
    brier = weights @ np.square(errors).sum(-1).T
    shares = np.zeros(brier.shape)
    for row, own in enumerate(brier):
        order = np.argsort(own, kind="stable")
        leaders: list[int] = []
        for system in order[np.sort(np.unique(kinds[order], return_index=True)[1])]:
            if len(leaders) < MOST_MEMBERS and room[[*leaders, system]].sum() <= 1:
                leaders.append(system)
        means = errors[leaders].cumsum(0) / np.arange(1, len(leaders) + 1)[:, None, None]
        fewest = min(FEWEST_MEMBERS, len(leaders))
        count = fewest + (np.square(means[fewest - 1 :]).sum(-1) @ weights[row]).argmin()
        shares[row, leaders[:count]] = 1 / count
    return shares
