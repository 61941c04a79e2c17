"""Training the model that a study recommends, on the study's own images."""

import logging
from pathlib import Path

from pcsearch.features.extractor import Extractor
from pcsearch.files import check_output
from pcsearch.inference.saved import ModelCard
from pcsearch.study.datasets import study_dataset
from pcsearch.study.locations import files_of
from pcsearch.study.recommending import recommended
from pcsearch.study.storage import Study
from pcsearch.training.jobs import train_on

logger = logging.getLogger("pcsearch")


def train_recommended(
    study: Study,
    output: str | Path,
    *,
    overwrite: bool = False,
    device: str = "auto",
    weights: str | Path | None = None,
) -> ModelCard:
    """On all the images that the study searched, so never on its locked test set."""
    inputs = [*files_of(study), study.settings.data.path]
    check_output(Path(output), overwrite=overwrite, folder=True, inputs=inputs)
    choice = recommended(study)
    dataset = study_dataset(study)
    logger.info(f"The study {study.name!r} recommends {choice}.")
    warn_of_shortcuts(study)
    extractor = Extractor.start(device, weights or study.settings.weights)
    return train_on(extractor, choice.candidate(), dataset, Path(output))


def warn_of_shortcuts(study: Study) -> None:
    """The model inherits them, and so does a test set that was drawn from the same images."""
    for shortcut in study.settings.shortcuts:
        if shortcut.flagged:
            logger.warning(str(shortcut))
