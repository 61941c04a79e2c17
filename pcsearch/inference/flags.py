"""Telling an image that a model cannot judge: no tissue, out of focus, or unlike its training."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from pcsearch.data.pixels.looks import LEAST_TISSUE, SHARPNESS, TISSUE
from pcsearch.errors import InputError, count_of
from pcsearch.models.networks import Batch
from pcsearch.models.pooling import MeanPool

FILE = "familiar.safetensors"
NO_TISSUE, OUT_OF_FOCUS, UNLIKE = "no tissue", "out of focus", "unlike the training images"
# Of held-out patients' images. The final model has seen more than a fold has, and so flags fewer.
PASSING_SHARE = 0.93
MOST_EXAMPLES = 512
_MOST_CHANNELS = 4096
_NOISE = 0.01  # each channel's variance that is allowed beside the examples' own directions
_BLURRED_ANYWHERE = 0.42  # the sharpness of H&E under a Gaussian blur of four pixels is below this
_SHARPNESS_MARGIN = 0.8
_LOW = 0.02  # a quantile, since the training images have a few bad ones too


@torch.no_grad()
def described(tiles: Batch) -> np.ndarray:
    """Images × channels: all that a network hands to its pooling, at every depth.

    The early layers, which a head does well to ignore, are the ones that notice another tissue.
    """
    vectors = MeanPool()(*(x.float() for x in tiles.values.values()), layout=tiles.layout)
    return vectors[:, :: -(-vectors.shape[1] // _MOST_CHANNELS)].cpu().numpy()


class _Span:
    """The directions in which some examples vary, once their channels are standardised."""

    def __init__(self, examples: np.ndarray) -> None:
        self._mean = examples.mean(axis=0)
        deviation = examples.std(axis=0)
        self._scale = deviation + 0.05 * np.median(deviation) + 1e-6
        self._examples = torch.as_tensor((examples - self._mean) / self._scale)
        gram = (self._examples @ self._examples.T).double()
        gram.diagonal().add_(_NOISE * examples.shape[1])
        self._inverse = gram.inverse()

    def distances(self, vectors: np.ndarray) -> np.ndarray:
        """Mahalanobis distances, up to one factor, in the form that needs only the examples."""
        centred = torch.as_tensor((vectors - self._mean) / self._scale)
        products = (centred @ self._examples.T).double()
        explained = (products @ self._inverse * products).sum(1)
        return (centred.double().square().sum(1) - explained).clamp(min=0).sqrt().numpy()


@dataclass(frozen=True)
class Familiar:
    """`examples` describe some of the training images. Without them, only the looks are judged.

    A model `knows_glass` if one of its classes is made of it.
    """

    knows_glass: bool = False
    least_sharpness: float = _BLURRED_ANYWHERE
    furthest: float = np.inf
    examples: np.ndarray | None = None

    @classmethod
    def fit(
        cls, looks: np.ndarray, vectors: np.ndarray, folds: np.ndarray, *, knows_glass: bool = False
    ) -> Self:
        """Each array has a row for each image. No patient may be in two of the `folds`."""
        limits = knows_glass, _SHARPNESS_MARGIN * float(np.quantile(looks[:, SHARPNESS], _LOW))
        held_out = [
            _Span(vectors[folds != fold]).distances(vectors[folds == fold])
            for fold in np.unique(folds)
            if (folds != fold).sum() > 1
        ]
        if not held_out:
            return cls(*limits)
        furthest = np.quantile(np.concatenate(held_out), PASSING_SHARE, method="higher")
        return cls(*limits, float(furthest), vectors)

    @cached_property
    def _span(self) -> _Span | None:
        return None if self.examples is None else _Span(self.examples)

    def flags(self, looks: np.ndarray, vectors: np.ndarray) -> list[str]:
        distances = self._span.distances(vectors) if self._span else np.zeros(len(looks))
        faults = {
            NO_TISSUE: (looks[:, TISSUE] < LEAST_TISSUE) & (not self.knows_glass),
            OUT_OF_FOCUS: looks[:, SHARPNESS] < self.least_sharpness,
            UNLIKE: distances > self.furthest,
        }
        return np.select(list(faults.values()), list(faults), "").tolist()

    def save(self, folder: Path) -> None:
        limits = np.array([self.least_sharpness, self.furthest])
        arrays = {"limits": limits, "knows_glass": np.array([self.knows_glass])}
        if self.examples is not None:
            arrays["examples"] = np.ascontiguousarray(self.examples)
        (folder / FILE).write_bytes(save(arrays))

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / FILE).exists():
            return cls()
        try:
            arrays = load_file(folder / FILE)
            *_, sharpness, furthest = arrays["limits"].tolist()
        except (SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"{folder / FILE} is damaged ({error}). Copy it again.") from None
        return cls(bool(arrays.get("knows_glass")), sharpness, furthest, arrays.get("examples"))


def flags_among(flags: Sequence[str]) -> dict[str, int]:
    """The counts of a patient's flags, the commonest first. A few images are unlike by chance."""
    counts = Counter(filter(None, flags))
    if 4 * counts[UNLIKE] < len(flags):
        del counts[UNLIKE]
    return dict(counts.most_common())


def in_words(flags: dict[str, int], images: int) -> str:
    of_all = count_of(images, "image")
    return "; ".join(f"{flag} in {count} of {of_all}" for flag, count in flags.items())
