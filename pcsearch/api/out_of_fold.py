"""A trial's out-of-fold predictions as a table."""

import logging
from pathlib import Path

import numpy as np

from pcsearch.errors import InputError
from pcsearch.files import TABLE_ENDINGS, check_output, write_table
from pcsearch.study.cohorts import sample_columns
from pcsearch.study.locations import files_of
from pcsearch.study.recommending import Blend, recommended
from pcsearch.study.rescoring import with_positive
from pcsearch.study.storage import Study
from pcsearch.study.trials import find_trial

logger = logging.getLogger("pcsearch")


def export_predictions(
    study: Study,
    output: str | Path,
    *,
    trial: int | str | None = None,
    ensemble: bool = False,
    positive: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write a trial's predictions, or the recommended model's, for the folds that were finished."""
    check_output(Path(output), overwrite=overwrite, endings=TABLE_ENDINGS, inputs=files_of(study))
    study = with_positive(study, positive)
    if ensemble and trial is not None:
        raise InputError("--trial names what to export. Drop it, or --ensemble.")
    chosen = (
        recommended(study) if ensemble else Blend(study, [find_trial(study.trials(), trial)], [1.0])
    )
    finished_folds = len(chosen.trials[0].scores)
    if not finished_folds:
        raise InputError(
            f"Trial {chosen.trials[0].number} finished no fold. Choose another --trial."
        )
    images, classes = study.samples, study.settings.classes
    probabilities = chosen.probabilities
    cells = sample_columns(study)
    header = [*cells, "prediction", *(f"p_{name}" for name in classes)]
    rows = [
        [
            *(column[row] for column in cells.values()),
            classes[probabilities[row].argmax()],
            *probabilities[row].round(6).tolist(),
        ]
        for row in np.flatnonzero(images.folds < finished_folds).tolist()
    ]
    if study.settings.synthetic:
        header.append("images")
        rows = [[*row, "synthetic"] for row in rows]
    write_table(Path(output), [header, *rows])
    logger.info(f"Wrote {output}: {len(rows)} out-of-fold predictions of {chosen}.")
