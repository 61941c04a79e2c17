"""Finding the study that a run means, settling its settings, and creating it if it is new."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pcsearch.config.recipe import Effort
from pcsearch.config.space import load_space
from pcsearch.data import sample_table
from pcsearch.data.checks import Checked, check
from pcsearch.data.cohort import Cohort
from pcsearch.data.demo import demo_data
from pcsearch.data.roster import Lock
from pcsearch.data.source import Data
from pcsearch.errors import InputError, listing
from pcsearch.files import write_csv
from pcsearch.search.baselines import all_baselines, select_baselines, with_room_for_baselines
from pcsearch.search.inheriting import Inheritance, refuse_other_origin
from pcsearch.search.request import Request, default_space
from pcsearch.study.cohorts import sample_columns
from pcsearch.study.locations import FOLDS_FILE, TABLE_FILE
from pcsearch.study.names import default_name
from pcsearch.study.rereading import reread
from pcsearch.study.rescoring import TEST_SCORES
from pcsearch.study.resuming import refuse_conflicts, refuse_other_splits
from pcsearch.study.settings import Settings, checksums, settings_from_data, versions
from pcsearch.study.storage import Study

# What a study keeps for life.
_TERMS = ("space", "effort", "seed", "objective", "pretrain_data", "pretrained", "start_from")
logger = logging.getLogger("pcsearch")


class NameTakenError(InputError):
    """Another run has just started a study of this name, on other data."""


@dataclass(frozen=True)
class StudyPlan:
    """A study that is about to start, or to resume if it is `existing`. Nothing is written yet.

    `cohort` is the part of `whole` that is searched. `fields` are its settings, as far as they are
    known before the device is.
    """

    request: Request
    name: str
    whole: Cohort
    cohort: Cohort
    fields: dict[str, Any]
    existing: Study | None = None
    inheritance: Inheritance | None = None

    @classmethod
    def of(cls, request: Request) -> Self:
        location = request.location
        if request.study and (existing := location.find(request.study)):
            return cls.resuming(request, existing, request.source)
        source = with_default_path(request)
        if not request.study and (existing := location.find_by_data(source)):
            return cls.resuming(request, existing, source)
        terms = request.terms(source.unit)
        inheritance = (
            Inheritance.of(location.open(request.start_from)) if request.start_from else None
        )
        checked = check(
            source, seed=request.seed or 0, lock=inheritance.lock if inheritance else None
        )
        checked.require_usable()
        if not request.study and (existing := location.left_behind(checked.cohort)):
            return cls.resuming(request, existing, source)
        return cls.starting(
            request, request.study or default_name(source), checked, terms, inheritance
        )

    @classmethod
    def starting(
        cls,
        request: Request,
        name: str,
        checked: Checked,
        terms: dict[str, Any],
        inheritance: Inheritance | None,
    ) -> Self:
        fields: dict[str, Any] = {
            "data": checked.data.absolute(),
            "space": load_space(default_space(checked.cohort.unit)),
            "seed": 0,
            "objective": "f1",
            "inherited": [],
            "lock": (inheritance.lock if inheritance else Lock()).with_sides_of(checked.whole),
            "folder": request.location.folder(name).resolve(),
            "tables": checksums(checked.problems.account.sources),
            "baselines": [],
            "pretrain_data": None,
            "pretrained": [],
            "weights": None,
            "outer_fold": None,
            "versions": versions(),
        }
        if inheritance:
            earlier = inheritance.study
            fields["start_from"] = earlier.name
            fields["forebears"] = [*earlier.settings.forebears, earlier.key]
            if bool(earlier.settings.census.unit) == bool(checked.cohort.unit):
                fields["space"] = earlier.settings.space
        fields |= settings_from_data(checked.cohort, checked.census) | terms
        return cls(request, name, checked.whole, checked.cohort, fields, inheritance=inheritance)

    @classmethod
    def resuming(cls, request: Request, study: Study, source: Data) -> Self:
        if request.start_from:
            refuse_other_origin(study, request.start_from)
        refuse_conflicts(study, request.terms(study.settings.census.unit))
        refuse_other_splits(study, source)
        _refuse_more_after_unlock(study, request.trials)
        whole, cohort, settings = reread(study, source)
        return cls(request, study.name, whole, cohort, dict(settings), existing=study)

    @property
    def weights(self) -> Path | None:
        return (
            Path(self.request.weights).resolve() if self.request.weights else self.fields["weights"]
        )

    def settings(self, default_effort: Effort) -> Settings:
        fields = {"effort": default_effort} | self.fields | {"weights": self.weights}
        settings, selection = Settings.parse(fields, origin="An option"), self.request.baselines
        if self.inheritance:
            settings = settings.changed(inherited=self.inheritance.points(settings))
        if self.existing is None:
            # The papers' systems learn a label for each image.
            return _with_baselines(
                settings, selection or ("none" if self.whole.unit else "default")
            )
        if selection is None:
            return settings
        if select_baselines(selection, settings.effort):
            return _with_baselines(settings, selection)
        begun = {trial.baseline for trial in self.existing.trials() if not trial.failure}
        return settings.changed(baselines=[name for name in settings.baselines if name in begun])

    def save(self, settings: Settings) -> Study:
        if study := self.existing:
            study.update(settings, self.whole)
        else:
            study = self._create(settings)
        # In a database server, a study has a folder only for the table that an update names.
        if self.request.storage is None or settings.first_read:
            sample_table.write(self.whole, study.folder / TABLE_FILE)
        if self.request.storage is None:
            cells = sample_columns(study) | {"group_id": study.samples.groups.tolist()}
            write_csv(study.folder / FOLDS_FILE, [list(cells), *zip(*cells.values(), strict=True)])
        return study

    def _create(self, settings: Settings) -> Study:
        location, distributions = (
            self.request.location,
            with_room_for_baselines(settings.distributions()),
        )
        study = Study.create(
            location.database(self.name),
            self.name,
            location.folder(self.name),
            settings,
            self.whole,
            distributions,
        )
        # If another run was first, it may have other data or terms.
        if study.settings.fingerprint != settings.fingerprint:
            raise NameTakenError(
                f"Another run has just started the study {self.name!r}, with other data or folds. "
                "Name this one with --study NAME."
            )
        refuse_conflicts(study, {term: getattr(settings, term) for term in _TERMS})
        study.update(study.settings.changed(weights=settings.weights, baselines=settings.baselines))
        return study


def with_default_path(request: Request) -> Data:
    """The request's data. Its path defaults to ./data, to --start-from's, or to the demo set."""
    data = request.source
    if "path" in data.model_fields_set or data.path.exists():
        return data
    if request.start_from:
        return request.location.open(request.start_from).source().changed(**data.given())
    return demo_data(request.location.root / "_demo").changed(**data.given())


def _refuse_more_after_unlock(study: Study, trials: int) -> None:
    if TEST_SCORES in study.outcomes() and trials > sum(t.counted for t in study.trials()):
        raise InputError(
            f"The test set of {study.name!r} has been unlocked, so more trials would be chosen by "
            "someone who has seen it. Start another study with --study NAME, and test its winner "
            "on other images."
        )


def _with_baselines(settings: Settings, selection: str) -> Settings:
    added = [baseline.name for baseline in select_baselines(selection, settings.effort)]
    names = list(dict.fromkeys(settings.baselines + added))
    left_out = [name for name in all_baselines() if name not in names]
    if selection == "default" and left_out:
        logger.info(
            f"Left out as too slow for quick effort: {listing(left_out)}. Add them, now or later, "
            "with --baselines all."
        )
    return settings.changed(baselines=names)
