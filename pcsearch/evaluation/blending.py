"""Blending a few trials, in a way that a search can hardly make worse.

Picking the best of many on a hundred images mostly picks luck. So most of the blend always goes to
the anchors, which were trusted before any score was seen. Each place in the rest goes to a
trial only if it beats them, by the Brier score, which luck moves far less than F1.
"""

from dataclasses import dataclass

import numpy as np

from pcsearch.evaluation.resampling import Resampler

PLACES = 4
# With a half, the search lost on the suite what the anchor had gained over the first trial.
SEARCH_SHARE = 0.25
_CONSIDERED = 40


@dataclass(frozen=True)
class Offer:
    """What is known of each system, besides its predictions. Each array is by system.

    Systems of one `pass_number` run the same frozen layers, so that only the first of them adds its
    `load`: its share of the time or size that a model may take.
    """

    is_anchor: np.ndarray
    pass_number: np.ndarray
    load: np.ndarray

    def among(self, systems: np.ndarray) -> "Offer":
        return Offer(self.is_anchor[systems], self.pass_number[systems], self.load[systems])


def blend_shares(
    resampler: Resampler, weights: np.ndarray, systems: np.ndarray, offer: Offer
) -> np.ndarray:
    """Each system's share, as resamples × systems.

    `weights` is resamples × images, and `systems` is systems × images × classes.
    """
    truth = np.eye(resampler.classes, dtype=np.float32)[resampler.labels]
    anchors = np.flatnonzero(offer.is_anchor)
    brier = weights @ np.square(systems - truth).sum(-1).T  # resamples × systems
    to_beat = np.full(len(weights), np.inf)
    if len(anchors):
        to_beat = weights @ np.square(systems[anchors].mean(0) - truth).sum(-1)

    shares = np.zeros(brier.shape)
    for resample, scores in enumerate(brier):
        best_first = np.argsort(scores, kind="stable")[:_CONSIDERED]
        better = best_first[scores[best_first] < to_beat[resample]]
        chosen = _as_many_as_fit(better.tolist(), anchors.tolist(), offer)
        if len(anchors):
            shares[resample, chosen] = SEARCH_SHARE / PLACES
            shares[resample, anchors] += (1 - shares[resample].sum()) / len(anchors)
        else:
            shares[resample, chosen] = 1 / len(chosen)
    return shares


def _as_many_as_fit(best_first: list[int], anchors: list[int], offer: Offer) -> list[int]:
    loads = {offer.pass_number[anchor]: offer.load[anchor] for anchor in anchors}
    chosen: list[int] = []
    for system in best_first:
        with_it = {offer.pass_number[system]: offer.load[system]} | loads
        adds_no_pass = len(with_it) == len(loads)
        if not loads or adds_no_pass or sum(with_it.values()) <= 1:
            loads = with_it
            chosen.append(system)
        if len(chosen) == PLACES:
            break
    return chosen
