"""A study's SQLite database: Optuna's tables, with ours beside them."""

import re
import warnings
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import sqlalchemy as sql
from optuna.distributions import BaseDistribution, distribution_to_json, json_to_distribution
from optuna.storages import RDBStorage
from optuna.trial import TrialState

from pcsearch.candidate import Candidate, Effort, Seed
from pcsearch.data.source import Data
from pcsearch.documents import Document
from pcsearch.errors import InputError, choices_hint, listing
from pcsearch.files import replacing
from pcsearch.search.space import Params, Space
from pcsearch.search.trials import CANDIDATE_KEY, Trial, winner
from pcsearch.training.metrics import metric_name
from pcsearch.training.scores import FoldResult, Scores

STUDIES = Path("studies")
DATABASE = "study.db"
_SETTINGS_KEY = "pcsearch:settings"
_DISTRIBUTIONS_KEY = "pcsearch:distributions"

_TABLES = sql.MetaData()
IMAGES = sql.Table(
    "pcsearch_images",
    _TABLES,
    sql.Column("position", sql.Integer, primary_key=True, autoincrement=False),
    sql.Column("image", sql.Text, nullable=False),
    sql.Column("label", sql.Text, nullable=False),
    sql.Column("group_id", sql.Integer, nullable=False),
    sql.Column("fold", sql.Integer, nullable=False),
)
FOLDS = sql.Table(
    "pcsearch_folds",
    _TABLES,
    sql.Column("trial", sql.Integer, primary_key=True),
    sql.Column("fold", sql.Integer, primary_key=True),
    sql.Column("probabilities", sql.JSON, nullable=False),
    sql.Column("metrics", sql.JSON, nullable=False),
    sql.Column("training_images", sql.Integer, nullable=False),
    sql.Column("seconds", sql.Double, nullable=False),
)

optuna.logging.set_verbosity(optuna.logging.WARNING)


class Settings(Document):
    """What a study was started with, and what it found in its data."""

    data: Data
    space: Space
    effort: Effort
    seed: Seed
    baselines: list[str]
    pretrain_data: Data | None
    pretrained: list[Path]
    weights: Path | None
    fingerprint: dict[str, str]
    description: str
    classes: list[str]
    positive: str | None
    folds: int
    no_skill_f1: float
    synthetic: bool


class Study:
    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.name
        try:
            self.storage = _connect(folder / DATABASE)
            self._id = self.storage.get_all_studies()[0]._study_id
            attributes = self.storage.get_study_system_attrs(self._id)
            settings, distributions = attributes[_SETTINGS_KEY], attributes[_DISTRIBUTIONS_KEY]
        except (sql.exc.DatabaseError, LookupError) as error:
            raise InputError(
                f"{folder / DATABASE} is not a readable pcsearch study ({error.args[0]}). Restore "
                "it from a copy, or start another with --study NAME."
            ) from None
        self.settings = Settings.parse(settings, origin=f"The study {self.name!r}")
        self._distributions = {k: json_to_distribution(v) for k, v in distributions.items()}

    @classmethod
    def create(
        cls,
        folder: Path,
        settings: Settings,
        distributions: dict[str, BaseDistribution],
        images: list[dict[str, Any]],
    ) -> "Study":
        # Built aside and moved in, so that a kill never leaves half a study.
        with replacing(folder / DATABASE) as scratch:
            storage = _connect(scratch)
            study_id = storage.create_new_study([optuna.study.StudyDirection.MAXIMIZE], folder.name)
            encoded = {name: distribution_to_json(d) for name, d in distributions.items()}
            storage.set_study_system_attr(study_id, _DISTRIBUTIONS_KEY, encoded)
            storage.set_study_system_attr(study_id, _SETTINGS_KEY, settings.model_dump(mode="json"))
            with warnings.catch_warnings(action="ignore"):
                named = optuna.load_study(study_name=folder.name, storage=storage)
                named.set_metric_names([metric_name(settings.positive)])
            storage.set_study_user_attr(study_id, "data", settings.description)
            storage.set_study_user_attr(study_id, "effort", settings.effort)
            _TABLES.create_all(storage.engine)
            with storage.engine.begin() as connection:
                connection.execute(IMAGES.insert(), images)
            storage.remove_session()
            storage.engine.dispose()
        return cls(folder)

    def update(self, settings: Settings) -> None:
        self.storage.set_study_system_attr(
            self._id, _SETTINGS_KEY, settings.model_dump(mode="json")
        )
        self.settings = settings

    def trials(self) -> list[Trial]:
        stored = self.storage.get_all_trials(self._id, deepcopy=False)
        trials = {trial.number: Trial(trial, Scores()) for trial in stored}
        with self.storage.engine.connect() as connection:
            for row in connection.execute(FOLDS.select().order_by(FOLDS.c.fold)):
                # A running search may have added a trial since they were read.
                if row.trial in trials:
                    probabilities = np.array(row.probabilities)
                    trials[row.trial].scores.append(
                        FoldResult(
                            row.fold, probabilities, row.metrics, row.training_images, row.seconds
                        )
                    )
        return list(trials.values())

    def best(self) -> Trial | None:
        return winner(self.trials())

    def start_trial(self, candidate: Candidate, params: Params, **attributes: Any) -> Trial:
        """Written in one transaction: a trial seen without parameters blanks the dashboard."""
        shown = {name: value for name, value in params.items() if name in self._distributions}
        # Optuna's `best_trial` passes over trials that break a constraint.
        constraints = {"baseline": float("baseline" in attributes)}
        template = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params=shown,
            distributions={
                name: _holding(self._distributions[name], shown[name]) for name in shown
            },
            user_attrs={
                "network": str(candidate.network),
                "pretrained": candidate.pretrained is not None,
                **attributes,
            },
            system_attrs={CANDIDATE_KEY: candidate.model_dump(mode="json")},
            constraints=constraints,
        )
        template.datetime_start = datetime.now()
        trial_id = self.storage.create_new_trial(self._id, template)
        return Trial(self.storage.get_trial(trial_id), Scores())

    def add_fold(self, trial: Trial, result: FoldResult) -> None:
        row = vars(result) | {"trial": trial.number, "probabilities": result.probabilities.tolist()}
        with self.storage.engine.begin() as connection:
            connection.execute(FOLDS.insert(), row)
        trial.scores.append(result)
        self.storage.set_trial_intermediate_value(
            trial.stored._trial_id, result.fold, trial.scores.f1
        )

    def finish_trial(self, trial: Trial, state: TrialState, *, failure: str | None = None) -> None:
        trial_id = trial.stored._trial_id
        if failure:
            self.storage.set_trial_user_attr(trial_id, "failure", failure)
        self.storage.set_trial_user_attr(
            trial_id, "fold_f1", [round(f, 4) for f in trial.scores.fold_f1]
        )
        self.storage.set_trial_state_values(trial_id, state, None if failure else [trial.value])
        trial.stored = self.storage.get_trial(trial_id)


def study_folder(name: str, root: str | Path) -> Path:
    if not re.fullmatch(r"[^\W_][\w.+=-]{0,99}", name):
        raise InputError(
            f"{name!r} cannot be a study's name. Use up to 100 letters, digits and . _ + = -, "
            "starting with a letter or digit."
        )
    return Path(root) / name


def open_study(name: str | None = None, *, root: str | Path = STUDIES) -> Study:
    """The named study, or the only one."""
    present = sorted(file.parent.name for file in Path(root).glob(f"*/{DATABASE}"))
    if not present:
        raise InputError(f"There is no study in {root}/. Start one with `pcsearch run`.")
    if name is None and len(present) > 1:
        raise InputError(f"There are several studies: {listing(present)}. Name one with --study.")
    if name is not None and name not in present:
        raise InputError(f"There is no study {name!r}. {choices_hint(name, present)}")
    return Study(Path(root) / (name or present[0]))


def _connect(file: Path) -> RDBStorage:
    url = sql.URL.create("sqlite", database=str(file.resolve()))
    return RDBStorage(url.render_as_string(), engine_kwargs={"connect_args": {"timeout": 60}})


def _holding(distribution: BaseDistribution, value: Any) -> BaseDistribution:
    """A baseline's value may lie outside the searched range, which Optuna would refuse."""
    if isinstance(
        distribution, optuna.distributions.FloatDistribution
    ) and not distribution._contains(value):
        low, high = min(distribution.low, value), max(distribution.high, value)
        return optuna.distributions.FloatDistribution(low, high, log=distribution.log)
    return distribution
