"""Scoring and training one config."""

import logging
from pathlib import Path
from typing import Literal

import numpy as np
from torch import nn

from pcsearch.config.candidate import Candidate, DeepFeatures, Ensemble
from pcsearch.data.checking import load
from pcsearch.data.dataset import Dataset
from pcsearch.data.overlap import Seen
from pcsearch.data.source import DataLike, folded
from pcsearch.data.splits import repeated_hold_outs
from pcsearch.errors import InputError, listing
from pcsearch.evaluation.scores import Scores
from pcsearch.files import check_output
from pcsearch.inference.saved import ModelCard, require_fit, save_model, starting_from
from pcsearch.models.networks import assemble, network_layers
from pcsearch.models.weights import Weights
from pcsearch.training.crossval import score_folds
from pcsearch.training.engine import Engine
from pcsearch.training.loop import Trainer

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
    dataset = load(data, seed=candidate.seed)
    return score_candidate(Engine.start(device, weights), candidate, dataset, protocol, repeats)


def score_candidate(
    engine: Engine, candidate: Candidate, dataset: Dataset, protocol: Protocol, repeats: int | None
) -> Scores:
    for seen in _seen_in_pretraining(engine, candidate):
        refuse_overlap(seen, dataset)
    fresh = np.random.default_rng(candidate.seed).integers(2**32, size=repeats or 0).tolist()
    scores = Scores()
    for seed in fresh or [candidate.seed]:
        own, splits = dataset.refolded(seed) if fresh else dataset, None
        if protocol == "holdout":
            splits = repeated_hold_outs(dataset.labels, dataset.groups, seed)
        for result in score_folds(engine, candidate.changed(seed=seed), own, splits=splits):
            scores.append(result)
            logger.info(f"{candidate.network}, split {len(scores)}: F1 {result.metrics['f1']:.3f}")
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
    candidate, output = as_candidate(config, pretrained), Path(output)
    check_output(output, overwrite=overwrite, folder=True)
    dataset = load(data, purpose="train")
    return train_on(Engine.start(device, weights), candidate, dataset, output)


def train_on(engine: Engine, candidate: Candidate, dataset: Dataset, output: Path) -> ModelCard:
    named = candidate.decision and candidate.decision.positive
    if named and folded(named) not in map(folded, dataset.classes):
        raise InputError(
            f"The config's threshold is for the class {named!r}, and the data has "
            f"{listing(dataset.classes)}. Mend or remove its `decision`."
        )
    earlier = _seen_in_pretraining(engine, candidate)
    logger.info(f"Training {candidate.network} on {engine.runtime}.")
    rows = np.arange(len(dataset.names))
    trainers = [Trainer(engine, one, dataset, rows, fold=0).fit() for one in candidate.members]
    card = model_card(candidate, dataset, trainers[0])
    networks = [trainer.network for trainer in trainers]
    save_model(output, card, networks, sum(earlier, Seen.of(dataset)))
    return card


def build_network(config: Config, classes: int, *, weights: str | Path | None = None) -> nn.Module:
    """A config's network on the CPU, with its pre-trained weights, for a loop of one's own."""
    candidate = as_candidate(config)
    if isinstance(candidate.network, DeepFeatures | Ensemble):
        raise InputError(
            f"{candidate.network} is not one trainable network. Build an ensemble's `members` one "
            "by one."
        )
    source = Weights(Path(weights) if weights else None)
    if candidate.pretrained:
        source.add(candidate.pretrained)
    layers = network_layers(candidate, classes)
    return assemble(layers, map(source.build, layers))


def as_candidate(config: Config, pretrained: str | Path | None = None) -> Candidate:
    candidate = config if isinstance(config, Candidate) else Candidate.load(config)
    return starting_from(candidate, Path(pretrained)) if pretrained else candidate


def model_card(candidate: Candidate, dataset: Dataset, trainer: Trainer) -> ModelCard:
    return ModelCard(
        classes=dataset.classes,
        positive=dataset.positive,
        synthetic=dataset.synthetic,
        training_images=len(trainer.rows),
        data_fingerprint=dataset.fingerprint(),
        candidate=candidate,
    )


def refuse_overlap(pretraining: Seen, dataset: Dataset) -> None:
    if names := [dataset.names[row] for row in np.flatnonzero(pretraining.rows_in(dataset))]:
        raise InputError(
            f"{len(names)} of the images to be scored, or their patients, are in the pre-training "
            f"data, so their scores would be too high: {listing(names)}. Pre-train on other images."
        )


def _seen_in_pretraining(engine: Engine, candidate: Candidate) -> list[Seen]:
    found = []
    for member in candidate.members:
        if member.pretrained:
            engine.weights.add(member.pretrained)
            require_fit(Path(member.pretrained.path), member)
            found.append(Seen.load(Path(member.pretrained.path)))
    return found
