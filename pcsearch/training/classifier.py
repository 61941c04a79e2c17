"""A config as a scikit-learn classifier."""

import csv
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from pcsearch.data.checking import load
from pcsearch.data.source import folded
from pcsearch.errors import InputError
from pcsearch.inference.model import Model
from pcsearch.inference.predictions import Predictions
from pcsearch.training.engine import Engine
from pcsearch.training.jobs import Config, as_candidate, train_on

# scikit-learn clones an estimator for each fold; this lets the clones share frozen features.
_shared_engine = lru_cache(maxsize=1)(Engine.start)


class Classifier(ClassifierMixin, BaseEstimator):
    """`X` holds image files' paths, or 8-bit RGB pixels as N×H×W×3."""

    def __init__(
        self, config: Config, *, device: str = "auto", weights: str | Path | None = None
    ) -> None:
        self.config, self.device, self.weights = config, device, weights

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` keeps patients whole in a recipe's own validation split."""
        self.classes_ = np.unique(y)
        if len({folded(str(name)) for name in self.classes_}) < len(self.classes_):
            raise InputError("Some classes differ only in letter case or spaces. Spell them alike.")
        engine = _shared_engine(self.device, self.weights)
        with tempfile.TemporaryDirectory() as scratch:
            table, paths = Path(scratch, "labels.csv"), _paths(X, Path(scratch))
            rows = zip(paths, y, range(len(paths)) if groups is None else groups, strict=True)
            with table.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([("image", "label", "group"), *rows])
            folder = Path(scratch, "model")
            train_on(engine, as_candidate(self.config), load(table, purpose="train"), folder)
            self.model_ = Model(folder, engine.runtime)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        found = self._predict(X).probabilities
        probabilities = np.zeros((len(found), len(self.classes_)))
        probabilities[:, self._columns()] = found
        return probabilities

    def predict(self, X: Any) -> np.ndarray:
        answers = self._predict(X).answers
        return self.classes_[self._columns()[answers]]

    def _predict(self, X: Any) -> Predictions:
        check_is_fitted(self)
        with tempfile.TemporaryDirectory() as scratch:
            return self.model_.predict(_paths(X, Path(scratch)))

    def _columns(self) -> np.ndarray:
        """The model's classes are in the order of their text, where 10 comes before 2."""
        names = [folded(str(name)) for name in self.classes_]
        return np.array([names.index(folded(name)) for name in self.model_.classes])


def _paths(images: Any, scratch: Path) -> list[Path]:
    array = np.asarray(images)
    if array.dtype.kind in "OU" and array.size == len(array):
        return [Path(path).resolve() for path in array.ravel()]
    if array.dtype != np.uint8 or array.ndim != 4 or array.shape[3] != 3:
        raise InputError(
            f"X is {array.dtype} of shape {array.shape}. Give paths, or uint8 as N×H×W×3."
        )
    paths = [scratch / f"{number:06}.bmp" for number in range(len(array))]
    for path, pixels in zip(paths, array, strict=True):
        Image.fromarray(pixels).save(path)
    return paths
