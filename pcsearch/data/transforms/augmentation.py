"""Flips, rotation and stain jitter, a batch at a time, on the images' device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from pcsearch.config.preprocessing import Augmentation
from pcsearch.data.transforms.stains import jitter_stain

_FLIPS = ((1, 1), (-1, 1), (1, -1), (-1, -1))


@dataclass(frozen=True)
class View:
    """One variant of every image: the `number`th of an augmentation, or else the plain image."""

    augmentation: Augmentation | None = None
    number: int = 0

    @property
    def name(self) -> str:
        """Equal for equal pixels, however many views each augmentation has."""
        if self.augmentation is None:
            return "plain"
        kinds = self.augmentation.flips, self.augmentation.rotation, self.augmentation.stain
        return f"{self.number} {kinds}"


PLAIN = View()


def training_view(augmentation: Augmentation | None, *, epoch: int, epochs_before: int) -> View:
    """A fixed set of views starts again, plain, with each phase."""
    if augmentation is None:
        return PLAIN
    if augmentation.views is None:
        return View(augmentation, 1 + epochs_before + epoch)
    number = epoch % augmentation.views
    return View(augmentation, number) if number else PLAIN


def flip_view(number: int) -> View:
    """Views 0 to 3 hold each image's four flips."""
    return View(Augmentation(), number) if number else PLAIN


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
