import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from sklearn.linear_model import LogisticRegression

from pcsearch.errors import TrainingError
from pcsearch.training.solvers.logistic import fit_logistic

SPLITS = [np.flatnonzero(np.arange(60) % 3 != fold) for fold in range(3)]


def problem(seed, classes, views=1, channels=20):
    """Unequal classes, and features whose means dwarf their spread, as a network's do."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.r_[np.arange(40) % classes, np.zeros(20, int)])
    vectors = rng.normal(size=(views, 60, channels)) + rng.normal(size=(classes, channels))[labels]
    return (vectors * rng.uniform(0.01, 1, channels) + 5).astype(np.float32), labels


def reference(vectors, labels, rows, c, balanced):
    training = np.concatenate(vectors[:, rows]).astype(np.float64)
    mean, scale = training.mean(0), training.std(0)
    scale = (scale + 0.05 * np.median(scale) + 1e-6) * np.sqrt(len(mean) / 384)
    weights = "balanced" if balanced else None
    model = LogisticRegression(
        C=c / len(vectors), class_weight=weights, tol=1e-9, solver="newton-cg"
    )
    model.fit((training - mean) / scale, np.tile(labels[rows], len(vectors)))
    return model.predict_proba((vectors[0] - mean) / scale)


def probabilities(vectors, weights, biases):
    return (torch.tensor(vectors[0]) @ weights.mT + biases[:, None]).softmax(-1).numpy()


@given(
    seed=st.integers(0, 99),
    classes=st.integers(2, 4),
    views=st.integers(1, 2),
    channels=st.sampled_from([20, 200]),
    c=st.sampled_from([0.003, 0.1, 1]),
    balanced=st.booleans(),
)
def test_every_split_gets_scikit_learns_optimum(seed, classes, views, channels, c, balanced):
    vectors, labels = problem(seed, classes, views, channels)
    fitted = fit_logistic(
        torch.tensor(vectors), labels, SPLITS, classes=classes, c=c, balanced=balanced
    )
    for rows, ours in zip(SPLITS, probabilities(vectors, *fitted), strict=True):
        np.testing.assert_allclose(ours, reference(vectors, labels, rows, c, balanced), atol=0.01)


def test_a_split_is_untouched_by_the_rows_that_it_does_not_train_on():
    vectors, labels = problem(0, 3)
    other_vectors, other_labels = vectors.copy(), labels.copy()
    other_vectors[:, ::3] *= 7
    other_labels[::3] = (labels[::3] + 1) % 3
    before, after = (
        fit_logistic(torch.tensor(x), y, SPLITS, classes=3, c=1, balanced=True)
        for x, y in ((vectors, labels), (other_vectors, other_labels))
    )
    assert torch.equal(before[0][0], after[0][0]) and torch.equal(before[1][0], after[1][0])
    assert not torch.allclose(before[0][1], after[0][1], atol=0.01)


def test_a_class_that_a_split_never_saw_is_never_answered():
    vectors, labels = problem(1, 3)
    rows = np.flatnonzero(labels != 1)
    fitted = fit_logistic(torch.tensor(vectors), labels, [rows], classes=3, c=0.1, balanced=False)
    (ours,) = probabilities(vectors, *fitted)
    assert ours[:, 1].max() == 0
    np.testing.assert_allclose(
        ours[:, [0, 2]], reference(vectors, labels, rows, 0.1, False), atol=0.01
    )
    with pytest.raises(TrainingError, match="two classes"):
        fit_logistic(torch.tensor(vectors), labels, [rows[:1]], classes=3, c=1, balanced=False)
