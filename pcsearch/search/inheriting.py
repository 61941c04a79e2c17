"""`--start-from`: what a new study takes over from an earlier one."""

import logging
from dataclasses import dataclass

from pcsearch.config.dimensions import Params, Range
from pcsearch.data.roster import Lock
from pcsearch.errors import InputError, listing
from pcsearch.study.lineage import lock_of
from pcsearch.study.settings import Settings
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, ranked

INHERITED = 5
logger = logging.getLogger("pcsearch")


@dataclass(frozen=True)
class Inheritance:
    """An earlier study, its best trials, and the patients that it has searched or locked."""

    study: Study
    best: list[Trial]
    lock: Lock

    @classmethod
    def of(cls, study: Study) -> "Inheritance":
        best = ranked(trial for trial in study.trials() if trial.searched)[:INHERITED]
        if not best:
            raise InputError(
                f"--start-from: no searched trial of {study.name!r} has finished, so there is "
                "nothing to start from. Drop it."
            )
        return cls(study, best, lock_of(study))

    def points(self, settings: Settings) -> list[Params]:
        """The best trials' settings that the new study can try. Any other is named."""
        dimensions = settings.searched_space.dimensions(settings.effort)
        points, changes = [], []
        for trial in self.best:
            point = _point(self.study, trial)
            lacking = [
                f"{name} {value}"
                for name, value in point.items()
                if name in dimensions and not _offers(dimensions[name], value)
            ]
            if not _offers(dimensions["network"], point["network"]):
                changes.append(f"{trial} is left out: the space lacks its network")
                continue
            if lacking:
                changes.append(f"{trial} gets other values for {listing(lacking)}")
            points.append(point)
        if not points:
            raise InputError(
                f"--start-from: this space has none of the networks of the best trials of "
                f"{self.study.name!r}. Drop --space to keep that study's own, or drop --start-from."
            )
        if changes:
            logger.warning(
                f"This space, at {settings.effort} effort, cannot hold all the best trials of "
                f"{self.study.name!r}:\n    " + "\n    ".join(changes)
            )
        return points


def refuse_other_origin(study: Study, start_from: str) -> None:
    """A study that exists may name the one that it did start from, and no other."""
    # Format 1 stored the trials that a study took, and not whose they were.
    origin = study.settings.start_from or (start_from if study.settings.inherited else None)
    if origin == start_from != study.name:
        return
    raise InputError(
        f"The study {study.name!r} exists already, and was not started from {start_from!r}. "
        "Drop --start-from to resume it, or name a new study with --study NAME."
    )


def _point(study: Study, trial: Trial) -> Params:
    settings = study.settings
    return settings.searched_space.fixed_values(settings.effort) | trial.stored.params


def _offers(dimension: list[object] | Range, value: object) -> bool:
    if not isinstance(dimension, Range):
        return value in dimension
    if not isinstance(value, int | float) or not dimension.low <= value <= dimension.high:
        return False
    steps = (value - dimension.low) / dimension.step if dimension.step else 0
    return abs(steps - round(steps)) < 1e-8
