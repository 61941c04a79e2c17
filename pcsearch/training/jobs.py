"""`cv`, `train` and `build_network`: scoring, training or building one config."""

import logging
from pathlib import Path
from typing import Literal

import numpy as np
from torch import nn

from pcsearch.config.candidate import Candidate
from pcsearch.data.dataset import Dataset
from pcsearch.data.overlap import Seen
from pcsearch.data.source import DataLike, as_data
from pcsearch.data.splits import repeated_hold_outs
from pcsearch.data.tasks import load_for_task
from pcsearch.errors import InputError, listing
from pcsearch.evaluation.scores import Scores
from pcsearch.features.extractor import Extractor
from pcsearch.files import check_output
from pcsearch.inference.saved import ModelCard, require_fit, save_model, starting_from
from pcsearch.models.networks import NetworkModule, network_layers
from pcsearch.models.weights import Builder, Weights
from pcsearch.training.crossval import score_folds
from pcsearch.training.familiar import learn_familiar
from pcsearch.training.fitting import Fitted, fit_once
from pcsearch.training.tasks import for_dataset

Config = Candidate | str | Path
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
    for seen in _seen_in_pretraining(extractor, candidate):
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


def train_on(
    extractor: Extractor, candidate: Candidate, dataset: Dataset, output: Path
) -> ModelCard:
    earlier = _seen_in_pretraining(extractor, candidate)
    logger.info(
        f"Training {candidate.network} to predict {dataset.label_column!r}, on {extractor.runtime}."
    )
    fitted = fit_once(extractor, candidate, dataset.samples)
    seen = sum(earlier, Seen.of(dataset))
    familiar = learn_familiar(fitted, dataset)
    return save_model(output, model_card(fitted, dataset), fitted.networks(), seen, familiar)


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


def as_candidate(config: Config, pretrained: str | Path | None = None) -> Candidate:
    candidate = config if isinstance(config, Candidate) else Candidate.load(config)
    return starting_from(candidate, Path(pretrained)) if pretrained else candidate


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


def refuse_overlap(pretraining: Seen, dataset: Dataset) -> None:
    if names := [dataset.names[row] for row in np.flatnonzero(pretraining.rows_in(dataset))]:
        raise InputError(
            f"{len(names)} of the images to be scored, or their patients, are in the pre-training "
            f"data, so their scores would be too high: {listing(names)}. Pre-train on other images."
        )


def _seen_in_pretraining(extractor: Extractor, candidate: Candidate) -> list[Seen]:
    seen = []
    for member in candidate.members:
        if member.pretrained:
            extractor.weights.add(member.pretrained)
            require_fit(Path(member.pretrained.path), member)
            seen.append(Seen.load(Path(member.pretrained.path)))
    return seen
