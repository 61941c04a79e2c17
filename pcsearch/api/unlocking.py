"""Scoring a study's recommended model on its locked test set, once."""

import logging
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock

from pcsearch.api.training import warn_of_shortcuts
from pcsearch.data.cohort import Cohort
from pcsearch.data.splitting.locks import with_relatives
from pcsearch.errors import InputError, count_of, listing
from pcsearch.evaluation.metrics import metric_name
from pcsearch.features.extractor import Extractor
from pcsearch.inference.evaluating import on_unseen
from pcsearch.inference.model import load_model
from pcsearch.study.cohorts import opened, searched_cohort, stored_cohort
from pcsearch.study.lineage import scored_by, unlocked_relatives
from pcsearch.study.recommending import recommended
from pcsearch.study.rescoring import (
    TEST_ANSWERS,
    TEST_SCORES,
    rescoring_note,
    unlocked_model,
    unlocked_scores,
    with_positive,
)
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
    if not settings.census.locked:
        raise InputError(
            f"The study {study.name!r} has no locked test set. Start one with --test-fraction 0.2, "
            "or score other images with `pcsearch evaluate`."
        )
    if study.best() is None or any(trial.running for trial in study.trials()):
        raise InputError("The search has not finished. Run it to its end first.")
    same = same_patients or settings.data.same_as_trained
    # Relatives lie side by side, and two of them must not both take one test set for fresh.
    with FileLock(study.folder.parent / "_unlocking.lock"):
        test = _fresh_part(study, _test_set(study), same)
        if note := rescoring_note(study):
            logger.info(note)
        blend = recommended(study)
        extractor = Extractor.start(device, weights or settings.weights)
        train_on(extractor, blend.candidate(), searched_cohort(study), folder)
        held_out = on_unseen(load_model(folder, device=device), test, same).held_out
        numbers = [trial.number for trial in blend.trials]
        scores = held_out.scores(settings.positive) | {"trial": numbers[0], "trials": numbers}
        study.record(TEST_ANSWERS, held_out.model_dump(mode="json"))
        study.record(TEST_SCORES, scores)
    logger.info(f"The model that was scored is in {folder}.")
    return scores


def _test_set(study: Study) -> Cohort:
    """All of it, or else images could be picked over, after the search, for a better score."""
    whole, locked = stored_cohort(study), study.settings.census.locked
    if whole.locked.sum() != locked:
        raise InputError(
            f"The test set is no longer the {locked} images that the study {study.name!r} locked. "
            "Restore them, or score other images with `pcsearch evaluate`."
        )
    return opened(study, whole.subset(whole.locked))


def _fresh_part(study: Study, test: Cohort, same_patients: str | None) -> Cohort:
    """The patients whom no relative of the study has scored."""
    relatives = unlocked_relatives(study)
    scored = scored_by(relatives)
    spent = scored.has_images(test)
    if same_patients != "no":
        spent |= np.array(scored.shared_ids(test)) != ""
    spent = with_relatives(test, spent)
    names = listing(repr(one.name) for one in relatives)
    if spent.all():
        raise InputError(
            f"This test set was unlocked before, by the related study {names}, so it is no longer "
            "fresh. Report that result, or score new patients with `pcsearch evaluate`."
        )
    if spent.any():
        logger.warning(
            f"Left out {count_of(spent.sum(), 'image')} of patients whom {names} scored."
        )
    return test.subset(~spent)
