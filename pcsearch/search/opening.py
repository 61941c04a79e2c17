"""Finding the study that a run means, settling its settings, and creating it if it is new."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pcsearch.config.recipe import Effort
from pcsearch.config.space import load_space
from pcsearch.data.checking import load
from pcsearch.data.checks.shortcuts import find_shortcuts
from pcsearch.data.dataset import Dataset
from pcsearch.data.demo import demo_data
from pcsearch.data.source import Data
from pcsearch.errors import InputError, listing
from pcsearch.files import write_csv
from pcsearch.search.baselines import all_baselines, select_baselines, with_room_for_baselines
from pcsearch.search.inheriting import Inheritance, history_after, refuse_other_origin
from pcsearch.study.datasets import as_stored, study_dataset
from pcsearch.study.locations import FOLDS_FILE, StudyLocation
from pcsearch.study.names import default_name
from pcsearch.study.rescoring import TEST_SCORES
from pcsearch.study.resuming import refuse_conflicts, refuse_other_splits
from pcsearch.study.settings import Settings, settings_from_data, stored_source, versions
from pcsearch.study.storage import Study

# What a study keeps for life.
_TERMS = ("space", "effort", "seed", "objective", "pretrain_data", "pretrained", "start_from")
logger = logging.getLogger("pcsearch")


@dataclass(frozen=True)
class Request:
    """What a run was given. `terms` holds only those settings that the user chose."""

    name: str | None
    source: Data
    terms: dict[str, Any]
    baselines: str | None
    start_from: str | None
    weights: Path | None
    trials: int


@dataclass(frozen=True)
class Opening:
    """A study that is about to start, or to resume if it is `existing`. Nothing is written yet."""

    location: StudyLocation
    request: Request
    name: str
    dataset: Dataset
    existing: Study | None = None
    inheritance: Inheritance | None = None

    @classmethod
    def find(cls, location: StudyLocation, request: Request) -> "Opening":
        if request.name and (existing := location.find(request.name)):
            return cls._resuming(location, request, existing, request.source)
        source = with_default_path(request.source, location, request.start_from)
        if not request.name and (existing := location.find_by_data(source)):
            return cls._resuming(location, request, existing, source)

        inheritance = None
        if request.start_from:
            inheritance = Inheritance.of(location.open(request.start_from))
        locked_source = source.changed(lock=inheritance.lock) if inheritance else source
        dataset = load(locked_source, seed=request.terms.get("seed", 0))
        if not request.name and (existing := location.left_behind(dataset)):
            return cls._resuming(location, request, existing, source)
        if inheritance:
            inheritance.check_test_set(dataset)
        name = request.name or default_name(source)
        return cls(location, request, name, dataset, inheritance=inheritance)

    @classmethod
    def _resuming(
        cls, location: StudyLocation, request: Request, study: Study, source: Data
    ) -> "Opening":
        if request.start_from:
            refuse_other_origin(study, request.start_from, location)
        refuse_conflicts(study, request.terms)
        refuse_other_splits(study, source)
        _refuse_more_after_unlock(study, request.trials)
        dataset = study_dataset(study, study.settings.data.changed(**source.given()))
        return cls(location, request, study.name, dataset, existing=study)

    @property
    def weights(self) -> Path | None:
        if self.request.weights is None and self.existing:
            return self.existing.settings.weights
        return self.request.weights

    def settings(self, default_effort: Effort) -> Settings:
        if self.existing:
            return self._resumed_settings(self.existing)
        earlier = self.inheritance.study if self.inheritance else None
        defaults: dict[str, Any] = {
            "space": load_space(default_space(self.dataset.unit)),
            "effort": default_effort,
            "seed": 0,
            "objective": "f1",
            "inherited": [],
            "start_from": self.request.start_from,
            "history": history_after(self.dataset, self.inheritance),
            "baselines": [],
            "pretrain_data": None,
            "pretrained": [],
            "weights": self.weights,
            "outer_fold": None,
            "versions": versions(),
        }
        if earlier and bool(earlier.settings.unit) == bool(self.dataset.unit):
            defaults["space"] = earlier.settings.space
        fields = defaults | settings_from_data(self.dataset) | self.request.terms
        settings = Settings.parse(fields, origin="An option")
        if self.inheritance:
            settings = settings.changed(inherited=self.inheritance.points(settings))
        # The papers' systems learn a label for each image.
        usual = "none" if self.dataset.unit else "default"
        return _with_baselines(settings, self.request.baselines or usual)

    def save(self, settings: Settings) -> tuple[Study, Dataset]:
        study = self.existing or self._create(settings)
        # Another run may have created it a moment ago.
        dataset = as_stored(study, self.dataset)
        may_change = {"data", "weights", "baselines", "check"}
        study.update(study.settings.changed(**{key: getattr(settings, key) for key in may_change}))
        folds_file = study.folder / FOLDS_FILE
        if self.location.storage is None and not (self.existing and folds_file.exists()):
            _write_folds(study, folds_file)
        return study, dataset

    def _resumed_settings(self, study: Study) -> Settings:
        data = stored_source(self.dataset).changed(
            lock=study.settings.data.lock or self.dataset.lock
        )
        # The table may have gained a column, such as the hospital, since the study began.
        shortcuts = [shortcut.model_dump() for shortcut in find_shortcuts(self.dataset)]
        check = study.settings.check | {"shortcuts": shortcuts}
        settings = study.settings.changed(data=data, weights=self.weights, check=check)
        selection = self.request.baselines
        if selection is None:
            return settings
        if select_baselines(selection, settings.effort):
            return _with_baselines(settings, selection)
        begun = {trial.baseline for trial in study.trials() if not trial.failure}
        return settings.changed(baselines=[name for name in settings.baselines if name in begun])

    def _create(self, settings: Settings) -> Study:
        study = Study.create(
            self.location.database(self.name),
            self.name,
            self.location.folder(self.name),
            settings,
            self.dataset,
            with_room_for_baselines(settings.distributions()),
        )
        # If another run was first, it may have set other terms.
        refuse_conflicts(study, {term: getattr(settings, term) for term in _TERMS})
        refuse_other_splits(study, self.dataset.source)
        return study


def default_space(unit: str | None) -> str:
    return "default" if unit is None or unit.lower() == "image" else "patients"


def with_default_path(data: Data, location: StudyLocation, start_from: str | None) -> Data:
    """Without a path: ./data; or the data of the study to start from; or else the demo set."""
    if "path" in data.model_fields_set or data.path.exists():
        return data
    if start_from:
        return location.open(start_from).settings.data.changed(**data.given())
    return demo_data(location.root / "_demo").changed(**data.given())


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


def _write_folds(study: Study, file: Path) -> None:
    cells = study.sample_columns() | {"group_id": study.images.groups.tolist()}
    write_csv(file, [list(cells), *zip(*cells.values(), strict=True)])
