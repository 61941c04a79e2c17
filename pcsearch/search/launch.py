"""`run`: start or resume a study."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pcsearch.config.candidate import Effort
from pcsearch.config.space import Params, load_space
from pcsearch.data.checking import load
from pcsearch.data.dataset import Dataset
from pcsearch.data.source import Data, DataLike, as_data
from pcsearch.errors import InputError, listing
from pcsearch.files import write_csv
from pcsearch.search.baselines import all_baselines, select_baselines, with_room_for_baselines
from pcsearch.search.progress import Listener
from pcsearch.study.locations import STUDIES, StudyLocation, default_name, with_default_path
from pcsearch.study.resuming import refuse_changed_data, refuse_conflicts
from pcsearch.study.settings import Objective, Settings, settings_from_data, versions
from pcsearch.study.storage import Study
from pcsearch.study.trials import ranked

INHERITED = 5
logger = logging.getLogger("pcsearch")


def run(
    data: DataLike | None = None,
    *,
    trials: int = 200,
    study: str | None = None,
    space: str | Path | None = None,
    effort: Effort | None = None,
    baselines: str | None = None,
    timeout: float | None = None,
    seed: int | None = None,
    objective: Objective | None = None,
    start_from: str | None = None,
    nested: bool = False,
    pretrain_data: DataLike | None = None,
    pretrained: Sequence[str | Path] = (),
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    weights: str | Path | None = None,
    root: str | Path = STUDIES,
    storage: str | None = None,
    on_progress: Listener | None = None,
) -> Study:
    """Search until the study holds `trials` searched trials. None means the study's own setting."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    location = StudyLocation(Path(root), storage)
    pretraining = as_data(pretrain_data) if pretrain_data else None
    asked: dict[str, Any] = {
        "space": load_space(space) if space else None,
        "effort": effort,
        "seed": seed,
        "objective": objective,
        "pretrain_data": pretraining and pretraining.changed(path=pretraining.path.resolve()),
        "pretrained": sorted(Path(path).resolve() for path in pretrained) or None,
    }
    if baselines:
        select_baselines(baselines, "full")
    name, existing, dataset = _find(location, study, as_data(data) if data else Data(), asked)
    if existing:
        _refuse_more_after_unlock(existing, trials)
    elif start_from:
        asked["inherited"] = _best_points(location.open(start_from))

    # Only now, so that bad input is refused without the wait for torch.
    from pcsearch.search.nested import run_nested
    from pcsearch.search.pool import WorkerPool
    from pcsearch.search.pretraining_plan import PretrainingPlan
    from pcsearch.training.engine import Engine

    weights = weights or (existing.settings.weights if existing else None)
    engine = Engine.start(device, weights)
    own = dict(existing.settings) if existing else _defaults(engine.runtime.default_effort)
    own |= (
        settings_from_data(dataset)
        if existing is None
        else {"data": settings_from_data(dataset)["data"]}
    )
    own |= {key: value for key, value in asked.items() if value is not None}
    own["weights"] = weights and Path(weights).resolve()
    settings = _with_baselines(Settings(**own), baselines or ("none" if existing else "default"))
    PretrainingPlan(engine, settings, location.root).verify(dataset, searching=trials > 0)

    opened = existing or _create(location, name, settings, dataset)
    opened.update(settings)
    if storage is None:
        _write_folds(opened)
    logger.info(
        f"{'Resuming' if existing else 'Starting'} the study {opened.name!r} at "
        f"{settings.effort} effort on {engine.runtime}."
    )
    pool = WorkerPool(location, engine, device, workers, scheduler, deadline, on_progress)
    finished = pool.finish(opened, dataset, trials)
    if finished and nested:
        finished = run_nested(pool, opened, dataset)
    if not finished:
        logger.info("The time is up. The same command goes on from here.")
    return opened


def _find(
    location: StudyLocation, name: str | None, source: Data, asked: Mapping[str, Any]
) -> tuple[str, Study | None, Dataset]:
    """The study's name, the study if it exists and may be resumed, and its data."""
    existing = location.find(name) if name else None
    if existing is None:
        source = with_default_path(source, location.root)
        existing = location.find(name or default_name(source))
    if existing is None:
        dataset = load(source, seed=asked["seed"] or 0)
        existing = None if name else location.left_behind(dataset)
        if existing is None:
            return name or default_name(source), None, dataset
    refuse_conflicts(existing, asked)
    dataset = load(existing.settings.data.changed(**source.given()), seed=existing.settings.seed)
    refuse_changed_data(existing, dataset)
    return existing.name, existing, dataset


def _refuse_more_after_unlock(study: Study, trials: int) -> None:
    if "test" in study.outcomes() and trials > sum(trial.counted for trial in study.trials()):
        raise InputError(
            f"The test set of {study.name!r} has been unlocked, so more trials would be chosen by "
            "someone who has seen it. Start another study with --study NAME."
        )


def _best_points(study: Study) -> list[Params]:
    space, effort = study.settings.searched_space, study.settings.effort
    best = ranked(trial for trial in study.trials() if trial.searched)[:INHERITED]
    if not best:
        raise InputError(f"--start-from: no searched trial of {study.name!r} has finished.")
    return [space.fixed_values(effort) | trial.stored.params for trial in best]


def _defaults(effort: Effort) -> dict[str, Any]:
    return {
        "space": load_space("default"),
        "effort": effort,
        "seed": 0,
        "objective": "f1",
        "inherited": [],
        "baselines": [],
        "pretrain_data": None,
        "pretrained": [],
        "outer_fold": None,
        "versions": versions(),
    }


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


def _create(location: StudyLocation, name: str, settings: Settings, dataset: Dataset) -> Study:
    distributions = with_room_for_baselines(settings.distributions())
    study = Study.create(
        location.database(name), name, location.folder(name), settings, dataset, distributions
    )
    # Another run may have created it a moment ago, on other terms.
    terms = ("space", "effort", "seed", "objective", "inherited", "pretrain_data", "pretrained")
    refuse_conflicts(study, {term: getattr(settings, term) for term in terms})
    refuse_changed_data(study, dataset)
    return study


def _write_folds(study: Study) -> None:
    if not (file := study.folder / "folds.csv").exists():
        images = study.images
        labels = [study.settings.classes[label] for label in images.labels]
        rows = zip(images.names, labels, images.groups, images.folds, strict=True)
        write_csv(file, [("image", "label", "group_id", "fold"), *rows])
