"""Telling a slide's tissue from its glass and from ink, on its overview."""

import cv2
import numpy as np

from pcsearch.data.pixels.looks import chroma

_DARKEST_GLASS = 160
_SMOOTH = 2.0  # grey levels of deviation among neighbours
_LEAST_GLASS = 0.02  # of the overview, in one colour
_PINKEST_GLASS = 12
_TINT_STEP = 6
_MOST_TINTS = 3
_STAINED = 7  # in chroma, once the glass's own tint is taken out
_DENSE = 0.7  # an optical density that lets half of the light through
_OVER_TISSUE = 2.5
_LEAST_PLAIN_INK = 0.25


def tissue_of(overview: np.ndarray) -> np.ndarray:
    """The places whose colour is not the glass's. Shadows and the coverslip's edge are grey."""
    pixels = cv2.medianBlur(overview, 3)
    is_smooth = _deviation(overview) < _SMOOTH
    tints = _glass_tints(pixels[::4, ::4][is_smooth[::4, ::4]], is_smooth[::4, ::4].size)
    # What was not scanned is white, whatever the glass's tint.
    is_stained = pixels.min(axis=2) < 250
    for tint in tints:
        is_stained &= chroma(cv2.transform(pixels, np.diag(tint.min() / tint))) > _STAINED
    return is_stained & ~_ink(pixels, tints[0], is_smooth)


def _deviation(pixels: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return cv2.blur(cv2.absdiff(grey, cv2.blur(grey, (9, 9))), (9, 9))


def _glass_tints(smooth: np.ndarray, pixel_count: int) -> list[np.ndarray]:
    """The commonest colours of the smooth and bright places. Each is red, green and blue."""
    red, green, blue = smooth.astype(int).T
    # Haematoxylin and eosin both take green away, so pale tissue is not mistaken for glass.
    is_glass = (smooth.min(axis=1) > _DARKEST_GLASS) & (
        np.minimum(red, blue) - green < _PINKEST_GLASS / 3
    )
    if is_glass.sum() < _LEAST_GLASS * pixel_count:
        is_glass = (smooth.min(axis=1) > _DARKEST_GLASS) & (np.ptp(smooth, axis=1) < _PINKEST_GLASS)
    bright = smooth[is_glass]
    hues = (bright[:, ::2].astype(int) - bright[:, 1:2] + _TINT_STEP // 2) // _TINT_STEP
    _, kind, counts = np.unique(hues @ [1000, 1], return_inverse=True, return_counts=True)
    common = [at for at in np.argsort(-counts) if counts[at] >= _LEAST_GLASS * pixel_count]
    tints = [np.median(bright[kind == at], axis=0) for at in common[:_MOST_TINTS]]
    return tints or [np.full(3, 255.0)]


def _ink(pixels: np.ndarray, glass: np.ndarray, is_smooth: np.ndarray) -> np.ndarray:
    """Dense colours that no mixture of haematoxylin, eosin and DAB gives, or that have no grain."""
    levels = np.arange(256, dtype=np.float32) + 1
    red, green, blue = (
        cv2.LUT(channel, np.log(np.float32(level + 1) / levels).clip(0))
        for channel, level in zip(cv2.split(pixels), glass, strict=True)
    )
    is_green_or_blue = (red > 1.25 * green + 0.1) & (red > _DENSE / 2)
    is_red_or_yellow = (blue > 0.8 * green) & (blue > 1.5 * _DENSE) & (red < 0.25 * blue)
    is_black = np.minimum(np.minimum(red, green), blue) > 2.5 * _DENSE
    densest = np.maximum(np.maximum(red, green), blue)
    is_dense = densest > 1.5 * _DENSE
    # Only the middle of a flat stroke is smooth.
    is_flat = _widened(_wide(is_smooth & is_dense), 17) & is_dense
    ink = _wide(is_green_or_blue | is_red_or_yellow | is_black) | is_flat
    # Where a stroke crosses tissue it is only very dark, as a crowd of lymphocytes is too.
    dark = _widened(ink | _wide(densest > _OVER_TISSUE), 5)
    _, patches = cv2.connectedComponents(dark.view(np.uint8))
    inked = np.bincount(patches.ravel(), ink.ravel()) / np.bincount(patches.ravel()).clip(1)
    return _widened(ink, 5) | (dark & (inked > _LEAST_PLAIN_INK)[patches])


def _wide(mask: np.ndarray) -> np.ndarray:
    """A nucleus or a red cell may look like ink, but a pen's stroke is wider."""
    return cv2.medianBlur(mask.view(np.uint8), 9).view(bool)


def _widened(mask: np.ndarray, side: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8)).view(bool)
