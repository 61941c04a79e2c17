"""What a study was started with, and what it found in its data."""

import hashlib
import platform
from collections.abc import Iterable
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
from pcsearch.data.checks.census import Census
from pcsearch.data.cohort import Cohort
from pcsearch.data.roster import Lock
from pcsearch.data.source import Data
from pcsearch.evaluation.metrics import no_skill_f1

Objective = Literal["f1", "f1+cost"]
_LIBRARIES = ("pcsearch", "torch", "timm", "optuna", "scikit-learn", "numpy")


class Settings(Document):
    """A study's terms, and what it found in its data.

    `lock` holds all that this study and its `forebears` searched or locked. `outer_fold` marks an
    inner search of a nested study, which never sees that fold. After `--update`, `data` is the
    study's own table, and `first_read` has the options that read the user's files. Paths were
    right when the study lay in `folder`, and `tables` gives the checksum of each that was read.
    """

    data: Data
    space: Space
    effort: Effort
    seed: Seed
    objective: Objective
    inherited: list[Params]
    start_from: str | None = None
    forebears: list[str] = Field(default_factory=list)
    first_read: Data | None = None
    lock: Lock = Field(repr=False)
    folder: Path | None
    tables: dict[Path, str]
    stores_cohort: bool = True
    baselines: list[str]
    pretrain_data: Data | None
    pretrained: list[Path]
    weights: Path | None
    outer_fold: int | None
    fingerprint: dict[str, str]
    description: str
    census: Census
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
    def searched_space(self) -> Space:
        """The space, less what these images are too small for."""
        commonest = next(iter(self.census.sizes))
        return self.space.for_images_of(max(map(int, commonest.split("x"))))

    def distributions(self) -> dict[str, BaseDistribution]:
        return self.searched_space.distributions(self.effort)


def settings_from_data(cohort: Cohort, census: Census) -> dict[str, Any]:
    """The settings that come from the searched images."""
    scored = [cohort.samples.labels[rows] for _, rows in cohort.splits]
    return {
        "fingerprint": cohort.fingerprint(),
        "description": str(cohort),
        "census": census,
        "classes": cohort.classes,
        "positive": cohort.positive,
        "folds": len(scored),
        "no_skill_f1": no_skill_f1(scored, positive=cohort.positive_index),
        "synthetic": cohort.synthetic,
    }


def checksums(files: Iterable[Path]) -> dict[Path, str]:
    return {file.resolve(): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def versions() -> dict[str, str]:
    return {"Python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
