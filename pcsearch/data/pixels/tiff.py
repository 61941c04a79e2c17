"""TIFF files: from the pages of the one field of view to its pixels."""

import math
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TIFF, TiffFile, TiffPage

from pcsearch.data.pixels.colours import as_rgb, from_mode, on_glass
from pcsearch.data.pixels.depth import negative_to_8_bits, to_8_bits
from pcsearch.data.pixels.orientation import ORIENTATION_TAG, upright
from pcsearch.data.pixels.refusals import (
    EXPORT_ADVICE,
    SPLIT_ADVICE,
    UnreadableImageError,
    damaged,
    require_small,
)
from pcsearch.data.pixels.tiff_metadata import Description, describe, rgb_order
from pcsearch.data.pixels.tiff_pages import field_pages, lost_tags

_COLOUR_SAMPLES = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.ICCLAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_GREYS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK)
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_LIBTIFF_CODECS = (
    *(COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.OJPEG),
    *(COMPRESSION.DEFLATE, COMPRESSION.ADOBE_DEFLATE),
)
# A preview correlates with its image at 0.5 or more even if it is all noise; two fields near 0.
_LEAST_LIKENESS = 0.4


def decode_tiff(path: Path) -> np.ndarray:
    with path.open("rb") as file, TiffFile(file) as tiff:
        pages, possible_previews = field_pages(tiff)
        description = describe(tiff, pages)
        pixels = _field(pages, description)
        for page in possible_previews:
            if not _look_alike(pixels, _page_rgb(page, Description())):
                raise UnreadableImageError(f"holds several different images; {SPLIT_ADVICE}")
        return upright(pixels, pages[0].tags.valueof(ORIENTATION_TAG))


def _field(pages: list[TiffPage], description: Description) -> np.ndarray:
    first = pages[0]
    if description.stack:
        raise UnreadableImageError(f"holds {description.stack}; {SPLIT_ADVICE}")
    is_plane = first.samplesperpixel == 1
    if len(pages) == 1:
        if is_plane and description.channels > 1:
            raise UnreadableImageError(
                f"holds only one of its image's {description.channels} channels; "
                f"merge them and {EXPORT_ADVICE}"
            )
        return _page_rgb(first, description)
    if not is_plane or description.channels != len(pages):
        if lost_tags(first):
            raise damaged("the description of its pages is lost")
        doubt = ", and does not say that they are colour channels" if is_plane else ""
        raise UnreadableImageError(
            f"holds {len(pages)} images of {first.imagewidth}×{first.imagelength}{doubt}; "
            f"{SPLIT_ADVICE}"
        )
    order = rgb_order(len(pages), description)
    return _brightness(np.dstack([_samples(pages[index]) for index in order]), first, description)


def _page_rgb(page: TiffPage, description: Description) -> np.ndarray:
    if page.photometric not in _COLOUR_SAMPLES:
        model = getattr(page.photometric, "name", page.photometric)
        raise UnreadableImageError(f"its colour model, {model}, is not supported; {EXPORT_ADVICE}")
    if _needs_libtiff(page):
        return _libtiff_rgb(page)
    count = _COLOUR_SAMPLES[PHOTOMETRIC(page.photometric)]
    alpha = _alpha_index(page, count)
    others = [index for index in range(page.samplesperpixel) if index != alpha]
    if page.photometric in _GREYS and len(others) > 1:
        wanted = [others[index] for index in rgb_order(len(others), description)]
    elif count <= len(others) <= count + 1:  # one more is padding
        wanted = others[:count]
    else:
        raise UnreadableImageError(
            f"has {len(others)} channels where its colour model has {count}; {EXPORT_ADVICE}"
        )
    samples = _samples(page)
    is_all = wanted == list(range(page.samplesperpixel))
    rgb = _colour(samples if is_all else samples[..., wanted], page, description)
    if alpha is None:
        return rgb
    opacity = to_8_bits(samples[..., alpha], _packed_bits(page))
    return on_glass(rgb, opacity, premultiplied=EXTRASAMPLE.ASSOCALPHA in page.extrasamples)


def _alpha_index(page: TiffPage, colour_samples: int) -> int | None:
    first_extra = page.samplesperpixel - len(page.extrasamples)
    for index, meaning in enumerate(page.extrasamples, start=first_extra):
        if meaning in _ALPHAS and index >= colour_samples:
            return index
    # OpenCV, among others, writes RGBA without saying what the fourth sample is.
    if page.photometric == PHOTOMETRIC.RGB and first_extra == 4:
        return 3
    return None


def _colour(samples: np.ndarray, page: TiffPage, description: Description) -> np.ndarray:
    """Height × width × the samples of the page's colour model, to RGB."""
    if page.photometric == PHOTOMETRIC.PALETTE:
        return _palette(page)[samples[..., 0].astype(np.uint16)]
    # Little ink or little colour is a pale image, not a shallow one.
    bits = None if samples.dtype.kind == "f" else page.bitspersample
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return _converted("CMYK", to_8_bits(samples, bits))
    if page.photometric == PHOTOMETRIC.YCBCR and not _is_ordinary_jpeg(page):
        return _converted("YCbCr", to_8_bits(samples, bits))
    if page.photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB):
        if samples.dtype.kind not in "iu" or page.bitspersample not in (8, 16):
            raise UnreadableImageError(f"its Lab colour is not of 8 or 16 bits; {EXPORT_ADVICE}")
        lab = (samples >> (page.bitspersample - 8)).astype(np.uint8)
        if page.photometric == PHOTOMETRIC.ICCLAB:
            lab[..., 1:] -= 128  # its a and b are unsigned
        return _converted("LAB", lab)
    return as_rgb(_brightness(samples, page, description))


def _brightness(samples: np.ndarray, page: TiffPage, description: Description) -> np.ndarray:
    bits = _packed_bits(page)
    # A stated depth is believed only if the values keep to it.
    stated = description.significant_bits
    if stated and samples.dtype == np.uint16 and 8 <= stated < 16 and samples.max() < 2**stated:
        bits = stated
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return negative_to_8_bits(samples, bits)
    return to_8_bits(samples, bits)


def _packed_bits(page: TiffPage) -> int | None:
    """The depth, if it is one such as 4 or 12 that nothing shallower is stored in."""
    if isinstance(page.bitspersample, int) and page.bitspersample % 8:
        return page.bitspersample
    return None  # tifffile widens samples of unequal depths, as in RGB565, to 8 bits


def _palette(page: TiffPage) -> np.ndarray:
    """Colours × 3."""
    if page.colormap is None:
        raise damaged("its palette is missing")
    colours = page.colormap.T
    if colours.max() <= 255:  # the standard asks for 16 bits, but some programs write 8
        return colours.astype(np.uint8)
    return (colours >> 8).astype(np.uint8)


def _converted(mode: str, samples: np.ndarray) -> np.ndarray:
    height, width = samples.shape[:2]
    return from_mode(Image.frombytes(mode, (width, height), samples.tobytes()))


def _samples(page: TiffPage) -> np.ndarray:
    """Height × width × samples, as they are stored."""
    _require_decodable(page)
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # planes × height × width × samples
    if len(planes) == 1:
        return planes[0]
    return np.dstack(list(planes))


def _require_decodable(page: TiffPage) -> None:
    require_small(page.imagewidth, page.imagelength)
    require_small(page.tilewidth, page.tilelength)
    if page.compression not in TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise UnreadableImageError(f"its compression, {name}, is not supported; {EXPORT_ADVICE}")
    if page.dtype is None:
        raise UnreadableImageError(f"its type of samples is not supported; {EXPORT_ADVICE}")
    # tifffile would leave what is missing black, and a JPEG decoder would leave it grey.
    parts = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    if len(parts) < math.prod(page.chunked) or not all(min(part) > 0 for part in parts):
        raise damaged("parts of the image were never written")
    if page.compression != COMPRESSION.NONE:  # programs often miscount raw bytes, harmlessly
        _require_whole(page)


def _require_whole(page: TiffPage) -> None:
    parts = zip(page.dataoffsets, page.databytecounts, strict=False)
    if max(start + length for start, length in parts) > page.parent.filehandle.size:
        raise damaged("the file ends before the image does")


def _is_ordinary_jpeg(page: TiffPage) -> bool:
    """Only there does tifffile turn YCbCr into RGB, and fill in subsampled colour."""
    is_interleaved = page.planarconfig == PLANARCONFIG.CONTIG and not page.extrasamples
    return page.compression == COMPRESSION.JPEG and is_interleaved


def _needs_libtiff(page: TiffPage) -> bool:
    if page.compression == COMPRESSION.OJPEG:
        return True
    if page.photometric != PHOTOMETRIC.YCBCR or _is_ordinary_jpeg(page):
        return False
    # Two conversions round differently, and saved studies know these files by libtiff's pixels.
    return page.is_subsampled or (page.compression != COMPRESSION.NONE and _suits_libtiff(page))


def _suits_libtiff(page: TiffPage) -> bool:
    """Whether libtiff can decode it. Where it lacks a codec, it answers with black."""
    return not page.is_subifd and page.dtype == np.uint8 and page.compression in _LIBTIFF_CODECS


def _libtiff_rgb(page: TiffPage) -> np.ndarray:
    if not _suits_libtiff(page):
        raise UnreadableImageError(f"its kind of YCbCr colour is not supported; {EXPORT_ADVICE}")
    _require_decodable(page)
    _require_whole(page)
    file = page.parent.filehandle
    file.seek(0)
    rgb = imagecodecs.tiff_decode(file.read(), index=page.index, asrgb=True)[..., :3]
    # libtiff does the flips of an orientation but not its turn, so they are undone.
    orientation = page.tags.valueof(ORIENTATION_TAG)
    return upright(rgb, {5: 1, 6: 2, 7: 3, 8: 4}.get(orientation, orientation))


def _look_alike(image: np.ndarray, preview: np.ndarray) -> bool:
    height, width = preview.shape[:2]
    shrunk = Image.fromarray(image).convert("L").resize((width, height), Image.Resampling.BOX)
    greys = np.array([shrunk, Image.fromarray(preview).convert("L")]).reshape(2, -1)
    is_flat = greys.std(axis=1) < 1
    if is_flat.any():
        return bool(is_flat.all())
    return bool(np.corrcoef(greys)[0, 1] > _LEAST_LIKENESS)
