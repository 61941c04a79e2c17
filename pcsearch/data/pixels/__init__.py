"""Image files to upright 8-bit RGB pixels."""

import hashlib
import logging
from pathlib import Path

import cv2
import numpy as np

from pcsearch.data.pixels.common import decode_common
from pcsearch.data.pixels.formats import (
    SLIDE_SUFFIXES,
    UNSUPPORTED_SUFFIXES,
    format_of,
    is_image_name,
)
from pcsearch.data.pixels.png import decode_png
from pcsearch.data.pixels.refusals import (
    EXPORT_ADVICE,
    TILE_ADVICE,
    UnreadableImageError,
    damaged,
)

__all__ = ["UnreadableImageError", "decode", "format_of", "is_image_name", "resize", "unopenable"]

# They would print remarks on metadata that we do not use. What harms the pixels is raised.
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def decode(path: Path, *, at_least: int | None = None) -> tuple[np.ndarray, tuple[int, int]]:
    """The pixels (height × width × 3), and the width and height of the whole upright image.

    With `at_least`, a JPEG is shrunk while it is decoded, to no less than that many pixels a side.
    """
    file_format = _readable_format(path)
    try:
        if file_format == "TIFF":
            from pcsearch.data.pixels.tiff import decode_tiff

            pixels = decode_tiff(path)
        elif file_format == "PNG":
            pixels = decode_png(path)
        else:
            return decode_common(path, file_format, at_least)
    except (UnreadableImageError, MemoryError):
        raise
    except Exception as error:  # each codec has errors of its own, and bad headers trip them all
        raise damaged(error) from error
    return pixels, (pixels.shape[1], pixels.shape[0])


def pixel_digest(pixels: np.ndarray) -> str:
    return hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()[:32]


def resize(pixels: np.ndarray, size: int) -> np.ndarray:
    shrinking = min(pixels.shape[:2]) >= size or pixels.shape[0] * pixels.shape[1] > size * size
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return cv2.resize(pixels, (size, size), interpolation=method)


def unopenable(error: OSError) -> UnreadableImageError:
    if isinstance(error, FileNotFoundError):
        return UnreadableImageError("missing")
    return UnreadableImageError(error.strerror)


def _readable_format(path: Path) -> str:
    suffix = path.suffix.lower()
    # By the ending, because some slides begin with a small overview that would pass for a field.
    if suffix in SLIDE_SUFFIXES:
        raise UnreadableImageError(f"a whole-slide file; {TILE_ADVICE}")
    try:
        if path.stat().st_size == 0:
            raise UnreadableImageError("empty")
        file_format = format_of(path)
    except OSError as error:
        raise unopenable(error) from error
    if file_format:
        return file_format
    if suffix in UNSUPPORTED_SUFFIXES:
        raise UnreadableImageError(f"the {suffix} format is not supported; {EXPORT_ADVICE}")
    raise UnreadableImageError(
        "not a JPEG, PNG, TIFF, BMP, WebP, JPEG 2000, GIF, AVIF or PPM image, whatever its name"
    )
