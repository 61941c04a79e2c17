"""A trial as a config file, and out-of-fold predictions as a table."""

import logging
import shlex
from pathlib import Path

import numpy as np

from pcsearch.candidate import Candidate
from pcsearch.data.dataset import SYNTHETIC_NOTICE
from pcsearch.errors import InputError
from pcsearch.files import check_output, write_csv
from pcsearch.results.estimate import estimate
from pcsearch.results.verdict import cautions, headline
from pcsearch.search.storage import Study
from pcsearch.search.trials import Trial, winner
from pcsearch.training.metrics import metric_name

logger = logging.getLogger("pcsearch")


def export(
    study: Study, output: str | Path, *, trial: int | str | None = None, overwrite: bool = False
) -> Candidate:
    """Write the best searched trial, or the one with this number or baseline name."""
    check_output(Path(output), overwrite=overwrite)
    settings, trials = study.settings, study.trials()
    chosen = _find(trials, trial)
    lines = [f"From the study {study.name} ({settings.effort} effort): {chosen}"]
    if chosen.scores:
        folds = ", ".join(f"{f1:.4f}" for f1 in chosen.scores.fold_f1)
        raw = "" if chosen.baseline else ", raw and optimistic"
        lines.append(
            f"{metric_name(settings.positive)}{raw}: {chosen.scores.f1:.4f} (folds: {folds})"
        )
    if chosen is winner(trials) and (found := estimate(study, trials)):
        lines.append(headline(study, found))
    lines += [SYNTHETIC_NOTICE] * settings.synthetic
    again = shlex.join(["pcsearch", "cv", str(output), *settings.data.arguments()])
    comment = [*lines, f"Data: {settings.description}", f"To score it again: {again}"]
    chosen.candidate.save(output, comment="\n".join(comment))
    for line in (*lines, *cautions(chosen, trials)):
        logger.info(line)
    return chosen.candidate


def export_predictions(
    study: Study, output: str | Path, *, trial: int | str | None = None, overwrite: bool = False
) -> None:
    """Write a trial's out-of-fold predictions as CSV, for the folds that it finished."""
    check_output(Path(output), overwrite=overwrite)
    chosen, images, classes = _find(study.trials(), trial), study.images, study.settings.classes
    if not chosen.scores:
        raise InputError(f"Trial {chosen.number} finished no fold. Choose another --trial.")
    synthetic = study.settings.synthetic
    header = ["image", "label", "group_id", "fold", "prediction", *(f"p_{c}" for c in classes)]
    probabilities, rows = images.out_of_fold(chosen.scores), []
    for row in np.flatnonzero(images.folds < len(chosen.scores)):
        own, label = probabilities[row], classes[images.labels[row]]
        facts = [images.names[row], label, images.groups[row], images.folds[row]]
        rows.append([*facts, classes[own.argmax()], *own.round(6), *["synthetic"] * synthetic])
    write_csv(Path(output), [header + ["images"] * synthetic, *rows])
    logger.info(f"Wrote {output}: {len(rows)} out-of-fold predictions of {chosen}.")


def _find(trials: list[Trial], wanted: int | str | None) -> Trial:
    if wanted is None:
        if best := winner(trials):
            return best
        raise InputError(
            "No searched trial has finished. Run more trials, or name a baseline with --trial."
        )
    for trial in reversed(trials):
        if str(wanted).casefold() in (str(trial.number), (trial.baseline or "").casefold()):
            return trial
    raise InputError(f"The study has no trial {wanted!r}. `pcsearch show` lists numbers and names.")
