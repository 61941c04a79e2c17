"""Taking the luck out of a winner's predictions, by bootstrap bias correction.

Tsamardinos et al. (2018) choose the winner on a resample and score it on the images left out. That
is not enough here: pruning and TPE decided which trials are complete, and they saw every image.
So the same is also done among the blind trials, which no label chose, and the search's gain over
them is believed only as far as it exceeds its own noise. docs/estimate.md has the evidence.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pcsearch.evaluation.metrics import losses
from pcsearch.evaluation.resampling import Interval, Resampler

DOUBT = 1.0
# From resamples' weights and the positions of the systems on offer, to each resample's shares of
# those systems.
Choice = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Corrected:
    """Replicates × images × classes. Each image's row is from a choice made without its group."""

    probabilities: np.ndarray
    resampler: Resampler

    @property
    def answers(self) -> np.ndarray:
        return self.probabilities.argmax(-1)

    def f1(self) -> float:
        return float(self.resampler.f1(self.answers).mean())

    def interval(self) -> Interval:
        return self.resampler.interval(self.f1(), self.resampled_f1(self.resampler.draw(seed=2)))

    def resampled_f1(self, weights: np.ndarray) -> np.ndarray:
        return self.resampler.f1(np.resize(self.answers, weights.shape), weights)


def best_by_f1(resampler: Resampler, weights: np.ndarray, systems: np.ndarray) -> np.ndarray:
    """As the leaderboard ranks: skill first, then F1, then log-loss."""
    tally = resampler.tally_all(weights, systems.argmax(-1))
    loss = weights @ losses(resampler.labels, systems).T
    order = np.lexsort((loss, -tally.f1(resampler.positive).round(9), tally.mcc() <= 0))
    return order[:, :1] == np.arange(len(systems))


def correct(
    resampler: Resampler, systems: np.ndarray, blind: np.ndarray, choose: Choice | None = None
) -> Corrected:
    """`systems` holds each complete trial's out-of-fold probabilities; `blind` marks some."""
    weights = resampler.draw(seed=0)

    def among(offered: np.ndarray) -> Corrected:
        own = systems[offered]
        shares = choose(weights, offered) if choose else best_by_f1(resampler, weights, own)
        return Corrected(_out_of_bag(weights > 0, shares, own), resampler)

    searched = among(np.arange(len(systems)))
    if blind.all() or not blind.any():
        return searched
    start = among(np.flatnonzero(blind))
    gain, fresh = searched.f1() - start.f1(), resampler.draw(seed=1)
    noise = float(np.std(searched.resampled_f1(fresh) - start.resampled_f1(fresh)))
    believed = max(0.0, 1 - DOUBT * noise / gain) if gain > 0 else 1.0
    count = round(believed * len(searched.probabilities))
    mixed = np.concatenate([searched.probabilities[:count], start.probabilities[count:]])
    return Corrected(mixed, resampler)


def _out_of_bag(drawn: np.ndarray, shares: np.ndarray, systems: np.ndarray) -> np.ndarray:
    # For each image, the resamples that left it out.
    without = np.argsort(drawn, axis=0, kind="stable")[: (~drawn).sum(0).min()]
    mixed = shares.astype(np.float32)[without.T] @ systems.transpose(1, 0, 2)
    return mixed.transpose(1, 0, 2)
