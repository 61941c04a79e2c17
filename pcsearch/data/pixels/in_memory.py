"""Images that a program holds, as PIL images or as arrays."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from pcsearch.data.pixels.colours import from_mode, from_samples
from pcsearch.data.pixels.orientation import exif_orientation, upright
from pcsearch.errors import InputError

Picture = Image.Image | np.ndarray
_MOST_CHANNELS = 4


def split_up(
    given: Picture | Sequence[str | Path | Picture],
) -> tuple[list[str | Path], dict[int, np.ndarray]]:
    """A name for each image, and by position the pixels of those that are no file."""
    is_one = isinstance(given, np.ndarray) and given.ndim in (2, 3)
    images = [given] if is_one or isinstance(given, Image.Image) else list(given)
    pixels = {at: _rgb(one) for at, one in enumerate(images) if not isinstance(one, str | Path)}
    names = [one if isinstance(one, str | Path) else f"image {at}" for at, one in enumerate(images)]
    return names, pixels


def _rgb(image: object) -> np.ndarray:
    if isinstance(image, Image.Image):
        is_deep = image.mode.startswith(("I", "F"))
        pixels = from_samples(np.asarray(image)) if is_deep else from_mode(image)
        return np.ascontiguousarray(upright(pixels, exif_orientation(image)))
    array = np.atleast_3d(np.asarray(image))
    is_a_picture = array.ndim == 3 and array.shape[2] <= _MOST_CHANNELS < min(array.shape[:2])
    if not is_a_picture or array.dtype != np.uint8:
        raise InputError(
            "An image is a path, a PIL image, or uint8 pixels as height × width × 3. This one is "
            f"{array.dtype} of the shape {np.shape(array)}."
        )
    return np.ascontiguousarray(from_samples(array))
