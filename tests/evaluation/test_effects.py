import numpy as np
import pytest

from pcsearch.evaluation.effects import effects
from pcsearch.evaluation.resampling import Resampler, percentiles

LABELS = np.arange(200) % 2
RESAMPLER = Resampler(LABELS, np.arange(200) // 4, 2, None)


def answering(accuracies, seed=0):
    right = np.random.default_rng(seed).random((len(accuracies), 200)) < accuracies[:, None]
    return np.where(right, LABELS, 1 - LABELS)


def test_a_kind_gains_nothing_from_being_tried_more():
    kinds = np.repeat([0, 1], [100, 8])
    accuracies = np.where(kinds, 0.8, np.random.default_rng(1).uniform(0.55, 0.95, 108))
    found = effects(RESAMPLER, answering(accuracies), kinds, np.zeros((108, 0)))
    assert found.of_kinds[0] == pytest.approx([0.75, 0.8], abs=0.025)


def test_a_size_is_credited_only_with_what_it_changes_within_a_kind():
    kinds = np.repeat([0, 1], 20)
    # The second size is larger in the better kind, but does nothing.
    sizes = np.random.default_rng(2).integers(5, 9, (40, 2)) + np.outer(kinds, [0, 3])
    accuracies = 0.4 + 0.2 * kinds + 0.04 * sizes[:, 0]
    found = effects(RESAMPLER, answering(accuracies), kinds, sizes)
    (low, high), (idle_low, idle_high) = map(percentiles, found.of_sizes.T)
    assert 0 < low < 0.04 < high and idle_low < 0 < idle_high
