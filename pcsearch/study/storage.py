"""One study in its database: reading it, and the few writes that workers make."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import optuna
import sqlalchemy as sql
from optuna.distributions import (
    BaseDistribution,
    FloatDistribution,
    distribution_to_json,
    json_to_distribution,
)
from optuna.exceptions import DuplicatedStudyError, UpdateFinishedTrialError
from optuna.storages import RDBStorage
from optuna.trial import TrialState

from pcsearch.config.candidate import Candidate
from pcsearch.config.dimensions import Params
from pcsearch.data.cohort import Cohort
from pcsearch.data.samples import Samples, bag_digest
from pcsearch.data.source import Data
from pcsearch.errors import InputError
from pcsearch.evaluation.metrics import metric_name
from pcsearch.evaluation.scores import FoldResult, Scores
from pcsearch.study.claims import ClaimLostError, Claims
from pcsearch.study.database import Database
from pcsearch.study.migration import current_settings
from pcsearch.study.renaming import prevent_renaming, require_not_renamed
from pcsearch.study.schema import COHORTS, FOLDS, IMAGES, STUDIES, TABLES
from pcsearch.study.settings import Settings
from pcsearch.study.stored_cohort import as_stored
from pcsearch.study.trials import CANDIDATE_KEY, SLOT_KEY, Trial, directions, winner

if TYPE_CHECKING:
    import pandas as pd

INNER_MARK = "/without-fold-"
_OUTCOME_KEY = "pcsearch:outcome:"
_CONSTRAINT_LIST_KEY = "constraints"


class Study:
    """One study. `key` is its name in the database, and `folder` takes its other files."""

    def __init__(self, database: Database, key: str, folder: Path) -> None:
        self.database = database
        self.key = key
        self.folder = folder
        self.name = folder.name
        (row,) = database.execute(STUDIES.select().where(STUDIES.c.study == key))
        self.settings = Settings.parse(
            current_settings(row.settings, lambda: self.sample_digests),
            origin=f"The study {self.name!r}",
        )
        self._distributions = {
            name: json_to_distribution(text) for name, text in row.distributions.items()
        }
        self.id = database.attempt(lambda: database.optuna.get_study_id_from_name(key))
        # This wrapper reads a finished trial only once.
        self._reader = optuna.storages.get_storage(database.optuna)
        self._trials: list[Trial] = []

    @classmethod
    def create(
        cls,
        database: Database,
        key: str,
        folder: Path,
        settings: Settings,
        whole: Cohort,
        distributions: dict[str, BaseDistribution],
    ) -> "Study":
        """If another worker was first, its study is returned: check that it is the one meant."""
        samples = whole.searched().samples
        study_row = {
            "study": key,
            "settings": settings.model_dump(mode="json"),
            "distributions": {
                name: distribution_to_json(distribution)
                for name, distribution in distributions.items()
            },
        }
        images = [
            {
                "study": key,
                "position": row,
                "image": name,
                "digest": bag_digest(samples.bags[row]),
                "label": samples.classes[samples.labels[row]],
                "group_id": int(samples.groups[row]),
                "fold": int(samples.folds[row]),
            }
            for row, name in enumerate(samples.names)
        ]
        pending = True

        def write(connection: sql.Connection) -> None:
            nonlocal pending
            if pending:
                for table in TABLES.sorted_tables:  # left by a study that the dashboard deleted
                    connection.execute(table.delete().where(table.c.study == key))
                connection.execute(STUDIES.insert(), study_row)
                connection.execute(IMAGES.insert(), images)
                connection.execute(
                    COHORTS.insert(), {"study": key, "content": as_stored(whole, folder)}
                )
                pending = False

        def create() -> None:
            nonlocal pending
            pending = True
            with suppress(DuplicatedStudyError), database.joining(write) as storage:
                storage.create_new_study(directions(settings.objective), key)

        database.create_tables()
        require_not_renamed(database, key)
        prevent_renaming(database)
        database.attempt(create)
        if key not in database.names():
            raise InputError(f"{database} has another program's study {key!r}. Pass --study NAME.")
        study = cls(database, key, folder)
        database.attempt(study._label_for_dashboard)
        return study

    def _label_for_dashboard(self) -> None:
        study = self.to_optuna()
        settings = self.settings
        names = [metric_name(settings.positive), "GFLOP an image"]
        with warnings.catch_warnings(action="ignore"):
            study.set_metric_names(names[: len(study.directions)])
        study.set_user_attr("data", settings.description)
        study.set_user_attr("effort", settings.effort)

    def update(self, settings: Settings, whole: Cohort | None = None) -> None:
        """Store other settings, and with them any new state of the cohort."""
        changes: list[sql.Executable] = []
        if whole is not None:
            self.database.create_tables()
            content = as_stored(whole, self.folder)
            changes.append(COHORTS.delete().filter_by(study=self.key))
            changes.append(COHORTS.insert().values(study=self.key, content=content))
        if settings != self.settings:
            change = STUDIES.update().values(settings=settings.model_dump(mode="json"))
            changes.append(change.filter_by(study=self.key))
        self.database.execute(*changes)
        self.settings = settings

    def located(self, path: Path) -> Path:
        """Where a stored path is now, if it has moved together with the study."""
        then = self.settings.folder
        if then is None or then.drive != path.drive:
            return path
        moved = Path(os.path.normpath(self.folder.resolve() / os.path.relpath(path, then)))
        return moved if moved.exists() else path

    def source(self, data: Data | None = None) -> Data:
        """The study's data options, or others that it stored, with their paths as they are now."""
        data = data or self.settings.data
        return data.changed(path=self.located(data.path), clinical=map(self.located, data.clinical))

    @cached_property
    def _sample_rows(self) -> list[sql.Row]:
        query = IMAGES.select().where(IMAGES.c.study == self.key).order_by(IMAGES.c.position)
        return self.database.execute(query)

    @property
    def sample_digests(self) -> list[str]:
        return [row.digest for row in self._sample_rows]

    @cached_property
    def samples(self) -> Samples:
        """What the study scores, in the order of its stored predictions, without the images."""
        rows, classes = self._sample_rows, self.settings.classes
        number = {name: index for index, name in enumerate(classes)}
        return Samples(
            bags=[],
            labels=np.array([number[row.label] for row in rows]),
            groups=np.array([row.group_id for row in rows]),
            classes=classes,
            positive=self.settings.positive,
            names=[row.image for row in rows],
            folds=np.array([row.fold for row in rows]),
        )

    def out_of_fold(self, scores: Scores) -> np.ndarray:
        """Each sample's probabilities from the model that did not train on it."""
        folds = self.samples.folds
        probabilities = np.full((len(folds), scores[0].probabilities.shape[1]), np.nan)
        for result in scores:
            probabilities[folds == result.fold] = result.probabilities
        return probabilities

    def trials(self, *, refresh: bool = True) -> list[Trial]:
        """The trials by number. Without `refresh`, they are as last read or written here."""
        if not refresh:
            return list(self._trials)
        stored = self.database.attempt(lambda: self._reader.get_all_trials(self.id, deepcopy=False))
        known = len(self._trials)
        running = [trial.number for trial in self._trials if trial.running]
        wanted = (FOLDS.c.trial >= known) | FOLDS.c.trial.in_(running)
        query = FOLDS.select().where(FOLDS.c.study == self.key, wanted).order_by(FOLDS.c.fold)
        scores: dict[int, Scores] = defaultdict(Scores)
        for row in self.database.execute(query):
            probabilities = np.array(row.probabilities)
            scores[row.trial].append(
                FoldResult(row.fold, probabilities, row.metrics, row.training_images, row.seconds)
            )
        for number in running:
            self._trials[number] = Trial(stored[number], scores[number])
        self._trials += [Trial(trial, scores[trial.number]) for trial in stored[known:]]
        return list(self._trials)

    def best(self) -> Trial | None:
        return winner(self.trials())

    def to_optuna(self) -> optuna.Study:
        return optuna.load_study(study_name=self.key, storage=self.database.optuna)

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each trial, with columns such as `f1`, `params.dropout` and `metrics.auc`."""
        import pandas as pd

        return pd.json_normalize([trial.summary() for trial in self.trials()])

    def outcomes(self) -> dict[str, Any]:
        """Results that belong to no trial: those of nested folds and of the locked test set."""
        attributes = self.database.attempt(lambda: self._reader.get_study_system_attrs(self.id))
        return {
            key.removeprefix(_OUTCOME_KEY): outcome
            for key, outcome in attributes.items()
            if key.startswith(_OUTCOME_KEY)
        }

    def record(self, name: str, outcome: dict[str, Any]) -> None:
        key = _OUTCOME_KEY + name
        self.database.attempt(lambda: self._reader.set_study_system_attr(self.id, key, outcome))

    def start_trial(
        self, claims: Claims, slot: str, candidate: Candidate, params: Params, **attributes: Any
    ) -> Trial | None:
        """Start a trial, and return it, unless another worker has the slot.

        Written in one transaction: a trial seen without parameters blanks the dashboard.
        """
        shown = {name: value for name, value in params.items() if name in self._distributions}
        template = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params=shown,
            distributions={
                name: _holding(self._distributions[name], shown[name]) for name in shown
            },
            user_attrs={"network": str(candidate.network), **attributes},
            system_attrs={
                CANDIDATE_KEY: candidate.model_dump(mode="json"),
                SLOT_KEY: slot,
                **_constraint("baseline", broken="baseline" in attributes),
            },
        )
        template.datetime_start = datetime.now()

        def start() -> None:
            with self.database.joining(lambda connection: claims.take(connection, slot)) as storage:
                storage.create_new_trial(self.id, template)

        try:
            self.database.attempt(start)
        except sql.exc.IntegrityError:
            return None
        return next(trial for trial in reversed(self.trials()) if trial.slot == slot)

    def set_candidate(self, claims: Claims, trial: Trial, candidate: Candidate) -> Trial:
        content = candidate.model_dump(mode="json")
        trial_id = self._id_of(trial)
        self._write(
            claims, lambda storage: storage.set_trial_system_attr(trial_id, CANDIDATE_KEY, content)
        )
        return self.trials()[trial.number]

    def add_folds(self, claims: Claims, trial: Trial, results: list[FoldResult]) -> Trial:
        """Store folds in one transaction, since those fitted together cannot be resumed apart."""
        rows = [
            vars(result)
            | {"study": self.key, "trial": trial.number}
            | {"probabilities": result.probabilities.tolist()}
            for result in results
        ]
        trial_id = self._id_of(trial)
        longer = replace(trial, scores=Scores([*trial.scores, *results]))

        def insert(connection: sql.Connection) -> None:
            # A connection can drop after the commit, and the write is then made again.
            written = FOLDS.delete().filter_by(study=self.key, trial=trial.number)
            connection.execute(written.where(FOLDS.c.fold >= results[0].fold))
            connection.execute(FOLDS.insert(), rows)

        def report(storage: RDBStorage) -> None:
            storage.set_trial_intermediate_value(trial_id, results[-1].fold, longer.scores.f1)

        self._write(claims, report, insert)
        self._trials[trial.number] = longer
        return longer

    def finish_trial(
        self, claims: Claims, trial: Trial, state: TrialState, *, failure: str | None = None
    ) -> Trial:
        trial_id = self._id_of(trial)

        def finish(storage: RDBStorage) -> None:
            if failure:
                storage.set_trial_user_attr(trial_id, "failure", failure)
            elif not trial.scores.skilled:
                for key, value in _constraint("no_skill", broken=True).items():
                    storage.set_trial_system_attr(trial_id, key, value)
            rounded = [round(f1, 4) for f1 in trial.scores.fold_f1]
            storage.set_trial_user_attr(trial_id, "fold_f1", rounded)
            values = None if failure else trial.values(self.settings.objective)
            storage.set_trial_state_values(trial_id, state, values)

        self._write(claims, finish)
        return self.trials()[trial.number]

    def _id_of(self, trial: Trial) -> int:
        find = self._reader.get_trial_id_from_study_id_trial_number
        return self.database.attempt(lambda: find(self.id, trial.number))

    def _write(
        self,
        claims: Claims,
        write: Callable[[RDBStorage], object],
        ours: Callable[[sql.Connection], None] | None = None,
    ) -> None:
        def first(connection: sql.Connection) -> None:
            claims.confirm(connection)
            if ours:
                ours(connection)

        def run() -> None:
            with self.database.joining(first) as storage:
                write(storage)

        try:
            self.database.attempt(run)
        except UpdateFinishedTrialError:
            raise ClaimLostError from None


def _constraint(name: str, *, broken: bool) -> dict[str, Any]:
    """A trial's system attributes. Optuna's `best_trial` passes over those that break one."""
    value = float(broken)
    named = optuna.trial.create_trial(value=0, constraints={name: value}).system_attrs
    # optuna-dashboard reads only the older form, a list without names.
    return named | {_CONSTRAINT_LIST_KEY: [value]}


def _holding(distribution: BaseDistribution, value: Any) -> BaseDistribution:
    """A baseline's value may lie outside the searched range, which Optuna would refuse."""
    if not isinstance(distribution, FloatDistribution):
        return distribution
    try:
        optuna.trial.create_trial(value=0, params={"": value}, distributions={"": distribution})
    except ValueError:
        low = min(distribution.low, value)
        high = max(distribution.high, value)
        return FloatDistribution(low, high, log=distribution.log)
    return distribution
