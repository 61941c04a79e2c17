"""`train` and `build_network`: training or building one config."""

import logging
from pathlib import Path

from torch import nn

from pcsearch.data.checks import check
from pcsearch.data.source import DataLike, as_data
from pcsearch.errors import InputError
from pcsearch.features.extractor import Extractor
from pcsearch.files import check_output
from pcsearch.inference.saved import ModelCard
from pcsearch.models.networks import NetworkModule, network_layers
from pcsearch.models.weights import Builder, Weights
from pcsearch.study.cohorts import searched_cohort
from pcsearch.study.locations import files_of
from pcsearch.study.recommending import recommended
from pcsearch.study.storage import Study
from pcsearch.training.final import train_on
from pcsearch.training.starting import Config, as_candidate
from pcsearch.training.tasks import for_cohort

logger = logging.getLogger("pcsearch")


def train(
    config: Config,
    data: DataLike,
    output: str | Path,
    *,
    pretrained: str | Path | None = None,
    overwrite: bool = False,
    device: str = "auto",
    weights: str | Path | None = None,
) -> ModelCard:
    """Train a config on all of the data, and save the model in the folder `output`."""
    candidate, source = as_candidate(config, pretrained), as_data(data)
    starting_weights = [member.pretrained.path for member in candidate.members if member.pretrained]
    inputs = [config, source.path, *starting_weights]
    check_output(Path(output), overwrite=overwrite, folder=True, inputs=inputs)
    cohort = check(source, purpose="train", task=candidate.task).require_usable()
    candidate = for_cohort(candidate, cohort, source)
    return train_on(Extractor.start(device, weights), candidate, cohort, Path(output))


def train_recommended(
    study: Study,
    output: str | Path,
    *,
    overwrite: bool = False,
    device: str = "auto",
    weights: str | Path | None = None,
) -> ModelCard:
    """Train the recommended model on the searched images, and so never on a locked test set."""
    inputs = files_of(study)
    check_output(Path(output), overwrite=overwrite, folder=True, inputs=inputs)
    blend = recommended(study)
    cohort = searched_cohort(study)
    logger.info(f"The study {study.name!r} recommends {blend}.")
    warn_of_shortcuts(study)
    extractor = Extractor.start(device, weights or study.settings.weights)
    return train_on(extractor, blend.candidate(), cohort, Path(output))


def warn_of_shortcuts(study: Study) -> None:
    """The model inherits them, and so does a test set that was drawn from the same images."""
    for shortcut in study.settings.census.shortcuts:
        if shortcut.flagged:
            logger.warning(str(shortcut))


def build_network(config: Config, classes: int, *, weights: str | Path | None = None) -> nn.Module:
    """A config's network on the CPU, with its pre-trained weights, for a loop of one's own."""
    candidate = as_candidate(config)
    if candidate.is_ensemble or not candidate.network.has_gradients:
        raise InputError(
            f"{candidate.network} is not one trainable network. Build an ensemble's `members` one "
            "by one."
        )
    source = Weights(weights)
    if candidate.pretrained:
        source.add(candidate.pretrained)
    layers = network_layers(candidate, classes)
    return NetworkModule(layers, map(Builder(source).build, layers), candidate.preprocessing)
