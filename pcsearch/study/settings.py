"""What a study was started with, and what it found in its data."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from optuna.distributions import BaseDistribution
from pydantic import Field

from pcsearch.config.candidate import Seed
from pcsearch.config.dimensions import Params
from pcsearch.config.documents import Document
from pcsearch.config.recipe import Effort
from pcsearch.config.space import Space
from pcsearch.data.checks.shortcuts import Shortcut
from pcsearch.data.dataset import Dataset
from pcsearch.data.reading.columns import noun_for
from pcsearch.data.source import Data, Lock
from pcsearch.evaluation.metrics import no_skill_f1

Objective = Literal["f1", "f1+cost"]
_LIBRARIES = ("pcsearch", "torch", "timm", "optuna", "scikit-learn", "numpy")


class Settings(Document):
    """`outer_fold` marks an inner search of a nested study, which never sees that fold.

    `data.lock` is the test set, if there is one. `history` holds this study's patients, and all
    that was searched or locked by the studies that it started from. `sample_ids` are the samples'
    patients, as the user writes them. After `--update`, `data` is our own table of both sets, and
    `first_read` has the options with which the user's files were read.
    """

    data: Data
    space: Space
    effort: Effort
    seed: Seed
    objective: Objective
    inherited: list[Params]
    start_from: str | None = None
    first_read: Data | None = None
    history: Lock | None = Field(default=None, repr=False)
    baselines: list[str]
    pretrain_data: Data | None
    pretrained: list[Path]
    weights: Path | None
    outer_fold: int | None
    fingerprint: dict[str, str]
    description: str
    check: dict[str, Any]
    sample_ids: list[str] = Field(default_factory=list, repr=False)
    classes: list[str]
    positive: str | None
    folds: int
    no_skill_f1: float
    synthetic: bool
    versions: dict[str, str]

    @property
    def positive_index(self) -> int | None:
        return None if self.positive is None else self.classes.index(self.positive)

    @property
    def has_patient_ids(self) -> bool:
        return self.check["group_column"] is not None

    @property
    def unit(self) -> str | None:
        """The column whose images are one sample. None where each image is."""
        return self.check.get("unit")

    @property
    def shortcuts(self) -> list[Shortcut]:
        """As they were found when the study last ran."""
        return [Shortcut(**one) for one in self.check.get("shortcuts", [])]

    @property
    def group_noun(self) -> str:
        return noun_for(self.check["group_column"])

    @property
    def sample_noun(self) -> str:
        return noun_for(self.unit)

    @property
    def searched_space(self) -> Space:
        """The space, less what these images are too small for."""
        commonest = next(iter(self.check["sizes"]))
        return self.space.for_images_of(max(map(int, commonest.split("x"))))

    def distributions(self) -> dict[str, BaseDistribution]:
        return self.searched_space.distributions(self.effort)


def settings_from_data(dataset: Dataset) -> dict[str, Any]:
    """The settings that come from the data."""
    scored = [dataset.samples.labels[rows] for _, rows in dataset.splits]
    return {
        "data": stored_source(dataset),
        "fingerprint": dataset.fingerprint(),
        "description": str(dataset),
        "check": {key: value for key, value in dataset.summary().items() if key != "folds"},
        "sample_ids": dataset.sample_ids(),
        "classes": dataset.classes,
        "positive": dataset.positive,
        "folds": len(scored),
        "no_skill_f1": no_skill_f1(scored, positive=dataset.positive_index),
        "synthetic": dataset.synthetic,
    }


def stored_source(dataset: Dataset) -> Data:
    """The data options with which these images, and no others, are read again from anywhere."""
    return dataset.source.absolute().changed(lock=dataset.lock)


def versions() -> dict[str, str]:
    return {"Python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
