"""Scoring a study's winner on its locked test set, once."""

import logging
from pathlib import Path
from typing import Any, Literal

from pcsearch.data.checking import load
from pcsearch.errors import InputError
from pcsearch.inference.model import load_model
from pcsearch.study.resuming import refuse_changed_data
from pcsearch.study.storage import Study
from pcsearch.training.jobs import train

logger = logging.getLogger("pcsearch")


def unlock(
    study: Study,
    *,
    same_patients: Literal["yes", "no"] | None = None,
    device: str = "auto",
    weights: str | Path | None = None,
) -> dict[str, Any]:
    """Train the winner on the searched images, and score it. A second call repeats the answer."""
    if earlier := study.outcomes().get("test"):
        logger.info(f"The test set was unlocked before, for trial {earlier['trial']}.")
        return earlier
    settings, best = study.settings, study.best()
    if not settings.check["locked"]:
        raise InputError(
            f"The study {study.name!r} has no locked test set. Start one with --test-fraction 0.2, "
            "or score other images with `pcsearch evaluate`."
        )
    if best is None or any(trial.running for trial in study.trials()):
        raise InputError("The search has not finished. Run it to its end first.")
    refuse_changed_data(study, load(settings.data, seed=settings.seed))
    folder, weights = study.folder / "unlocked-model", weights or settings.weights
    train(best.candidate, settings.data, folder, overwrite=True, device=device, weights=weights)
    test = settings.data.changed(same_patients=same_patients or settings.data.same_patients)
    scores = load_model(folder, device=device).evaluate(test) | {"trial": best.number}
    study.record("test", scores)
    logger.info(f"The model that was scored is in {folder}.")
    return scores
