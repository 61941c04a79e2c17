"""A checked set of labelled images."""

import hashlib
import logging
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcsearch.data.problems import Problems
from pcsearch.data.scanning import ImageFile
from pcsearch.data.source import Data

SYNTHETIC_NOTICE = "These images are synthetic: scores on them are no evidence of quality."
logger = logging.getLogger("pcsearch")


@dataclass(frozen=True)
class Dataset:
    """`groups` joins the user's groups (`group_names`) with copies of an image."""

    source: Data
    names: list[str]
    images: list[ImageFile]
    classes: list[str]
    labels: np.ndarray
    positive: str | None
    group_column: str | None
    group_names: list[str]
    groups: np.ndarray
    copies: np.ndarray
    folds: np.ndarray | None
    magnifications: dict[str, int]
    synthetic: bool
    problems: Problems

    @property
    def positive_index(self) -> int | None:
        return None if self.positive is None else self.classes.index(self.positive)

    @property
    def class_counts(self) -> dict[str, int]:
        return dict(zip(self.classes, np.bincount(self.labels).tolist(), strict=True))

    def fingerprint(self) -> dict[str, str]:
        """What must stay the same for two scores to be comparable."""
        parts = {
            "images": [image.digest for image in self.images],
            "labels": ([name.casefold() for name in self.classes], self.labels.tolist()),
            "groups": self.groups.tolist(),
            "folds": None if self.folds is None else self.folds.tolist(),
            "positive class": self.positive_index,
        }
        return {
            name: hashlib.sha256(ascii(part).encode()).hexdigest()[:16]
            for name, part in parts.items()
        }

    def grouping(self) -> str:
        if self.group_column:
            return f"{len(set(self.groups.tolist()))} groups by {self.group_column!r}"
        return "no patient grouping (if a patient has several images, scores will be too high)"

    def __str__(self) -> str:
        classes = ", ".join(f"{count} {name}" for name, count in self.class_counts.items())
        kind = "synthetic images" if self.synthetic else "images"
        return f"{len(self.names)} {kind} ({classes}), {self.grouping()}"

    def summary(self) -> dict[str, Any]:
        sizes = Counter("{}x{}".format(*image.size) for image in self.images)
        folds = [] if self.folds is None else self.folds.tolist()
        return {
            "images": len(self.names),
            "classes": self.class_counts,
            "positive": self.positive,
            "groups": len(set(self.groups.tolist())),
            "group_column": self.group_column,
            "copies": int((np.bincount(self.copies)[self.copies] > 1).sum()),
            "magnifications": self.magnifications,
            "sizes": dict(sizes.most_common()),
            "folds": dict(zip(self.names, folds, strict=False)),
            "synthetic": self.synthetic,
            "usable": not self.problems.errors,
            "problems": self.problems.errors + self.problems.warnings,
        }

    def require_usable(self) -> "Dataset":
        self.problems.report()
        logger.info(f"{self}.")
        if self.synthetic:
            logger.info(SYNTHETIC_NOTICE)
        return self
