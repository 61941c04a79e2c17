"""Fitting a scikit-learn head to frozen features of the training rows."""

import warnings
from contextlib import AbstractContextManager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController
from torch import nn

from pcsearch.config.candidate import Backbone, Candidate, DeepFeatures
from pcsearch.data.dataset import Dataset
from pcsearch.data.splits import assign_folds, fold_splits
from pcsearch.errors import TrainingError
from pcsearch.evaluation.metrics import f1_score
from pcsearch.models.classical import FittedHead, Logistic

INNER_FOLDS = 5
_USUAL_WIDTH = 384


def fit_logistic(
    head: nn.Module, candidate: Candidate, views: list[np.ndarray], labels: np.ndarray
) -> None:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    assert isinstance(candidate.network, Backbone) and isinstance(head, Logistic)
    features, labels = np.concatenate(views), np.tile(labels, len(views))
    if len(set(labels)) < 2 or not np.isfinite(features).all():
        raise TrainingError("A logistic head needs two classes to train on, and finite features.")
    mean, scale = features.mean(0), features.std(0)
    # A floor, or a channel that is silent in training would shout on a new slide.
    scale += 0.05 * np.median(scale) + 1e-6
    # So that one C means the same for any number of features and views.
    scale *= np.sqrt(features.shape[1] / _USUAL_WIDTH)
    estimator = LogisticRegression(
        C=(candidate.network.logistic_c or 1) / len(views),
        class_weight="balanced" if candidate.class_weights else None,
        max_iter=200,
    )
    # One thread: the products are small, and NumPy's idle threads would spin against torch's.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), _one_thread():
        head.adopt(estimator.fit((features - mean) / scale, labels), mean, scale)


def _one_thread() -> AbstractContextManager[object]:
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def fit_by_grid(
    head: nn.Module, candidate: Candidate, features: np.ndarray, dataset: Dataset, rows: np.ndarray
) -> None:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import make_scorer
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.tree import DecisionTreeClassifier

    network = candidate.network
    assert isinstance(network, DeepFeatures) and isinstance(head, FittedHead)
    estimator = {
        "tree": DecisionTreeClassifier(random_state=candidate.seed),
        "forest": RandomForestClassifier(random_state=candidate.seed),
        "knn": KNeighborsClassifier(),
    }[network.classifier]
    labels, groups = dataset.labels[rows], dataset.groups[rows]
    if len(set(groups)) < 2:
        raise TrainingError("The nested grid search needs two groups to train on. Add data.")
    count = min(INNER_FOLDS, len(set(groups)))
    splits = fold_splits(assign_folds(labels, groups, count, candidate.seed))
    grid = dict(network.grid)
    if "n_neighbors" in grid:
        fewest = min(len(training) for training, _ in splits)
        grid["n_neighbors"] = [
            min(k, fewest) if isinstance(k, int) else k for k in grid["n_neighbors"]
        ]
    scorer = make_scorer(f1_score, positive=dataset.positive_index)
    search = GridSearchCV(estimator, grid, scoring=scorer, cv=splits, error_score="raise")
    try:
        search.fit(features, labels)
    except ValueError as error:
        raise TrainingError(f"The grid search failed. Mend network.grid: {error}") from None
    head.adopt(search.best_estimator_, features, labels)
