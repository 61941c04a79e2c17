"""`run`: start or resume a study."""

import inspect
import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import ParamSpec

from pcsearch.api.fetching import warn_of_licences
from pcsearch.data.importing import each_in_turn
from pcsearch.errors import InputError, wording_hardware_faults
from pcsearch.reporting.wording.verdict import update_sentence
from pcsearch.search.baselines import select_baselines
from pcsearch.search.planning import NameTakenError, StudyPlan, with_default_path
from pcsearch.search.request import Request
from pcsearch.search.updating import Update
from pcsearch.study.names import name_for_value
from pcsearch.study.settings import Settings
from pcsearch.study.storage import Study

Options = ParamSpec("Options")
logger = logging.getLogger("pcsearch")


@wording_hardware_faults()
def search(request: Request) -> Study:
    deadline = time.monotonic() + (math.inf if request.timeout is None else request.timeout)
    if request.baselines:
        # A misspelt name is refused before the data is read.
        select_baselines(request.baselines, "full")
    update = Update.of(request) if request.update else None
    plan = update.plan() if update else StudyPlan.of(request)

    # Only now, so that bad input is refused without the wait for torch.
    from pcsearch.search.nested import run_nested
    from pcsearch.search.pretraining_plan import PretrainingPlan
    from pcsearch.search.workers.pool import WorkerPool

    pool = WorkerPool.of(request, plan.weights, deadline)
    extractor, cohort = pool.extractor, plan.cohort
    settings = plan.settings(extractor.runtime.default_effort)
    pretraining = PretrainingPlan(extractor, settings, request.location.root)
    pretraining.verify(cohort, searching=request.trials > 0)
    study = _saved(plan, settings, update)
    logger.info(
        f"{'Resuming' if plan.existing else 'Starting'} the study {study.name!r} at "
        f"{settings.effort} effort on {extractor.runtime}."
    )
    if update:
        update.test_present_model(extractor, study)
        if sentence := update_sentence(study):
            logger.info(sentence)
    if not plan.existing:
        warn_of_licences(settings.space)
        if not (request.space or request.backbone or plan.inheritance):
            logger.info(
                "An encoder that was trained on tissue may do better. `pcsearch backbones` lists "
                "them; to try one, run again with --study NEW --backbone phikon."
            )
    finished = pool.finish(study, cohort, request.trials, pretraining)
    if finished and request.nested:
        finished = run_nested(pool, study, cohort, pretraining)
    if not finished:
        logger.info("The time is up. The same command goes on from here.")
    return study


def _saved(plan: StudyPlan, settings: Settings, update: Update | None) -> Study:
    while True:
        try:
            return plan.save(settings)
        except NameTakenError:
            if update is None:
                raise
        plan = update.plan()
        settings = plan.settings(settings.effort)


def for_each_value(request: Request, column: str | None) -> Iterator[Request]:
    """`--each`: a request for each value of a column. They share the time that is allowed."""
    if column is None:
        yield request
        return
    if request.update:
        raise InputError("--update adds to one study. Drop --each, and name it with --study.")
    began, data = time.monotonic(), with_default_path(request).changed(where=request.source.where)
    for value, part in each_in_turn(data, column).items():
        name = name_for_value(request.study, value) if request.study else None
        spent = time.monotonic() - began
        timeout = None if request.timeout is None else request.timeout - spent
        yield replace(request, data=part, study=name, timeout=timeout)


def _with_options_of(make: Callable[Options, Request]) -> Callable[Options, Study]:
    def run(*data: Options.args, **options: Options.kwargs) -> Study:
        """Search until the study holds `trials` searched trials."""
        return search(make(*data, **options))

    run.__signature__ = inspect.signature(make).replace(return_annotation=Study)  # type: ignore[attr-defined]
    return run


run = _with_options_of(Request)
