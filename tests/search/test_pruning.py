import numpy as np

from pcsearch.search.pruning import should_prune

DIFFICULTY = np.array([0.5, 0.9, 0.8, 0.9, 0.7])
COMPLETE = (DIFFICULTY + np.random.default_rng(0).normal(0, 0.03, (10, 5))).tolist()


def test_a_fold_is_judged_against_the_leaders_on_that_fold():
    assert not should_prune([0.5], COMPLETE)
    assert should_prune([0.5, 0.6], COMPLETE)
    assert should_prune([0.2], COMPLETE)


def test_no_pruning_without_rivals_or_after_the_last_fold():
    assert not should_prune([0.0], COMPLETE[:3])
    assert not should_prune([0.0] * 5, COMPLETE)
