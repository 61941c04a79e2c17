"""Scoring a study's recommended model on its locked test set, once."""

import logging
from pathlib import Path
from typing import Any, Literal

from pcsearch.api.training import warn_of_shortcuts
from pcsearch.data.dataset import Dataset
from pcsearch.errors import InputError
from pcsearch.evaluation.metrics import metric_name
from pcsearch.features.extractor import Extractor
from pcsearch.inference.evaluating import evaluate
from pcsearch.inference.model import load_model
from pcsearch.study.datasets import study_dataset
from pcsearch.study.recommending import recommended
from pcsearch.study.rescoring import (
    TEST_ANSWERS,
    TEST_SCORES,
    rescoring_note,
    unlocked_model,
    unlocked_scores,
    with_positive,
)
from pcsearch.study.settings import stored_source
from pcsearch.study.storage import Study
from pcsearch.training.final import train_on

logger = logging.getLogger("pcsearch")


def unlock(
    study: Study,
    *,
    positive: str | None = None,
    same_patients: Literal["yes", "no"] | None = None,
    device: str = "auto",
    weights: str | Path | None = None,
) -> dict[str, Any]:
    """Train it on the searched images, and score it. A second call repeats the answer."""
    study = with_positive(study, positive)
    settings = study.settings
    folder = study.folder / "unlocked-model"
    warn_of_shortcuts(study)
    if earlier := unlocked_scores(study):
        logger.info(f"The test set was unlocked before, for {unlocked_model(earlier)}.")
        if rescoring_note(study) and TEST_ANSWERS not in study.outcomes():
            raise InputError(
                f"Only its {earlier['metric']} was kept. For {metric_name(settings.positive)}, "
                f"give --positive and the test images to `pcsearch evaluate {folder}`."
            )
        return earlier
    if not settings.check["locked"]:
        raise InputError(
            f"The study {study.name!r} has no locked test set. Start one with --test-fraction 0.2, "
            "or score other images with `pcsearch evaluate`."
        )
    if study.best() is None or any(trial.running for trial in study.trials()):
        raise InputError("The search has not finished. Run it to its end first.")
    dataset = study_dataset(study)
    _refuse_changed_test_set(study, dataset)
    if note := rescoring_note(study):
        logger.info(note)

    data = stored_source(dataset).changed(positive=settings.positive)
    blend = recommended(study)
    extractor = Extractor.start(device, weights or settings.weights)
    train_on(extractor, blend.candidate(), dataset, folder)
    test_data = data.changed(same_patients=same_patients or data.same_patients)
    held_out = evaluate(load_model(folder, device=device), test_data).held_out
    numbers = [trial.number for trial in blend.trials]
    scores = held_out.scores(settings.positive) | {"trial": numbers[0], "trials": numbers}
    study.record(TEST_ANSWERS, held_out.model_dump(mode="json"))
    study.record(TEST_SCORES, scores)
    logger.info(f"The model that was scored is in {folder}.")
    return scores


def _refuse_changed_test_set(study: Study, dataset: Dataset) -> None:
    """Else images could be picked over, after the search, for a better score."""
    stored_lock = study.settings.data.lock
    other_images = stored_lock and dataset.lock and dataset.lock.locked != stored_lock.locked
    if other_images or dataset.locked != study.settings.check["locked"]:
        raise InputError(
            f"The test set is no longer the {study.settings.check['locked']} images that the study "
            f"{study.name!r} locked. Restore them, or score other images with `pcsearch evaluate`."
        )
