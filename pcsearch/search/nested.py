"""Nested cross-validation: the whole search again without each fold, which then scores it."""

import logging

from pcsearch.data.dataset import Dataset
from pcsearch.errors import InputError
from pcsearch.search.workers.faults import blaming_the_candidate
from pcsearch.search.workers.pool import WorkerPool
from pcsearch.study.datasets import as_stored
from pcsearch.study.recommending import recommended
from pcsearch.study.settings import settings_from_data
from pcsearch.study.storage import INNER_MARK, Study
from pcsearch.training.fitting import fit_once

logger = logging.getLogger("pcsearch")


def run_nested(pool: WorkerPool, study: Study, dataset: Dataset) -> bool:
    """Each inner search is a study of its own in the same database. False if the time ran out."""
    settings = study.settings
    trials = sum(trial.counted for trial in study.trials())
    for fold in range(settings.folds):
        if study.outcomes().get(f"nested {fold}", {}).get("trials") == trials:
            continue
        logger.info(f"Nested search {fold + 1} of {settings.folds}, without fold {fold + 1}.")
        inner_data = dataset.without_fold(fold, settings.seed)
        # Inherited candidates may have been chosen on the very fold that is to score them.
        inner_settings = settings.changed(
            **settings_from_data(inner_data),
            outer_fold=fold,
            baselines=[],
            inherited=[],
            start_from=None,
            history=None,
            pretrained=[],
        )
        key = f"{study.key}{INNER_MARK}{fold}"
        inner = Study.create(
            study.database, key, study.folder, inner_settings, inner_data, settings.distributions()
        )
        inner.update(inner.settings.changed(data=settings.data, weights=settings.weights))
        if not pool.finish(inner, as_stored(inner, inner_data), trials):
            return False
        if inner.best() is None:
            raise InputError("--nested needs a searched trial that finished. Raise --trials.")
        candidate = recommended(inner).candidate()
        training, scored = dataset.splits[fold]
        with blaming_the_candidate(dataset):
            fitted = fit_once(pool.extractor, candidate, dataset.samples, training, fold=fold)
            probabilities = fitted.probabilities(scored)
        outcome = {
            "trials": trials,
            "network": str(candidate.network),
            "probabilities": probabilities.tolist(),
        }
        study.record(f"nested {fold}", outcome)
    return True
