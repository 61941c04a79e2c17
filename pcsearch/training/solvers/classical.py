"""Fitting a scikit-learn classifier, with the settings that score best on inner folds."""

import numpy as np
from torch import nn

from pcsearch.config.recipe import GridSolver
from pcsearch.data.samples import Samples
from pcsearch.data.splitting.splits import assign_folds, fold_splits
from pcsearch.errors import TrainingError
from pcsearch.evaluation.metrics import f1_score
from pcsearch.models.papers.classical import FittedHead

INNER_FOLDS = 5


def fit_by_grid(
    head: nn.Module,
    solver: GridSolver,
    vectors: np.ndarray,
    samples: Samples,
    rows: np.ndarray,
    *,
    seed: int,
) -> None:
    """`vectors` is samples × channels, of which only `rows` are read."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import make_scorer
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.tree import DecisionTreeClassifier

    assert isinstance(head, FittedHead)
    estimator = {
        "tree": DecisionTreeClassifier(random_state=seed),
        "forest": RandomForestClassifier(random_state=seed),
        "knn": KNeighborsClassifier(),
    }[solver.classifier]
    vectors, labels, groups = vectors[rows], samples.labels[rows], samples.groups[rows]
    if len(set(groups)) < 2:
        raise TrainingError("The nested grid search needs two groups to train on. Add data.")
    count = min(INNER_FOLDS, len(set(groups)))
    splits = fold_splits(assign_folds(labels, groups, count, seed))
    grid = dict(solver.grid)
    if "n_neighbors" in grid:
        fewest = min(len(training) for training, _ in splits)
        grid["n_neighbors"] = [
            min(k, fewest) if isinstance(k, int) else k for k in grid["n_neighbors"]
        ]
    scorer = make_scorer(f1_score, positive=samples.positive_index)
    search = GridSearchCV(estimator, grid, scoring=scorer, cv=splits, error_score="raise")
    try:
        search.fit(vectors, labels)
    except ValueError as error:
        raise TrainingError(f"The grid search failed. Mend network.grid: {error}") from None
    head.adopt(search.best_estimator_, vectors, labels)
