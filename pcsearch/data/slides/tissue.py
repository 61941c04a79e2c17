"""Telling a slide's tissue from its glass and from ink, on its overview."""

import cv2
import numpy as np

from pcsearch.data.pixels.looks import chroma

_DARKEST_GLASS = 160
_UNSCANNED = 253
_SMOOTH_GLASS, _FLAT_INK = 0.004, 0.012  # deviation among neighbours, as a share of the brightness
_LEAST_GLASS = 0.02  # of the overview, in one colour
_PINKEST_GLASS, _PINKER = 16, 3
_TINT_STEP = 6
_STAINED = 7  # in chroma, once the glass's own tint is taken out
_DENSE = 0.7  # an optical density that lets half of the light through
_OVER_TISSUE = 2.1
_LEAST_PLAIN_INK = 0.25


def tissue_of(overview: np.ndarray) -> np.ndarray:
    """The places whose colour is not the glass's. Shadows and the coverslip's edge are grey."""
    pixels, grain = cv2.medianBlur(overview, 3), _grain(overview)
    tints = _glass_tints(pixels[::4, ::4], grain[::4, ::4] < _SMOOTH_GLASS)
    is_stained = pixels.min(axis=2) < 250  # what was not scanned is white, whatever the tint
    for tint in tints:
        is_stained &= chroma(cv2.transform(pixels, np.diag(tint.min() / tint))) > _STAINED
    return is_stained & ~_ink(pixels, tints[0], grain < _FLAT_INK)


def _grain(pixels: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32) + 1
    around = cv2.blur(grey, (9, 9))
    return cv2.blur(cv2.absdiff(grey, around), (9, 9)) / around


def _glass_tints(pixels: np.ndarray, is_smooth: np.ndarray) -> list[np.ndarray]:
    """The common colours of the smooth and bright places, as red, green and blue."""
    darkest = pixels.min(axis=2)
    bright = pixels[is_smooth & (darkest > _DARKEST_GLASS) & (darkest < _UNSCANNED)].astype(int)
    hues = (bright[:, ::2] - bright[:, 1:2] + _TINT_STEP // 2) // _TINT_STEP
    _, kind, counts = np.unique(hues @ [1000, 1], return_inverse=True, return_counts=True)
    common = np.flatnonzero(counts >= _LEAST_GLASS * is_smooth.size)
    colours = sorted(
        (np.median(bright[kind == at], axis=0) for at in common), key=sum, reverse=True
    )
    tints: list[np.ndarray] = []
    for colour in colours:
        # Haematoxylin and eosin both take green away, so pale tissue is pinker than its glass.
        is_pinker = any(_pinkness(colour * 255 / tint) > _PINKER for tint in tints)
        if _pinkness(colour) < _PINKEST_GLASS and not is_pinker:
            tints.append(colour)
    return tints or [np.full(3, 255.0)]


def _pinkness(colour: np.ndarray) -> float:
    red, green, blue = colour
    return float(min(red, blue) - green)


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
