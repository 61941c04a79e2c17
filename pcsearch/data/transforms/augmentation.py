"""Flips, rotation and stain jitter, a batch at a time, on the images' device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from pcsearch.config.preprocessing import TEST_FLIPS, Augmentation
from pcsearch.data.transforms.stains import draw_stain_change, jitter_stain

_FLIPS = ((1, 1), (-1, 1), (1, -1), (-1, -1))


@dataclass(frozen=True)
class View:
    """One variant of every image: the `number`th of an augmentation, or else the plain image."""

    augmentation: Augmentation | None = None
    number: int = 0

    @property
    def is_one_of_endless(self) -> bool:
        """Whether it is drawn for one epoch, and not one of a few that are used in turn."""
        return self.augmentation is not None and self.augmentation.views is None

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
    return View(Augmentation(views=TEST_FLIPS), number) if number else PLAIN


def draw_changes(digests: Sequence[str], augmentation: Augmentation, views: range) -> np.ndarray:
    """Images × views × numbers: 2×3 for the movement, and then any 4×3 for the stain.

    A view depends only on the image and its number, so every fold and trial can share it.
    """

    def change(digest: str, view: int) -> np.ndarray:
        numbers = np.ravel(_matrix(digest, augmentation, view))
        if augmentation.stain:
            numbers = np.append(numbers, draw_stain_change([int(digest, 16), view, 1]))
        return numbers

    return np.array([[change(digest, view) for view in views] for digest in digests], np.float32)


def augment(
    pixels: torch.Tensor, changes: torch.Tensor, augmentation: Augmentation
) -> torch.Tensor:
    """N×H×W×3 from 0 to 255, in and out. `changes` holds each image's numbers for one view."""
    changes = changes.unflatten(1, (-1, 3))
    if augmentation.stain:
        pixels = jitter_stain(pixels, changes[:, 2:])
    images = pixels.float().permute(0, 3, 1, 2)
    grid = functional.affine_grid(changes[:, :2], list(images.shape), align_corners=False)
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
