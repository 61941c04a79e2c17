"""What is fitted and scored: labelled samples, each a bag of one or more images."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from pcsearch.data.pixels import pixel_digest, resize


class Image(Protocol):
    @property
    def digest(self) -> str:
        """A hexadecimal digest. Equal digests mean equal pixels."""

    def pixels(self, size: int) -> np.ndarray:
        """The image, squeezed to size × size × 3, as 8-bit RGB."""


Bag = tuple[Image, ...]


@dataclass(frozen=True, eq=False)
class ImageArray:
    """An image that is in memory, as height × width × 3 of 8-bit RGB."""

    array: np.ndarray

    @cached_property
    def digest(self) -> str:
        return pixel_digest(self.array)

    def pixels(self, size: int) -> np.ndarray:
        return resize(np.ascontiguousarray(self.array), size)


def rows_of_each(owners: np.ndarray) -> list[np.ndarray]:
    """The rows of each of the `owners`, who are numbered from 0."""
    return np.split(np.argsort(owners, kind="stable"), np.bincount(owners).cumsum()[:-1])


def without_glass(rows: np.ndarray, glass: np.ndarray) -> np.ndarray:
    """The rows of a patient's images that show tissue, or all of them if none does."""
    return rows if glass[rows].all() else rows[~glass[rows]]


def bag_digest(bag: Bag) -> str:
    """The digest of a lone image, and otherwise one of all the bag's images in any order."""
    if len(bag) == 1:
        return bag[0].digest
    content = " ".join(sorted(image.digest for image in bag))
    return hashlib.sha256(content.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Samples:
    """Bags with their `labels`, `groups`, `names` and `folds`. `positive` is the disease class.

    Those of a study that is only being read have no `bags`.
    """

    bags: list[Bag]
    labels: np.ndarray
    groups: np.ndarray
    classes: list[str]
    positive: str | None
    names: Sequence[str] = ()
    folds: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    def subset(self, rows: np.ndarray) -> "Samples":
        """These samples, for fitting, and so without names and folds."""
        bags = [self.bags[row] for row in rows]
        return Samples(bags, self.labels[rows], self.groups[rows], self.classes, self.positive)

    @property
    def positive_index(self) -> int | None:
        return None if self.positive is None else self.classes.index(self.positive)
