"""The formats whose headers Pillow reads: all but TIFF and PNG."""

import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from pcsearch.data.pixels.colours import from_mode, from_samples
from pcsearch.data.pixels.jpeg import open_jpeg
from pcsearch.data.pixels.orientation import exif_orientation, lies_on_its_side, upright
from pcsearch.data.pixels.refusals import (
    EXPORT_ADVICE,
    UnreadableImageError,
    animated,
    damaged,
    require_small,
    too_large,
)

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # ours is stricter
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")  # remarks on bad EXIF


def decode_common(
    path: Path, file_format: str, at_least: int | None
) -> tuple[np.ndarray, tuple[int, int]]:
    with _open(path, file_format) as image:
        width, height = image.size
        require_small(width, height)
        if getattr(image, "is_animated", False):
            raise animated()
        if at_least:
            image.draft(None, (at_least, at_least))
        pixels = _pixels(image, path)
        orientation = exif_orientation(image)
    size = (height, width) if lies_on_its_side(orientation) else (width, height)
    return upright(pixels, orientation), size


def _open(path: Path, file_format: str) -> Image.Image:
    try:
        if file_format == "JPEG":
            return open_jpeg(path)
        return Image.open(path, formats=[file_format])
    except Image.DecompressionBombError:
        raise too_large() from None
    except UnidentifiedImageError:
        raise UnreadableImageError(
            f"truncated, damaged or a rare kind of {file_format}; if it opens elsewhere, "
            f"{EXPORT_ADVICE}"
        ) from None


def _pixels(image: Image.Image, path: Path) -> np.ndarray:
    # Of deep colour Pillow keeps only the high byte, which turns 12-bit data black.
    if image.format == "JPEG2000" and image.mode != "CMYK":
        import imagecodecs

        return from_samples(imagecodecs.jpeg2k_decode(path.read_bytes()))
    if image.format == "PPM":
        samples = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if samples is None:
            raise damaged("it holds fewer pixels than its header says")
        return from_samples(np.atleast_3d(samples)[..., ::-1])
    return from_mode(image)
