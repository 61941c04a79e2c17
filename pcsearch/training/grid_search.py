"""Fitting a scikit-learn head, with its grid searched inside the training rows."""

import numpy as np
from torch import nn

from pcsearch.candidate import Candidate, DeepFeatures
from pcsearch.data.dataset import Dataset
from pcsearch.data.folds import assign_folds, fold_splits
from pcsearch.errors import TrainingError
from pcsearch.models.classical import FittedHead
from pcsearch.training.metrics import f1_score

INNER_FOLDS = 5


def fit_head(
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
