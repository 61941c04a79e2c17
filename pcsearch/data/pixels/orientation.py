"""Turning an image as its orientation tag says."""

from collections.abc import Callable

import numpy as np
from PIL import Image

ORIENTATION_TAG = 274
_TURNS: dict[int, Callable[[np.ndarray], np.ndarray]] = {
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: lambda pixels: np.rot90(pixels, -1),
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: np.rot90,
}


def upright(pixels: np.ndarray, orientation: object) -> np.ndarray:
    """A tag that is not one of the eight orientations turns nothing."""
    if isinstance(orientation, int) and orientation in _TURNS:
        pixels = _TURNS[orientation](pixels)
    return np.ascontiguousarray(pixels)


def lies_on_its_side(orientation: object) -> bool:
    return orientation in (5, 6, 7, 8)


def exif_orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(ORIENTATION_TAG)
    except Exception:  # broken EXIF fails in many ways, and the pixels do not depend on it
        return None
