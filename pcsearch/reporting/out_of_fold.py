"""A trial's out-of-fold predictions as a table."""

import logging
from pathlib import Path

import numpy as np

from pcsearch.errors import InputError
from pcsearch.files import check_output, write_csv
from pcsearch.study.storage import Study
from pcsearch.study.trials import find_trial

logger = logging.getLogger("pcsearch")


def export_predictions(
    study: Study, output: str | Path, *, trial: int | str | None = None, overwrite: bool = False
) -> None:
    """Write a trial's out-of-fold predictions as CSV, for the folds that it finished."""
    check_output(Path(output), overwrite=overwrite)
    chosen, images, classes = (
        find_trial(study.trials(), trial),
        study.images,
        study.settings.classes,
    )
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
