"""`run`: start or resume a study."""

import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pcsearch.api.fetching import warn_of_licences
from pcsearch.config.recipe import Effort
from pcsearch.config.space import load_space
from pcsearch.data.source import Data, DataLike, as_data
from pcsearch.models.backbone.choosing import with_backbones
from pcsearch.search.baselines import select_baselines
from pcsearch.search.opening import Opening, Request, default_space
from pcsearch.search.updating import Update
from pcsearch.search.workers.progress import Listener
from pcsearch.study.locations import STUDIES, StudyLocation
from pcsearch.study.settings import Objective
from pcsearch.study.storage import Study

logger = logging.getLogger("pcsearch")


def run(
    data: DataLike | None = None,
    *,
    trials: int = 200,
    study: str | None = None,
    space: str | Path | None = None,
    backbone: str | Sequence[str] | None = None,
    effort: Effort | None = None,
    baselines: str | None = None,
    timeout: float | None = None,
    seed: int | None = None,
    objective: Objective | None = None,
    start_from: str | None = None,
    update: bool = False,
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
    if baselines:
        select_baselines(baselines, "full")  # a misspelt name is refused before the data is read
    source = as_data(data) if data else Data()
    if backbone is not None and not space:
        space = default_space(location.open(study).settings.unit if update else source.unit)
    request = Request(
        name=study,
        source=source,
        terms=_terms(space, backbone, effort, seed, objective, pretrain_data, pretrained),
        baselines=baselines,
        start_from=start_from,
        weights=Path(weights).resolve() if weights else None,
        trials=trials,
    )
    updating = Update.prepare(location, request) if update else None
    opening = Opening.find(location, updating.request if updating else request)

    # Only now, so that bad input is refused without the wait for torch.
    from pcsearch.features.devices import Runtime
    from pcsearch.features.extractor import Extractor
    from pcsearch.features.gpus import worker_devices
    from pcsearch.models.weights import Weights
    from pcsearch.search.nested import run_nested
    from pcsearch.search.pretraining_plan import PretrainingPlan
    from pcsearch.search.workers.pool import WorkerPool

    devices = worker_devices(device, workers)
    computes = len(devices) == 1 and scheduler is None
    extractor = Extractor(Runtime.choose(device, computes=computes), Weights(opening.weights))
    settings = opening.settings(extractor.runtime.default_effort)
    pretraining = PretrainingPlan(extractor, settings, location.root)
    pretraining.verify(opening.dataset, searching=trials > 0)
    opened, dataset = opening.save(settings)
    logger.info(
        f"{'Resuming' if opening.existing else 'Starting'} the study {opened.name!r} at "
        f"{settings.effort} effort on {extractor.runtime}."
    )

    if updating:
        updating.test_present_model(extractor, opened, dataset)
    if not opening.existing:
        warn_of_licences(settings.space)
        if not space and not start_from and not update:
            logger.info(
                "An encoder that was trained on tissue may do better. `pcsearch backbones` lists "
                "them; to try one, run again with --study NEW --backbone phikon."
            )

    pool = WorkerPool(
        location, extractor, pretraining, device, workers, scheduler, deadline, on_progress
    )
    finished = pool.finish(opened, dataset, trials)
    if finished and nested:
        finished = run_nested(pool, opened, dataset)
    if not finished:
        logger.info("The time is up. The same command goes on from here.")
    return opened


def _terms(
    space: str | Path | None,
    backbone: str | Sequence[str] | None,
    effort: Effort | None,
    seed: int | None,
    objective: Objective | None,
    pretrain_data: DataLike | None,
    pretrained: Sequence[str | Path],
) -> dict[str, Any]:
    """The settings that were chosen, as a study stores them."""
    terms: dict[str, Any] = {"effort": effort, "seed": seed, "objective": objective}
    if space:
        terms["space"] = with_backbones(load_space(space), backbone)
    if pretrain_data:
        terms["pretrain_data"] = as_data(pretrain_data).absolute()
    if pretrained:
        terms["pretrained"] = sorted(Path(path).resolve() for path in pretrained)
    return {name: value for name, value in terms.items() if value is not None}
