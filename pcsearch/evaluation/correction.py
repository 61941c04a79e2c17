"""Taking the luck out of a winner's predictions, by bootstrap bias correction.

Tsamardinos et al. (2018) choose the winner on a resample and score it on the images left out. That
is not enough here: pruning and TPE decided which trials are complete, and they saw every image.
So the same is also done among the blind trials, which no label chose, and the search's gain over
them is believed only as far as it exceeds its own noise. docs/estimate.md has the evidence.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pcsearch.evaluation.ranking import Standing
from pcsearch.evaluation.resampling import Interval, Resampler

DOUBT = 1.0
# From resamples' weights and the positions of the systems on offer, to each resample's shares of
# those systems.
Chooser = Callable[[np.ndarray, np.ndarray], np.ndarray]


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
        resampled = self.resampled_f1(self.resampler.draw(seed=2))
        return self.resampler.out_of_fold_interval(self.f1(), resampled)

    def mcc_interval(self) -> Interval:
        """MCC runs from -1 to 1, and is moved to Wilson's 0 to 1 and back."""
        weights, tally = self.resampler.draw(seed=2), self.resampler.tally_each
        mcc = float(tally(self.answers).mcc().mean())
        resampled = tally(np.resize(self.answers, weights.shape), weights).defined_mcc()
        low, high = self.resampler.out_of_fold_interval(min(1, (mcc + 1) / 2), (resampled + 1) / 2)
        return 2 * low - 1, 2 * high - 1

    def resampled_f1(self, weights: np.ndarray) -> np.ndarray:
        return self.resampler.f1(np.resize(self.answers, weights.shape), weights)


def winners(resampler: Resampler, weights: np.ndarray, systems: np.ndarray) -> np.ndarray:
    """Resamples × systems: true for the one that would head each resample's leaderboard."""
    best = Standing.of_predictions(resampler, weights, systems).best()
    return best[:, None] == np.arange(len(systems))


def correct(
    resampler: Resampler, systems: np.ndarray, blind: np.ndarray, choose: Chooser | None = None
) -> Corrected:
    """`systems` is complete trials × images × classes, out of fold. `blind` marks some trials."""
    weights = resampler.draw(seed=0)

    def choose_among(offered: np.ndarray) -> Corrected:
        if choose:
            shares = choose(weights, offered)
        else:
            shares = winners(resampler, weights, systems[offered])
        return Corrected(_out_of_bag(weights > 0, shares, systems[offered]), resampler)

    among_all = choose_among(np.arange(len(systems)))
    if blind.all() or not blind.any():
        return among_all
    among_blind = choose_among(np.flatnonzero(blind))

    replicates = len(among_all.probabilities)
    believed = round(_believed_share(among_all, among_blind) * replicates)
    mixed = [among_all.probabilities[:believed], among_blind.probabilities[believed:]]
    return Corrected(np.concatenate(mixed), resampler)


def _believed_share(among_all: Corrected, among_blind: Corrected) -> float:
    """How much of the search's gain over its blind start is left when its noise is taken off."""
    gain = among_all.f1() - among_blind.f1()
    if gain <= 0:
        return 1.0
    fresh_weights = among_all.resampler.draw(seed=1)
    gains = among_all.resampled_f1(fresh_weights) - among_blind.resampled_f1(fresh_weights)
    noise = float(gains.std())
    return max(0.0, 1 - DOUBT * noise / gain)


def _out_of_bag(drawn: np.ndarray, shares: np.ndarray, systems: np.ndarray) -> np.ndarray:
    """Each image's predictions by the choices that were made without it.

    `drawn` is resamples × images, `shares` resamples × systems, and `systems` systems × images ×
    classes. The result is replicates × images × classes.
    """
    left_out = ~drawn
    fewest_times_left_out = left_out.sum(axis=0).min()
    left_out_first = np.argsort(drawn, axis=0, kind="stable")
    resamples_without_image = left_out_first[:fewest_times_left_out]  # replicates × images

    choices = shares.astype(np.float32)[resamples_without_image.T]  # images × replicates × systems
    offers = systems.transpose(1, 0, 2)  # images × systems × classes
    return (choices @ offers).transpose(1, 0, 2)
