import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from pcsearch.models.papers.classical import Neighbours, Trees


@pytest.mark.parametrize(
    ("make", "estimator"),
    [
        (Trees, DecisionTreeClassifier(random_state=0)),
        (Trees, RandomForestClassifier(10, max_depth=4, random_state=0)),
        (Neighbours, KNeighborsClassifier(3)),
        (Neighbours, KNeighborsClassifier(5, weights="distance")),
    ],
)
def test_a_reloaded_head_gives_scikit_learns_probabilities(make, estimator):
    rng = np.random.default_rng(0)
    features, new = rng.normal(size=(2, 60, 8)).astype(np.float32)
    labels = rng.choice([0, 1, 3], 60)
    head, reloaded = make(4), make(4)
    head.adopt(estimator.fit(features, labels), features, labels)
    reloaded.load_state_dict(head.state_dict())
    probabilities = reloaded(torch.from_numpy(new)).softmax(1).numpy()
    np.testing.assert_allclose(probabilities[:, [0, 1, 3]], estimator.predict_proba(new), atol=1e-5)
