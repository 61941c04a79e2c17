import numpy as np
import pytest
from hypothesis import given, strategies as st

from pcsearch.evaluation.correction import winners
from pcsearch.evaluation.metrics import score
from pcsearch.evaluation.ranking import Standing
from pcsearch.evaluation.resampling import Resampler
from pcsearch.evaluation.scores import FoldResult, Scores


def leaderboard_scores(labels, folds, probabilities, positive):
    scores = Scores()
    for fold in np.unique(folds):
        rows = folds == fold
        metrics = score(labels[rows], probabilities[rows], positive=positive)
        scores.append(FoldResult(fold, probabilities[rows], metrics, 1, 0))
    return scores


@given(st.integers(0, 10**6), st.integers(2, 3), st.integers(2, 8))
def test_a_resample_ranks_as_the_leaderboard_would_on_its_images(seed, classes, fold_count):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=16)
    positive = 0 if classes == 2 else None
    groups = np.arange(16) // 2
    folds = groups % fold_count
    systems = random.dirichlet(np.ones(classes), (12, 16))
    systems[0] = np.eye(classes)[0]
    resampler = Resampler(labels, groups, classes, positive, folds)
    weights = np.vstack([np.ones(16), resampler.draw(seed)[:2]])
    standing = Standing.of_predictions(resampler, weights, systems)
    for resample, counts in enumerate(weights.astype(int)):
        rows = np.repeat(np.arange(16), counts)
        each = [
            leaderboard_scores(labels[rows], folds[rows], one[rows], positive) for one in systems
        ]
        assert standing.skilled[resample].tolist() == [scores.skilled for scores in each]
        assert standing.f1[resample] == pytest.approx([scores.f1 for scores in each])
        assert standing.best()[resample] == min(range(12), key=lambda at: each[at].rank())


def test_the_correction_picks_by_the_mean_of_the_folds_and_not_by_their_pool():
    labels = np.arange(24) % 2
    folds = (np.arange(24) >= 4).astype(int)
    two_wrong_in_the_small_fold = np.where(np.arange(24) < 2, 1 - labels, labels)
    four_wrong_in_the_large_fold = np.where(np.arange(24) >= 20, 1 - labels, labels)
    systems = np.eye(2)[np.stack([two_wrong_in_the_small_fold, four_wrong_in_the_large_fold])]
    resampler = Resampler(labels, np.arange(24), 2, None, folds)
    assert winners(resampler, np.ones((1, 24)), systems).tolist() == [[False, True]]
