"""A checked set of labelled images."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pcsearch.config.task import Merges
from pcsearch.data import folding
from pcsearch.data.checks.shortcuts import Shortcut
from pcsearch.data.pixels.scanning import ImageFile
from pcsearch.data.problems import Problems
from pcsearch.data.reading import columns
from pcsearch.data.reading.columns import Row
from pcsearch.data.samples import Samples
from pcsearch.data.scale import Scale
from pcsearch.data.source import Data, Lock
from pcsearch.data.splitting.splits import Split, fold_splits, partition_key
from pcsearch.errors import InputError, class_counts, count_of

SYNTHETIC_NOTICE = "These images are synthetic: scores on them are no evidence of quality."
_DRAWS_PER_SEED = 100
logger = logging.getLogger("pcsearch")


@dataclass(frozen=True)
class Dataset:
    """`groups` joins the user's groups (`group_names`) with copies of an image.

    `locked` counts the images of a test set that was kept out of it, and `lock` records both
    sides. It is None without a test set. Images that share one of `bag_names` are one sample, and
    without those each image is a sample. They come from the column `unit`. `rows` hold all that
    the tables and paths say of each image.
    """

    source: Data
    names: list[str]
    images: list[ImageFile]
    classes: list[str]
    labels: np.ndarray
    label_column: str
    positive: str | None
    group_column: str | None
    group_names: list[str]
    groups: np.ndarray
    copies: np.ndarray
    folds: np.ndarray | None
    own_folds: bool
    magnifications: dict[str, int]
    locked: int
    lock: Lock | None
    synthetic: bool
    problems: Problems
    rows: list[Row]
    other_columns: list[str]
    merges: Merges
    unit: str | None = None
    bag_names: list[str] | None = None
    shortcuts: Sequence[Shortcut] = ()

    @property
    def positive_index(self) -> int | None:
        return None if self.positive is None else self.classes.index(self.positive)

    @cached_property
    def sample_of_image(self) -> np.ndarray:
        """Samples are numbered in the order of their first images."""
        numbers: dict[object, int] = {}
        keys = self.bag_names or range(len(self.names))
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)

    @cached_property
    def samples(self) -> Samples:
        """What is fitted and scored."""
        sample_of_image, names = self.sample_of_image, self.bag_names or self.names
        first_images = self.first_images
        for values in (self.labels, self.groups):
            if len(odd := np.flatnonzero(values != values[first_images][sample_of_image])):
                raise InputError(f"The images of {names[odd[0]]} differ in label or in group.")
        bags: list[list[ImageFile]] = [[] for _ in first_images]
        for sample, image in zip(sample_of_image.tolist(), self.images, strict=True):
            bags[sample].append(image)
        return Samples(
            bags=[tuple(bag) for bag in bags],
            labels=self.labels[first_images],
            groups=self.groups[first_images],
            classes=self.classes,
            positive=self.positive,
            names=[names[row] for row in first_images],
            folds=None if self.folds is None else self.folds[first_images],
        )

    @property
    def splits(self) -> list[Split]:
        """Of the samples."""
        assert self.samples.folds is not None
        return fold_splits(self.samples.folds)

    @property
    def class_counts(self) -> dict[str, int]:
        """Of the samples."""
        counts = np.bincount(self.labels[self.first_images], minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def fresh_folds(self, seeds: Iterable[int]) -> "list[Dataset]":
        """For each seed, as many folds, unlike this dataset's and unlike one another's."""
        assert self.folds is not None
        count = min(len(set(self.folds.tolist())), len(set(self.groups.tolist())))
        used = {partition_key(self.folds)}
        datasets: list[Dataset] = []
        for seed in seeds:
            spare_seeds = np.random.default_rng(seed).integers(1 << 32, size=_DRAWS_PER_SEED)
            draws = (
                folding.draw(self.labels, self.groups, self.bag_names, count, one)
                for one in [seed, *spare_seeds.tolist()]
            )
            folds = next((draw for draw in draws if partition_key(draw) not in used), None)
            if folds is None:
                fewer = f"Pass --repeats {len(datasets)}" if datasets else "Drop --repeats"
                raise InputError(
                    f"These {self.groups.max() + 1} groups gave only "
                    f"{count_of(len(datasets), 'other way')} to make {count} balanced folds. "
                    f"{fewer}, choose another --folds, or add patients."
                )
            used.add(partition_key(folds))
            datasets.append(replace(self, folds=folds, own_folds=False))
        return datasets

    def without_fold(self, fold: int, seed: int) -> "Dataset":
        """The other folds' images, in folds of their own."""
        assert self.folds is not None
        rest = self.subset(np.flatnonzero(self.folds != fold))
        count = min(int(self.folds.max()), int(rest.groups.max())) + 1
        if count < 2:
            raise InputError("A nested search needs two groups outside each fold. Add data.")
        folds = folding.draw(rest.labels, rest.groups, rest.bag_names, count, seed)
        return replace(rest, folds=folds)

    def subset(self, rows: np.ndarray) -> "Dataset":
        """These images, without folds."""
        return replace(
            self,
            names=[self.names[row] for row in rows],
            images=[self.images[row] for row in rows],
            rows=[self.rows[row] for row in rows],
            labels=self.labels[rows],
            group_names=[self.group_names[row] for row in rows] if self.group_names else [],
            groups=np.unique(self.groups[rows], return_inverse=True)[1],
            copies=self.copies[rows],
            bag_names=[self.bag_names[row] for row in rows] if self.bag_names else None,
            folds=None,
        )

    @cached_property
    def first_images(self) -> np.ndarray:
        """Of each sample."""
        return np.unique(self.sample_of_image, return_index=True)[1]

    def sample_ids(self) -> list[str]:
        """Each sample's patient, as the user writes it. Empty without a column of patients."""
        if self.group_column is None:
            return []
        return [self.rows[row][self.group_column] for row in self.first_images]

    def scale(self) -> Scale:
        return Scale.of(self.rows, [image.size for image in self.images], list(self.magnifications))

    def fingerprint(self) -> dict[str, str]:
        """What must stay the same for two scores to be comparable."""
        parts = {
            "images": [image.digest for image in self.images],
            "labels": ([name.casefold() for name in self.classes], self.labels.tolist()),
            "groups": self.groups.tolist(),
            "folds": None if self.folds is None else self.folds.tolist(),
            "positive class": self.positive_index,
        }
        if self.bag_names:
            parts["units"] = self.sample_of_image.tolist()
        return {
            name: hashlib.sha256(ascii(part).encode()).hexdigest()[:16]
            for name, part in parts.items()
        }

    def grouping(self) -> str:
        if self.group_column:
            return f"{len(set(self.groups.tolist()))} groups by {self.group_column!r}"
        return "no patient grouping (if a patient has several images, scores will be too high)"

    def account(self) -> str:
        return self.problems.account.text(used=len(self.names))

    def disease(self) -> str:
        if self.positive is None:
            return "No class is plainly the disease. If one is, name it with --positive."
        if self.source.positive:
            return f"The disease class is {self.positive!r}."
        return f"The disease class is {self.positive!r}, by its name. --positive changes that."

    def __str__(self) -> str:
        counted = f"{len(self.names)} {'synthetic images' if self.synthetic else 'images'}"
        if self.unit:
            counted += f" of {count_of(len(self.first_images), columns.noun_for(self.unit))}"
        return f"{counted} ({class_counts(self.class_counts)}), {self.grouping()}"

    def summary(self) -> dict[str, Any]:
        sizes = Counter("{}x{}".format(*image.size) for image in self.images)
        folds = [] if self.folds is None else self.folds.tolist()
        return {
            "images": len(self.names),
            "classes": self.class_counts,
            "unit": self.unit,
            "positive": self.positive,
            "groups": len(set(self.groups.tolist())),
            "group_column": self.group_column,
            "copies": int((np.bincount(self.copies)[self.copies] > 1).sum()),
            "magnifications": self.magnifications,
            "sizes": dict(sizes.most_common()),
            "folds": dict(zip(self.names, folds, strict=False)),
            "own_folds": self.own_folds,
            "locked": self.locked,
            "synthetic": self.synthetic,
            "label_column": self.label_column,
            "account": self.problems.account.summary(used=len(self.names)),
            "shortcuts": [shortcut.model_dump() for shortcut in self.shortcuts],
            "usable": not self.problems.errors,
            "problems": self.problems.errors + self.problems.warnings,
        }

    def require_usable(self) -> "Dataset":
        logger.info(self.account())
        self.problems.report()
        logger.info(f"{self}.")
        if self.positive or (len(self.classes) == 2 and self.folds is not None):
            logger.info(self.disease())
        if self.synthetic:
            logger.info(SYNTHETIC_NOTICE)
        return self
