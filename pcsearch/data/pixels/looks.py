"""What an image looks like at a glance: how much tissue it shows, how sharply, in what colours."""

import cv2
import numpy as np

# The places in a look.
TISSUE, SHARPNESS, COLOUR = 0, 1, slice(2, 8)
LEAST_TISSUE = 0.05  # with less, an image is glass
_STAINED_CHROMA = 20
_VISIBLE_DETAIL = 4  # grey levels
_DARKEST_GLASS, _GLASS_VARIES_BY = 150, 20


def look_of(pixels: np.ndarray) -> np.ndarray:
    """The share of tissue, the sharpness and the tissue's colours, in 224×224×3 pixels.

    Sharpness is fine detail over coarse detail, and so does not depend on the stain's strength.
    The colours are the mean and the deviation of red, green and blue.
    """
    fine = _smoothed_grey(pixels)
    middle = cv2.GaussianBlur(fine, (0, 0), 2)
    coarse = cv2.GaussianBlur(middle, (0, 0), 4)
    detail = cv2.absdiff(fine, middle)
    sharpness = detail.mean() / (cv2.absdiff(middle, coarse).mean() + 0.05)
    tissue = _tissue(pixels, detail)
    colours = cv2.meanStdDev(pixels, mask=tissue.view(np.uint8) if tissue.any() else None)
    # Tinted glass has colour too. It is smooth, which few images of tissue are.
    share = tissue_mask(pixels).mean() if detail.mean() < 1 else tissue.mean()
    return np.array([share, sharpness, *np.ravel(colours)], np.float32)


def tissue_mask(pixels: np.ndarray) -> np.ndarray:
    """The tissue in 224×224 pixels. What is smooth and among the brightest is glass."""
    fine = _smoothed_grey(pixels)
    detail = cv2.absdiff(fine, cv2.GaussianBlur(fine, (0, 0), 2))
    is_bright = fine > max(_DARKEST_GLASS, np.quantile(fine, 0.98) - _GLASS_VARIES_BY)
    is_smooth = cv2.GaussianBlur(detail, (0, 0), 3) < _VISIBLE_DETAIL / 2
    return _tissue(pixels, detail) & ~(is_bright & is_smooth)


def chroma(pixels: np.ndarray) -> np.ndarray:
    """How far each pixel is from grey. Glass is grey under any lamp that is set up well."""
    red, green, blue = cv2.split(pixels)
    return cv2.max(cv2.max(red, green), blue) - cv2.min(cv2.min(red, green), blue)


def _tissue(pixels: np.ndarray, detail: np.ndarray) -> np.ndarray:
    """Detail counts too, for images without colour."""
    return (chroma(pixels) > _STAINED_CHROMA) | (detail > _VISIBLE_DETAIL)


def _smoothed_grey(pixels: np.ndarray) -> np.ndarray:
    """Or a camera's noise would pass for detail."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return cv2.GaussianBlur(grey, (0, 0), 1)
