"""Flips, rotation and stain jitter, a batch at a time, on the images' device."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from pcsearch.config.candidate import Augmentation
from pcsearch.data.transforms.stains import jitter_stain

PLAIN_VIEW = 0
ALL_FLIPS = Augmentation(views=4)
_FLIPS = ((1, 1), (-1, 1), (1, -1), (-1, -1))


def view_number(augmentation: Augmentation | None, *, epoch: int, epochs_before: int) -> int:
    """The view that an epoch trains on. A fixed set starts again, plain, with each phase."""
    if augmentation is None:
        return PLAIN_VIEW
    return epoch % augmentation.views if augmentation.views else 1 + epochs_before + epoch


def augment(
    pixels: torch.Tensor, digests: Sequence[str], augmentation: Augmentation, view: int
) -> torch.Tensor:
    """N×H×W×3 from 0 to 255, in and out.

    A view depends only on the image and its number, so every fold and trial can share it.
    """
    if augmentation.stain:
        pixels = jitter_stain(pixels, [[int(digest, 16), view, 1] for digest in digests])
    images = pixels.float().permute(0, 3, 1, 2)
    matrices = images.new_tensor([_matrix(digest, augmentation, view) for digest in digests])
    grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
    moved = functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    return moved.permute(0, 2, 3, 1).contiguous()


def _matrix(digest: str, augmentation: Augmentation, view: int) -> list[list[float]]:
    seed = int(digest, 16)
    x, y, angle = 1, 1, 0.0
    if augmentation.flips:
        # Any four views in a row hold all four flips, in an order of the image's own.
        order = [0, *np.random.default_rng(seed).permutation([1, 2, 3])]
        x, y = _FLIPS[order[view % 4]]
    if augmentation.rotation:
        low, high = augmentation.rotation
        angle = math.radians(low + (high - low) * np.random.default_rng([seed, view]).random())
    cos, sin = math.cos(angle), math.sin(angle)
    return [[x * cos, -x * sin, 0.0], [y * sin, y * cos, 0.0]]
