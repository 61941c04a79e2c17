"""Making H&E stains alike, or more varied."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

# Optical densities of haematoxylin, eosin and a third, residual colour (Ruifrok and Johnston 2001).
STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
# A typical H&E field in L*a*b*. It is fixed, so no image's colours reach another's.
_MEAN, _DEVIATION = np.array([[60, 27, -15], [14, 7, 6]], np.float32)
_GLASS_LIGHTNESS = 88
_LEAST_TISSUE = 0.05
NORMALISATION = (
    f"Scale to 0–1 as float32; COLOR_RGB2LAB. Tissue is where L < {_GLASS_LIGHTNESS}; with under "
    f"{_LEAST_TISSUE:.0%} of it, skip this step. Standardise each channel by the tissue's mean and "
    f"deviation (at least 1), multiply by {_DEVIATION.tolist()} and add {_MEAN.tolist()}. Blend "
    f"that in with weight clip(({_GLASS_LIGHTNESS + 4} - L) / 8, 0, 1). COLOR_LAB2RGB; round."
)
_STRENGTH, _BACKGROUND = 0.375, 0.05


def normalise_stain(pixels: np.ndarray) -> np.ndarray:
    """Reinhard et al.'s colour transfer, measured on the tissue. Glass stays as it is."""
    lab = cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2LAB)
    tissue = lab[..., 0] < _GLASS_LIGHTNESS
    if tissue.mean() < _LEAST_TISSUE:
        return pixels
    moments = cv2.meanStdDev(lab, mask=tissue.astype(np.uint8))
    mean, deviation = np.array(moments, np.float32).reshape(2, 3)
    moved = (lab - mean) / deviation.clip(1) * _DEVIATION + _MEAN
    # Faded in, or the edge of the tissue would become a step.
    share = ((_GLASS_LIGHTNESS + 4 - lab[..., :1]) / 8).clip(0, 1)
    rgb = cv2.cvtColor(lab + share * (moved - lab), cv2.COLOR_LAB2RGB)
    return np.rint(255 * rgb.clip(0, 1)).astype(np.uint8)


def draw_stain_change(seed: list[int]) -> np.ndarray:
    """4×3: a matrix that scales each stain's density, and below it a shift."""
    scale, shift = np.random.default_rng(seed).uniform(-1, 1, (2, 3))
    mix = np.linalg.solve(STAINS, np.exp(_STRENGTH * scale)[:, None] * STAINS)
    return np.vstack([mix, _BACKGROUND * shift @ STAINS])


def jitter_stain(pixels: "Tensor", changes: "Tensor") -> "Tensor":
    """Images of N×H×W×3 from 0 to 255, each with one of `draw_stain_change`'s."""
    density = -((pixels.float() + 1) / 256).log().flatten(1, 2)
    light = 256 * (-changes[:, 3:].baddbmm(density, changes[:, :3])).exp() - 1
    return light.clamp(0, 255).view(pixels.shape)
