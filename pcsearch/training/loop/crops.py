"""Training on a part of each map: cheaper, and a new part at every step."""

import numpy as np
import torch

from pcsearch.config.candidate import Candidate
from pcsearch.config.layers import MAIN
from pcsearch.models.networks import Batch


def random_crop(candidate: Candidate, rng: np.random.Generator, batch: Batch) -> Batch:
    """The same square for all of the batch's samples."""
    if candidate.crop == 1 or batch.values[MAIN].ndim != 4:
        return batch
    maps = batch.values[MAIN]
    side = round(maps.shape[2] * candidate.crop)
    top, left = rng.integers(maps.shape[2] - side + 1, size=2).tolist()
    crop = maps[:, :, top : top + side, left : left + side]
    crop = crop.contiguous(memory_format=torch.channels_last)
    return Batch(batch.values | {MAIN: crop}, batch.layout)
