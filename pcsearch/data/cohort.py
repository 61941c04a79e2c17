"""The Cohort: the table of samples, with every column's role settled."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from pcsearch.config.task import Merges
from pcsearch.data import headings
from pcsearch.data.ids import kept_together
from pcsearch.data.pixels.scanning import ImageFile
from pcsearch.data.problems import Problems
from pcsearch.data.samples import Samples, rows_of_each, without_glass
from pcsearch.data.splitting.splits import Split, fold_splits, join_groups, numbered
from pcsearch.data.text import folded, for_each
from pcsearch.errors import class_counts, count_of
from pcsearch.files import file_named

SYNTHETIC_NOTICE = "These images are synthetic: scores on them are no evidence of quality."
NO_FOLD = -1

# `group` and `source` hold images together, and name no patient.
Role = Literal["label", "patient", "slide", "site", "group", "source"]
IdRole = Literal["patient", "slide", "group"]
Roles = dict[Role, str]  # the heading of the column that plays each
Columns = dict[str, list[str]]


def leading_role(roles: Roles) -> IdRole | None:
    """The best that is known of whom the images are from."""
    best_first: tuple[IdRole, ...] = ("patient", "slide", "group")
    return next((role for role in best_first if role in roles), None)


def leading_id(roles: Roles) -> str | None:
    role = leading_role(roles)
    return roles[role] if role else None


@dataclass(frozen=True)
class Cohort:
    """Every list and array has an entry for each image, and 'image' names its file below `root`.

    `columns` keep the user's headings, and `roles` says which of them plays which part. The `own`
    ones are from the user's tables, and not from the paths. The images that share a value of the
    column `unit` are one sample, and without it each image is a sample. `groups` numbers the images
    that must share a fold, and `locked` marks the test set. `images` is empty until the files
    have been opened.
    """

    root: Path
    columns: Columns
    roles: Roles
    own: Sequence[str]
    groups: np.ndarray
    locked: np.ndarray
    folds: np.ndarray
    digests: list[str]
    unit: str | None = None
    positive: str | None = None
    merges: Merges = field(default_factory=dict)
    images: Sequence[ImageFile] = ()

    def __len__(self) -> int:
        return len(self.names)

    @property
    def names(self) -> list[str]:
        return self.columns["image"]

    def file(self, row: int) -> Path:
        return file_named(self.root, self.names[row])

    def cells(self, role: Role) -> list[str]:
        """The role's cells, which are empty where it is not known."""
        return self.columns[self.roles[role]] if role in self.roles else [""] * len(self)

    def cells_named(self, names: Sequence[str]) -> list[str]:
        """The cells of the column with one of these conventional names, or empty ones."""
        column = headings.find_column(self.columns, names)
        return self.columns[column] if column else [""] * len(self)

    @property
    def label_column(self) -> str:
        return self.roles["label"]

    @property
    def id_column(self) -> str | None:
        return leading_id(self.roles)

    @property
    def group_column(self) -> str | None:
        """The broadest column that holds images together."""
        known = [column for column in (self.id_column, self.roles.get("group")) if column]
        return min(known, key=lambda column: len(set(self.columns[column])), default=None)

    def regrouped(self, *, by_place: bool = False) -> "Cohort":
        """The cohort, with groups joined where ids may be the same. `by_place` is as in `ids`."""
        ties = (self.id_column, self.roles.get("group"), self.roles.get("source"))
        keys = [kept_together(self.columns[tie], by_place=by_place) for tie in ties if tie]
        if self.unit:
            keys.append(self.columns[self.unit])
        memberships = [[key or row for row, key in enumerate(each)] for each in keys]
        return replace(self, groups=join_groups(*memberships, self.groups))

    @cached_property
    def classes(self) -> list[str]:
        return sorted(set(self.cells("label")), key=folded)

    @cached_property
    def labels(self) -> np.ndarray:
        number = {name: index for index, name in enumerate(self.classes)}
        return np.array([number[name] for name in self.cells("label")], np.int64)

    @property
    def positive_index(self) -> int | None:
        return None if self.positive is None else self.classes.index(self.positive)

    @property
    def synthetic(self) -> bool:
        return "true" in map(str.lower, set(self.columns.get("synthetic", ())))

    @cached_property
    def magnifications(self) -> list[str]:
        """Each image's magnification, as in '40x', or '' where nothing gives it."""
        cells = self.cells_named(headings.MAGNIFICATION)
        return for_each(lambda cell: headings.cell_key("magnification", cell), cells)

    @cached_property
    def sample_of_image(self) -> np.ndarray:
        """Each image's sample. Samples are numbered in the order of their first images."""
        return numbered(self.columns[self.unit]) if self.unit else np.arange(len(self))

    @cached_property
    def first_images(self) -> np.ndarray:
        """The row of each sample's first image."""
        return np.unique(self.sample_of_image, return_index=True)[1]

    @cached_property
    def rows_of_samples(self) -> list[np.ndarray]:
        return rows_of_each(self.sample_of_image)

    @cached_property
    def glass(self) -> np.ndarray:
        """Which images are bare glass, and so no evidence. None is, if a class is made of it."""
        is_glass = np.array([image.is_glass for image in self.images], bool)
        return is_glass & (not self.has_a_class_of_glass)

    @property
    def glass_samples(self) -> list[int]:
        """The samples that are one image of glass. A bag has left its glass out already."""
        return [] if self.unit else np.flatnonzero(self.glass).tolist()

    @cached_property
    def has_a_class_of_glass(self) -> bool:
        """Whether most of a class's images show no tissue. With a unit, no image has a class."""
        if self.unit or not self.images:
            return False
        is_glass = [image.is_glass for image in self.images]
        return bool((2 * np.bincount(self.labels, is_glass) > np.bincount(self.labels)).any())

    def of_samples(self, column: str | None) -> list[str]:
        """A column's cell for each sample. The list is empty without a column."""
        return [self.columns[column][row] for row in self.first_images] if column else []

    @cached_property
    def samples(self) -> Samples:
        """What is fitted and scored."""
        first, bags = (
            self.first_images,
            [without_glass(r, self.glass) for r in self.rows_of_samples],
        )
        return Samples(
            bags=[tuple(self.images[row] for row in rows) for rows in bags],
            labels=self.labels[first],
            groups=self.groups[first],
            classes=self.classes,
            positive=self.positive,
            names=self.of_samples(self.unit or "image"),
            folds=self.folds[first],
        )

    @property
    def splits(self) -> list[Split]:
        """The samples that each fold trains on, and those that it scores."""
        return fold_splits(self.folds[self.first_images])

    @property
    def class_counts(self) -> dict[str, int]:
        """How many samples each class has."""
        counts = Counter(self.of_samples(self.roles["label"]))
        return {name: counts[name] for name in self.classes}

    def subset(self, chosen: np.ndarray | Sequence[int]) -> "Cohort":
        """The images that a mask or a list of rows chooses."""
        rows = np.arange(len(self))[np.asarray(chosen)].tolist() if len(chosen) else []
        return replace(
            self,
            columns={name: [cells[row] for row in rows] for name, cells in self.columns.items()},
            groups=np.unique(self.groups[rows], return_inverse=True)[1],
            locked=self.locked[rows],
            folds=self.folds[rows],
            digests=[self.digests[row] for row in rows],
            images=[self.images[row] for row in rows] if self.images else (),
        )

    def searched(self) -> "Cohort":
        """The images outside the test set."""
        return self.subset(~self.locked) if self.locked.any() else self

    def column_for(self, name: str, *, option: str) -> str:
        """The column that a user means: 'patient' is the patients' column, whatever its heading."""
        if column := headings.match_column(self.columns, name):
            return column
        kind = headings.id_kind(name) or folded(name)
        for role, column in self.roles.items():
            if role == ("patient" if kind == "case" else kind):
                return column
        return headings.require_column(self.columns, name, option=option)

    def require_ids(self, column: str, mend: str, problems: Problems) -> None:
        pairs = zip(self.names, self.columns[column], strict=True)
        if empty := [name for name, cell in pairs if not cell]:
            message = f"{column!r} is empty for {count_of(len(empty), 'image')}. {mend}:"
            problems.error(message, empty)

    def fingerprint(self) -> dict[str, str]:
        """Digests of what must stay the same for two scores to be comparable."""
        parts = {
            "images": self.digests,
            "labels": ([name.casefold() for name in self.classes], self.labels.tolist()),
            "groups": self.groups.tolist(),
            "folds": None if (self.folds == NO_FOLD).all() else self.folds.tolist(),
            "positive class": self.positive_index,
        }
        if self.unit:
            parts["units"] = self.sample_of_image.tolist()
        return {
            name: hashlib.sha256(ascii(part).encode()).hexdigest()[:16]
            for name, part in parts.items()
        }

    def __str__(self) -> str:
        counted = f"{len(self)} {'synthetic images' if self.synthetic else 'images'}"
        if self.unit:
            counted += f" of {count_of(len(self.first_images), headings.noun_for(self.unit))}"
        grouping = "no patient grouping"
        if self.group_column:
            grouping = f"{len(set(self.groups.tolist()))} groups by {self.group_column!r}"
        return f"{counted} ({class_counts(self.class_counts)}), {grouping}"
