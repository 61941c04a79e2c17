import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.utils.class_weight import compute_sample_weight

from pcsearch.config.recipe import RidgeSolver
from pcsearch.training.solvers.ridge import fit_ridge
from tests.training.test_logistic import SPLITS, probabilities, problem


def fitted(vectors, labels, splits=SPLITS, classes=3, balanced=True, **solver):
    return fit_ridge(
        torch.tensor(vectors),
        labels,
        splits,
        RidgeSolver(**solver),
        classes=classes,
        balanced=balanced,
    )


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize("channels", [20, 200], ids=["more rows", "more channels"])
def test_every_split_gets_scikit_learns_solution(channels, balanced):
    vectors, labels = problem(0, 3, channels=channels)
    weights, biases = fitted(vectors, labels, balanced=balanced, penalty=0.4)
    for split, rows in enumerate(SPLITS):
        x = vectors[0].astype(np.float64)
        scale = x[rows].std(0)
        x /= (scale + 0.05 * np.median(scale) + 1e-6) * channels**0.5
        shares = compute_sample_weight("balanced" if balanced else None, labels[rows])
        reference = Ridge(0.4).fit(x[rows], np.eye(3)[labels[rows]], shares).predict(x)
        ours = vectors[0] @ weights[split].numpy().T + biases[split].numpy()
        np.testing.assert_allclose(ours / 6, reference, atol=1e-3)


def test_a_feature_that_the_augmentation_moves_is_not_relied_on():
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    shape, stain = labels + 0.25 * rng.normal(size=60), labels + 0.05 * rng.normal(size=60)
    views = np.array([[shape, stain], [shape, stain + rng.normal(size=60)]], np.float32)
    views = views.transpose(0, 2, 1)
    other_lab = np.stack([shape, 1 - stain], 1)[None].astype(np.float32)

    def accuracy(invariance):
        head = fitted(views, labels, [np.arange(60)], classes=2, invariance=invariance)
        return (probabilities(other_lab, *head)[0].argmax(1) == labels).mean()

    assert accuracy(0) < 0.2 and accuracy(4) > 0.9


def test_a_split_reads_only_its_own_rows_and_never_answers_an_unseen_class():
    vectors, labels = problem(1, 3, views=2)
    rows = np.flatnonzero(labels != 1)
    spoilt = vectors.copy()
    spoilt[:, labels == 1] = np.nan
    head = fitted(vectors, labels, [rows])
    assert all(map(torch.equal, head, fitted(spoilt, labels, [rows])))
    assert probabilities(vectors, *head)[..., 1].max() == 0
