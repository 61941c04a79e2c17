"""Fitting a candidate to all of its splits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from pcsearch.config.candidate import Candidate
from pcsearch.data.samples import Bag, Samples
from pcsearch.errors import USE_LESS, wording_hardware_faults
from pcsearch.features.extractor import Extractor
from pcsearch.inference.predictor import Predictor
from pcsearch.models.networks import NetworkModule
from pcsearch.training.loop import EpochHooks, train_networks
from pcsearch.training.loop.epochs import FoldRows, common_epoch_size
from pcsearch.training.loop.pace import Pace, folds_at_once
from pcsearch.training.solvers.heads import fit_heads
from pcsearch.training.trained import Trained, finite


@dataclass(frozen=True)
class Fitted:
    """A candidate that was fitted to the training rows of the split `fold`."""

    candidate: Candidate
    fold: int
    members: list[Trained]
    extractor: Extractor

    @property
    def training_samples(self) -> int:
        """How many samples it trained on, less any that the recipe set aside for validation."""
        return len(self.members[0].rows)

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        """The probabilities of rows of the samples that it was fitted among, as rows × classes."""
        predictor = Predictor(self.candidate, [member.tail for member in self.members])
        features = [member.features for member in self.members]
        return finite(predictor.from_features(features, rows, self.extractor.runtime))

    def probabilities_of(self, bags: Sequence[Bag]) -> np.ndarray:
        """The probabilities of any other samples."""
        predictor = Predictor(self.candidate, [member.tail for member in self.members])
        features = [
            self.extractor.features(bags, member.tail.preprocessing, member.layers, member.depth)
            for member in self.members
        ]
        rows = np.arange(len(bags))
        return finite(predictor.from_features(features, rows, self.extractor.runtime))

    def networks(self) -> list[NetworkModule]:
        """Each member from its first layer to its last, to be saved and not changed."""
        with wording_hardware_faults(USE_LESS):
            return [member.whole_network(self.extractor).eval() for member in self.members]

    def float32_networks(self) -> list[NetworkModule]:
        """Copies that predict as the saved model would."""
        with wording_hardware_faults(USE_LESS):
            return [deepcopy(network).float() for network in self.networks()]


def fit(
    extractor: Extractor,
    candidate: Candidate,
    samples: Samples,
    training_rows: Mapping[int, np.ndarray],
    hooks: EpochHooks | None = None,
    *,
    only: Iterable[int] | None = None,
) -> Iterator[list[Fitted]]:
    """Yield the folds that were fitted together as they finish, so that the caller can stop.

    `training_rows` are by the number of the fold, which seeds its training. A fold reads no other
    row's label, and comes out the same whether all are fitted or `only` some.
    """
    waiting = list(training_rows if only is None else only)
    pace = Pace(extractor, folds_at_once(extractor, candidate, samples, len(waiting)))

    def fit_next(count: int) -> list[Fitted]:
        return _fit_together(
            extractor, candidate, samples, training_rows, waiting[:count], hooks or EpochHooks()
        )

    while waiting:
        # Never held in a variable, or these networks would take memory while the next ones train.
        yield pace.as_many_as_fit(fit_next)
        del waiting[: pace.folds]


def fit_once(
    extractor: Extractor,
    candidate: Candidate,
    samples: Samples,
    rows: np.ndarray | None = None,
    *,
    fold: int = 0,
    hooks: EpochHooks | None = None,
) -> Fitted:
    """Fit the candidate to these rows, or to all."""
    if rows is None:
        rows = np.arange(len(samples.bags))
    return next(fit(extractor, candidate, samples, {fold: rows}, hooks))[0]


def _fit_together(
    extractor: Extractor,
    candidate: Candidate,
    samples: Samples,
    training_rows: Mapping[int, np.ndarray],
    folds: Sequence[int],
    hooks: EpochHooks,
) -> list[Fitted]:
    runtime, by_member = extractor.runtime, []
    with runtime.private_randomness(), runtime.true_float32(), wording_hardware_faults(USE_LESS):
        for member in candidate.members:
            if (recipe := member.training) is None:
                splits = [training_rows[fold] for fold in folds]
                by_member.append(fit_heads(extractor, member, samples, splits))
                continue
            rows = [FoldRows.of(n, training_rows[n], samples, recipe, member.seed) for n in folds]
            size = common_epoch_size(list(training_rows.values()), recipe) or len(rows[0].training)
            by_member.append(
                train_networks(extractor, member, samples, rows, epoch_size=size, hooks=hooks)
            )
    return [
        Fitted(candidate, fold, [by_fold[position] for by_fold in by_member], extractor)
        for position, fold in enumerate(folds)
    ]
