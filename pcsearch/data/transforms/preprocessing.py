"""Stain normalisation, CLAHE and scaling, shared by training and prediction."""

import cv2
import numpy as np
import torch

from pcsearch.config.preprocessing import Clahe, Preprocessing
from pcsearch.data.transforms.stains import normalise_stain


def recolour(pixels: np.ndarray, preprocessing: Preprocessing) -> np.ndarray:
    """All that happens to a resized image while it is still 8-bit."""
    if preprocessing.stain_normalisation:
        pixels = normalise_stain(pixels)
    return equalise(pixels, preprocessing.clahe)


def equalise(pixels: np.ndarray, clahe: Clahe | None) -> np.ndarray:
    """CLAHE on the Y of YUV, which leaves the stain's colour alone."""
    if clahe is None:
        return pixels
    yuv = cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV)
    yuv[..., 0] = cv2.createCLAHE(clahe.clip_limit, (clahe.grid, clahe.grid)).apply(yuv[..., 0])
    return cv2.cvtColor(yuv, cv2.COLOR_YUV2RGB)


def normalise(
    images: torch.Tensor, preprocessing: Preprocessing, scaling: torch.Tensor | None = None
) -> torch.Tensor:
    """N×H×W×3 from 0 to 255, to float N×3×H×W. The memory stays channels-last.

    `scaling` is the preprocessing's own, from a caller that keeps it on the device.
    """
    scaled = images / 255
    mean, std = scaled.new_tensor(preprocessing.scaling()) if scaling is None else scaling
    return ((scaled - mean) / std).permute(0, 3, 1, 2)
