"""Nested cross-validation: the whole search again without each fold, which then scores it."""

import logging

from pcsearch.data.checks.census import Census
from pcsearch.data.cohort import Cohort
from pcsearch.data.roster import Lock
from pcsearch.data.splitting.folds import without_fold
from pcsearch.errors import InputError
from pcsearch.search.pretraining_plan import PretrainingPlan
from pcsearch.search.workers.faults import blaming_the_candidate
from pcsearch.search.workers.pool import WorkerPool
from pcsearch.study.cohorts import inner_cohort
from pcsearch.study.recommending import recommended
from pcsearch.study.settings import settings_from_data
from pcsearch.study.storage import INNER_MARK, Study
from pcsearch.training.fitting import fit_once

logger = logging.getLogger("pcsearch")


def run_nested(pool: WorkerPool, study: Study, cohort: Cohort, plan: PretrainingPlan) -> bool:
    """Each inner search is a study of its own in the same database. False if the time ran out."""
    settings = study.settings
    trials = sum(trial.counted for trial in study.trials())
    for fold in range(settings.folds):
        if study.outcomes().get(f"nested {fold}", {}).get("trials") == trials:
            continue
        logger.info(f"Nested search {fold + 1} of {settings.folds}, without fold {fold + 1}.")
        inner_data = without_fold(cohort, fold, settings.seed)
        # Inherited candidates may have been chosen on the very fold that is to score them.
        inner_settings = settings.changed(
            **settings_from_data(inner_data, Census.of(inner_data)),
            outer_fold=fold,
            baselines=[],
            inherited=[],
            start_from=None,
            lock=Lock(),
            pretrained=[],
        )
        key = f"{study.key}{INNER_MARK}{fold}"
        inner = Study.create(
            study.database, key, study.folder, inner_settings, inner_data, settings.distributions()
        )
        inner.update(inner.settings.changed(weights=settings.weights))
        if not pool.finish(inner, inner_cohort(inner, inner_data), trials, plan):
            return False
        if inner.best() is None:
            raise InputError("--nested needs a searched trial that finished. Raise --trials.")
        candidate = recommended(inner).candidate()
        training, scored = cohort.splits[fold]
        with blaming_the_candidate(cohort):
            fitted = fit_once(pool.extractor, candidate, cohort.samples, training, fold=fold)
            probabilities = fitted.probabilities(scored)
        outcome = {
            "trials": trials,
            "network": str(candidate.network),
            "probabilities": probabilities.tolist(),
        }
        study.record(f"nested {fold}", outcome)
    return True
