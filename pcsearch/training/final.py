"""Training a candidate on all of its data, and saving the model."""

import logging
from pathlib import Path

from pcsearch.config.candidate import Candidate
from pcsearch.data.dataset import Dataset
from pcsearch.data.overlap import Seen
from pcsearch.features.extractor import Extractor
from pcsearch.inference.saved import ModelCard, save_model
from pcsearch.training.familiar import learn_familiar
from pcsearch.training.fitting import Fitted, fit_once
from pcsearch.training.starting import seen_in_pretraining

logger = logging.getLogger("pcsearch")


def train_on(
    extractor: Extractor, candidate: Candidate, dataset: Dataset, output: Path
) -> ModelCard:
    earlier = seen_in_pretraining(extractor, candidate)
    logger.info(
        f"Training {candidate.network} to predict {dataset.label_column!r}, on {extractor.runtime}."
    )
    fitted = fit_once(extractor, candidate, dataset.samples)
    seen = sum(earlier, Seen.of(dataset))
    familiar = learn_familiar(fitted, dataset)
    return save_model(output, model_card(fitted, dataset), fitted.networks(), seen, familiar)


def model_card(fitted: Fitted, dataset: Dataset) -> ModelCard:
    return ModelCard(
        classes=dataset.classes,
        label=dataset.label_column,
        merge=dataset.merges,
        unit=dataset.unit,
        scale=dataset.scale(),
        positive=dataset.positive,
        synthetic=dataset.synthetic,
        training_images=sum(len(dataset.samples.bags[row]) for row in fitted.members[0].rows),
        data_fingerprint=dataset.fingerprint(),
        licences=fitted.candidate.network.licences(),
        candidate=fitted.candidate,
    )
