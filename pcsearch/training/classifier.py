"""A config as a scikit-learn classifier."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from pcsearch.data.diseases import disease_class
from pcsearch.data.pixels.scanning import ImageFile, scan
from pcsearch.data.problems import Problems
from pcsearch.data.samples import Bag, Image, ImageArray, Samples, bag_digest
from pcsearch.data.splitting.splits import join_groups
from pcsearch.errors import InputError
from pcsearch.evaluation.calibration import decide
from pcsearch.features.extractor import Extractor
from pcsearch.inference.predictor import Predictor
from pcsearch.training.fitting import fit_once
from pcsearch.training.starting import Config, as_candidate
from pcsearch.training.tasks import for_classes

# scikit-learn clones an estimator for each fold; this lets the clones share frozen layers.
_shared_extractor = lru_cache(maxsize=1)(Extractor.start)


class Classifier(ClassifierMixin, BaseEstimator):
    """A sample of `X` is an image or a list of images. An image is a path, or H×W×3 of uint8."""

    def __init__(
        self, config: Config, *, device: str = "auto", weights: str | Path | None = None
    ) -> None:
        self.config = config
        self.device = device
        self.weights = weights

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` keeps patients whole in a recipe's own validation split."""
        bags = _bags(X)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(labels) != len(bags) or (groups is not None and len(groups) != len(bags)):
            raise InputError(f"X has {len(bags)} samples, and `y` and `groups` need as many.")
        if len(self.classes_) < 2:
            raise InputError("`y` has only one class, and at least two are needed.")
        names = [str(name) for name in self.classes_]
        memberships: list[Sequence[object]] = [[bag_digest(bag) for bag in bags]]
        if groups is not None:
            memberships.append(list(groups))
        samples = Samples(bags, labels, join_groups(*memberships), names, disease_class(names))
        self.candidate_ = for_classes(as_candidate(self.config), names)
        fitted = fit_once(self._extractor(), self.candidate_, samples)
        self.tails_ = [member.tail for member in fitted.members]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        bags, extractor = _bags(X), self._extractor()
        features = []
        for member, tail in zip(self.candidate_.members, self.tails_, strict=True):
            layers = extractor.modules.layers(member, len(self.classes_))
            depth = len(layers) - len(tail.layers)
            features.append(extractor.features(bags, member.preprocessing, layers, depth))
        predictor = Predictor(self.candidate_, self.tails_)
        return predictor.from_features(features, np.arange(len(bags)), extractor.runtime)

    def predict(self, X: Any) -> np.ndarray:
        probabilities = self.predict_proba(X)
        names = [str(name) for name in self.classes_]
        return self.classes_[decide(probabilities, names, self.candidate_.decision)]

    def _extractor(self) -> Extractor:
        return _shared_extractor(self.device, self.weights)


def _bags(samples: Any) -> list[Bag]:
    if hasattr(samples, "to_numpy"):  # a table with one column of paths, or that column
        samples = samples.to_numpy()
    entries = [[sample] if _is_image(sample) else list(sample) for sample in samples]
    if not entries or not all(entry and all(map(_is_image, entry)) for entry in entries):
        raise InputError(
            "Give paths, or uint8 pixels as N×H×W×3. A sample can also be a list of such images."
        )
    paths = [Path(image) for entry in entries for image in entry if _is_path(image)]
    files = dict(zip(paths, scan(paths), strict=True))
    problems = Problems()
    faults = [f"{path}: {why}" for path, why in files.items() if not isinstance(why, ImageFile)]
    if faults:
        problems.error("Cannot read these files. Mend them, or leave them out of X:", faults)
    problems.report()

    def as_image(image: Any) -> Image:
        file = files[Path(image)] if _is_path(image) else None
        return file if isinstance(file, ImageFile) else ImageArray(image)

    return [tuple(map(as_image, entry)) for entry in entries]


def _is_path(image: object) -> bool:
    return isinstance(image, str | os.PathLike)


def _is_image(image: object) -> bool:
    if isinstance(image, np.ndarray):
        return image.dtype == np.uint8 and image.ndim == 3 and image.shape[2] == 3
    return _is_path(image)
