"""Image files to 8-bit RGB pixels."""

import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from pcsearch.errors import InputError

MAX_PIXELS = 50_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "JPEG2000", "GIF", "PPM", "AVIF")
_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".btf", ".tf2", ".tf8", ".bmp"),
    *(".webp", ".jp2", ".j2k", ".j2c", ".jpx", ".jpf", ".gif", ".ppm", ".pgm", ".pnm", ".avif"),
)
_SLIDE_SUFFIXES = (".svs", ".ndpi", ".mrxs", ".scn", ".vms", ".bif", ".czi", ".vsi", ".qptiff")
_TILE_ADVICE = "cut it into fields of view first, for example with QuPath's tile export"
_BITS_PER_SAMPLE_TAG = 258

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # ours is stricter


class UnreadableImageError(InputError):
    pass


def is_image_name(name: str) -> bool:
    """Whole-slide files count, so that they are refused aloud and not passed over."""
    return name.lower().endswith(_SUFFIXES + _SLIDE_SUFFIXES)


def decode(path: Path, *, at_least: int | None = None) -> tuple[np.ndarray, tuple[int, int]]:
    """The pixels, and the file's own width and height.

    With `at_least`, a JPEG is shrunk while it is decoded, to no less than that many pixels a side.
    """
    if path.suffix.lower() in _SLIDE_SUFFIXES:
        raise UnreadableImageError(f"a whole-slide file; {_TILE_ADVICE}")
    try:
        with Image.open(path, formats=_FORMATS) as image:
            size = image.size
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if _has_deep_colour(image):
                return _decode_deep_colour(path, alpha=image.has_transparency_data), size
            if at_least:
                image.draft(None, (at_least, at_least))
            ImageOps.exif_transpose(image, in_place=True)
            return _to_rgb(image), size
    except Image.DecompressionBombError:
        reason = f"over the limit of {MAX_PIXELS // 10**6} megapixels; {_TILE_ADVICE}"
    except FileNotFoundError:
        reason = "missing"
    except UnidentifiedImageError:
        reason = "not a readable JPEG, PNG, TIFF, BMP or WebP" if path.stat().st_size else "empty"
    except (OSError, ValueError, SyntaxError, EOFError, cv2.error) as error:
        reason = f"truncated or damaged ({error})"
    raise UnreadableImageError(reason)


def resize(pixels: np.ndarray, size: int) -> np.ndarray:
    shrinking = min(pixels.shape[:2]) >= size or pixels.shape[0] * pixels.shape[1] > size * size
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return cv2.resize(pixels, (size, size), interpolation=method)


def _has_deep_colour(image: Image.Image) -> bool:
    """Pillow keeps only the high byte of 16-bit colour, which turns 12-bit data black."""
    if image.mode not in ("RGB", "RGBA", "LA"):
        return False
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(_BITS_PER_SAMPLE_TAG, 8)) > 8)
    return image.format == "PNG" and ";16" in str(getattr(image, "tile", ""))


def _decode_deep_colour(path: Path, *, alpha: bool) -> np.ndarray:
    flags = cv2.IMREAD_UNCHANGED if alpha else cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
    samples = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if samples is None:
        raise OSError("its 16-bit data cannot be decoded")
    colour = _to_8_bits(samples[..., 2::-1])
    if samples.shape[2] == 3:
        return colour
    return _to_rgb(Image.fromarray(np.dstack([colour, _to_8_bits(samples[..., 3])])))


def _to_rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        return np.repeat(_to_8_bits(np.asarray(image))[..., None], 3, axis=2)
    if image.has_transparency_data:
        glass = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(glass, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _to_8_bits(samples: np.ndarray) -> np.ndarray:
    """Cameras store 10, 12 or 14 bits in 16-bit files; the brightest values show how many."""
    # A percentile, so that a hot pixel or a burnt-in scale bar does not darken the tissue.
    brightest = float(np.percentile(samples[::4, ::4], 99))
    ranges = [2**bits - 1 for bits in (8, 10, 12, 14, 16, 32)]
    if samples.dtype.kind == "f":
        ranges.insert(0, 1)
    white = next((top for top in ranges if brightest <= top), brightest)
    return np.rint(np.clip(samples * np.float32(255 / white), 0, 255)).astype(np.uint8)
