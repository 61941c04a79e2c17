"""Fitting a candidate to all of its splits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from pcsearch.config.candidate import Candidate
from pcsearch.config.recipe import LinearSolver
from pcsearch.data.samples import Samples
from pcsearch.features.devices import out_of_memory_as_failure
from pcsearch.features.extractor import Extractor
from pcsearch.inference.predictor import Predictor
from pcsearch.models.networks import NetworkModule
from pcsearch.training.heads import fit_heads
from pcsearch.training.loop import EpochHooks, train_network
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
        """Without any that the recipe set aside for validation."""
        return len(self.members[0].rows)

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        """For rows of the samples that it was fitted among: rows × classes."""
        predictor = Predictor(self.candidate, [member.tail for member in self.members])
        features = [member.features for member in self.members]
        with out_of_memory_as_failure():
            return finite(predictor.from_features(features, rows, self.extractor.runtime))

    def networks(self) -> list[NetworkModule]:
        """Each member from its first layer to its last, in float32, as a saved model holds it."""
        return [member.whole_network(self.extractor) for member in self.members]


def fit(
    extractor: Extractor,
    candidate: Candidate,
    samples: Samples,
    training_rows: Mapping[int, np.ndarray],
    hooks: EpochHooks | None = None,
) -> Iterator[list[Fitted]]:
    """Yield the folds that were fitted together as they finish, so that the caller can stop.

    `training_rows` are by the number of the fold, which seeds its training. A fold reads no other
    row's label.
    """
    if all(map(_is_linear_head, candidate.members)):
        together = [list(training_rows)]
    else:
        together = [[fold] for fold in training_rows]
    for folds in filter(None, together):
        chosen = {fold: training_rows[fold] for fold in folds}
        yield _fit_together(extractor, candidate, samples, chosen, hooks or EpochHooks())


def fit_once(
    extractor: Extractor,
    candidate: Candidate,
    samples: Samples,
    rows: np.ndarray | None = None,
    *,
    fold: int = 0,
    hooks: EpochHooks | None = None,
) -> Fitted:
    """To these rows, or to all."""
    if rows is None:
        rows = np.arange(len(samples.bags))
    return next(fit(extractor, candidate, samples, {fold: rows}, hooks))[0]


def _is_linear_head(candidate: Candidate) -> bool:
    return candidate.is_solved and isinstance(candidate.network.solver, LinearSolver)


def _fit_together(
    extractor: Extractor,
    candidate: Candidate,
    samples: Samples,
    training_rows: Mapping[int, np.ndarray],
    hooks: EpochHooks,
) -> list[Fitted]:
    by_member = []
    with extractor.runtime.private_randomness(), out_of_memory_as_failure():
        for member in candidate.members:
            if member.is_solved:
                by_fold = fit_heads(extractor, member, samples, list(training_rows.values()))
            else:
                by_fold = [
                    train_network(extractor, member, samples, rows, fold=fold, hooks=hooks)
                    for fold, rows in training_rows.items()
                ]
            by_member.append(by_fold)
    return [
        Fitted(candidate, fold, [by_fold[position] for by_fold in by_member], extractor)
        for position, fold in enumerate(training_rows)
    ]
