"""`cv`, `train` and `build_network`: scoring, training or building one config."""

import logging
from pathlib import Path
from typing import Literal

import numpy as np
from torch import nn

from pcsearch.config.candidate import Candidate
from pcsearch.data.dataset import Dataset
from pcsearch.data.source import DataLike, as_data
from pcsearch.data.splitting.splits import repeated_hold_outs
from pcsearch.data.tasks import load_for_task
from pcsearch.errors import InputError
from pcsearch.evaluation.scores import Scores
from pcsearch.features.extractor import Extractor
from pcsearch.files import check_output
from pcsearch.inference.saved import ModelCard
from pcsearch.models.networks import NetworkModule, network_layers
from pcsearch.models.weights import Builder, Weights
from pcsearch.study.datasets import study_dataset
from pcsearch.study.locations import files_of
from pcsearch.study.recommending import recommended
from pcsearch.study.storage import Study
from pcsearch.training.crossval import score_folds
from pcsearch.training.final import train_on
from pcsearch.training.starting import Config, as_candidate, refuse_overlap, seen_in_pretraining
from pcsearch.training.tasks import for_dataset

Protocol = Literal["folds", "holdout"]
logger = logging.getLogger("pcsearch")


def cross_validate(
    config: Config,
    data: DataLike,
    *,
    protocol: Protocol = "folds",
    repeats: int | None = None,
    pretrained: str | Path | None = None,
    device: str = "auto",
    weights: str | Path | None = None,
) -> Scores:
    """Score a config as a trial is scored, or on the 2025 paper's nine hold-outs.

    With `repeats`, that many times on fresh splits and seeds, none of which a search has used.
    """
    candidate = as_candidate(config, pretrained)
    dataset = load_for_task(data, candidate.task, seed=candidate.seed)
    return score_candidate(Extractor.start(device, weights), candidate, dataset, protocol, repeats)


def score_candidate(
    extractor: Extractor,
    candidate: Candidate,
    dataset: Dataset,
    protocol: Protocol,
    repeats: int | None,
) -> Scores:
    for seen in seen_in_pretraining(extractor, candidate):
        refuse_overlap(seen, dataset)
    samples = dataset.samples
    seeds = [candidate.seed]
    if repeats:
        seeds = np.random.default_rng(candidate.seed).integers(2**32, size=repeats).tolist()
    if protocol == "holdout":
        each = [repeated_hold_outs(samples.labels, samples.groups, seed) for seed in seeds]
    else:
        datasets = dataset.fresh_folds(seeds) if repeats else [dataset]
        each = [one.splits for one in datasets]
    scores = Scores(classes=dataset.classes)
    for seed, splits in zip(seeds, each, strict=True):
        for together in score_folds(extractor, candidate.changed(seed=seed), samples, splits):
            for result in together:
                scores.append(result)
                f1 = scores.fold_f1[-1]
                logger.info(f"{candidate.network}, split {len(scores)}: F1 {100 * f1:.1f}%")
    return scores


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
    dataset = load_for_task(source, candidate.task, purpose="train")
    candidate = for_dataset(candidate, dataset, asked_label=source.label)
    return train_on(Extractor.start(device, weights), candidate, dataset, Path(output))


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
    blend = recommended(study)
    dataset = study_dataset(study)
    logger.info(f"The study {study.name!r} recommends {blend}.")
    warn_of_shortcuts(study)
    extractor = Extractor.start(device, weights or study.settings.weights)
    return train_on(extractor, blend.candidate(), dataset, Path(output))


def warn_of_shortcuts(study: Study) -> None:
    """The model inherits them, and so does a test set that was drawn from the same images."""
    for shortcut in study.settings.shortcuts:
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
