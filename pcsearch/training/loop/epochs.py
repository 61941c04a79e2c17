"""Which rows each fold of a stack trains on at each step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pcsearch.config.recipe import Recipe
from pcsearch.data.samples import Samples
from pcsearch.data.splitting.splits import hold_out
from pcsearch.errors import InputError


@dataclass(frozen=True)
class FoldRows:
    """`training` and `validation` divide the training rows of the split `number`."""

    number: int
    training: np.ndarray
    validation: np.ndarray

    @classmethod
    def of(
        cls, number: int, rows: np.ndarray, samples: Samples, recipe: Recipe, seed: int
    ) -> "FoldRows":
        training, validation = rows, rows[:0]
        if recipe.validation_fraction:
            labels = samples.labels[rows]
            kept, aside = hold_out(labels, samples.groups[rows], recipe.validation_fraction, seed)
            # With very few groups, a validation set could take a whole class away from training.
            if set(labels[kept]) == set(labels):
                training, validation = rows[kept], rows[aside]
        if len(training) < 2:
            raise InputError("A fold has fewer than two training images. Add images.")
        return cls(number, training, validation)


def common_epoch_size(splits: Sequence[np.ndarray], recipe: Recipe) -> int | None:
    """Folds can share their steps only if their epochs are equally long. None for a lone split.

    It depends on no label, since one fold's training labels are another's scored ones.
    """
    if len(splits) == 1:
        return None
    return max(2, round(max(map(len, splits)) * (1 - recipe.validation_fraction)))


@dataclass(frozen=True)
class Epochs:
    """All of a phase, sent to the device at once. Each array is epochs × places × folds.

    A step takes one of the `spans` of places. Over a step, each fold's `shares` add up to one.
    """

    spans: Sequence[slice]
    rows: np.ndarray
    rows_on_device: Tensor
    labels: Tensor
    shares: Tensor

    @classmethod
    def draw(
        cls,
        folds: Sequence[FoldRows],
        labels: np.ndarray,
        numbers: range,
        spans: Sequence[slice],
        *,
        seed: int,
        balanced: bool,
        device: torch.device,
    ) -> "Epochs":
        """A fold's order depends only on the seed, its number and the epoch's number.

        One with too few rows for the spans begins its order again.
        """
        rows = np.empty((len(numbers), spans[-1].stop, len(folds)), np.int64)
        shares = np.ones(rows.shape, np.float32)
        for position, fold in enumerate(folds):
            for epoch, number in enumerate(numbers):
                order = np.random.default_rng([seed, fold.number, number]).permutation(
                    fold.training
                )
                rows[epoch, :, position] = np.resize(order, rows.shape[1])
            if balanced:
                counts = np.bincount(labels[fold.training])
                shares[..., position] = 1 / counts[labels[rows[..., position]]]
        for span in spans:
            shares[:, span] /= shares[:, span].sum(axis=1, keepdims=True)
        arrays = (rows, labels[rows], shares)
        return cls(spans, rows, *(torch.as_tensor(array, device=device) for array in arrays))

    def steps(self, epoch: int) -> Iterator[tuple[slice, Tensor, Tensor]]:
        """Each step's span, with its labels and shares as places × folds."""
        sizes = [span.stop - span.start for span in self.spans]
        labels, shares = self.labels[epoch].split(sizes), self.shares[epoch].split(sizes)
        return zip(self.spans, labels, shares, strict=True)
