"""Training a candidate on all of its data, and saving the model."""

import logging
from pathlib import Path

from pcsearch.config.candidate import Candidate
from pcsearch.data.cohort import Cohort
from pcsearch.data.scale import Scale
from pcsearch.data.training_record import TrainingRecord
from pcsearch.errors import wording_hardware_faults
from pcsearch.features.extractor import Extractor
from pcsearch.inference.saved import ModelCard, save_model
from pcsearch.training.familiar import learn_familiar
from pcsearch.training.fitting import Fitted, fit_once
from pcsearch.training.starting import seen_in_pretraining

logger = logging.getLogger("pcsearch")


@wording_hardware_faults()
def train_on(extractor: Extractor, candidate: Candidate, cohort: Cohort, output: Path) -> ModelCard:
    earlier = seen_in_pretraining(extractor, candidate)
    logger.info(
        f"Training {candidate.network} to predict {cohort.label_column!r}, on {extractor.runtime}."
    )
    if rule := candidate.decision and candidate.decision.rule():
        logger.info(rule)
    fitted = fit_once(extractor, candidate, cohort.samples)
    seen = sum(earlier, TrainingRecord.of(cohort))
    familiar = learn_familiar(fitted, cohort)
    return save_model(output, model_card(fitted, cohort), fitted.networks(), seen, familiar)


def model_card(fitted: Fitted, cohort: Cohort) -> ModelCard:
    return ModelCard(
        classes=cohort.classes,
        label=cohort.label_column,
        merge=cohort.merges,
        unit=cohort.unit,
        scale=Scale.of(cohort),
        positive=cohort.positive,
        synthetic=cohort.synthetic,
        training_images=sum(len(cohort.samples.bags[row]) for row in fitted.members[0].rows),
        data_fingerprint=cohort.fingerprint(),
        licences=fitted.candidate.network.licences(),
        candidate=fitted.candidate,
    )
