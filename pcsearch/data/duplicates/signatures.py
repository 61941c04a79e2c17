"""Describe an image so that its rotated, flipped and rescaled copies can be recognised.

All those edits keep the centre in place. On log-spaced rings around the centre, a rotation is a
shift along the rings, a flip reverses them, and a zoom moves the texture from ring to ring.
"""

from functools import cache

import cv2
import numpy as np

SIGNATURE_VERSION = 1

# Squeezing a rotated crop to a square stretches it by an unknown amount, so the rings are drawn as
# ellipses of several width-to-height ratios. In one of these "views" the stretch nearly cancels.
STRETCHES = tuple(1.14**step for step in range(-4, 5))
VIEWS = len(STRETCHES)
RINGS = 32
HARMONICS = 24

_SIDE = 224
_OUTER_RADIUS = 106.0
_RINGS_PER_OCTAVE = 9
_ANGLES = 96
_OVERSAMPLING = 4
_CONTRAST_FLOOR = 1.0  # grey levels; keeps sensor noise and JPEG blocks from becoming texture
_STEP = 0.04  # of the 4-bit real and imaginary parts that share a byte
_LEVELS = (np.arange(16) - 8) * _STEP
_BYTE_VALUES = (_LEVELS[:, None] + 1j * _LEVELS).astype(np.complex64).ravel()


def ring_codes(pixels: np.ndarray) -> np.ndarray:
    """Return the ring spectra, a byte a coefficient, of a 224×224 uint8 RGB image."""
    if pixels.shape != (_SIDE, _SIDE, 3) or pixels.dtype != np.uint8:
        raise ValueError(f"expected 224×224×3 uint8 pixels, got {pixels.shape} {pixels.dtype}")
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    rings = np.stack([_ring_texture(grey, stretch) for stretch in STRETCHES])
    # Harmonic 0 is a ring's mean, which is where a vignette lives.
    spectra = np.fft.rfft(rings, norm="forward")[..., 1 : HARMONICS + 1].ravel()
    real, imaginary = np.rint(np.stack([spectra.real, spectra.imag]) / _STEP).clip(-7, 7) + 8
    return (16 * real + imaginary).astype(np.uint8)


def ring_spectra(codes: np.ndarray) -> np.ndarray:
    """Decode signature bytes, in any shape, to the complex coefficients they stand for."""
    return _BYTE_VALUES.take(codes)


@cache
def _sampling_grid(stretch: float) -> np.ndarray:
    rings = (np.arange(RINGS * _OVERSAMPLING) + 0.5) / _OVERSAMPLING - 0.5
    radii = _OUTER_RADIUS * 2 ** (-rings / _RINGS_PER_OCTAVE)
    angles = np.linspace(0, 2 * np.pi, _ANGLES * _OVERSAMPLING, endpoint=False)
    ellipse = np.stack([np.cos(angles) * min(stretch, 1), np.sin(angles) / max(stretch, 1)])
    return (radii[:, None] * ellipse[:, None] + (_SIDE - 1) / 2).astype(np.float32)


def _ring_texture(grey: np.ndarray, stretch: float) -> np.ndarray:
    """Band-passed texture of even contrast, as (ring, angle) with the outermost ring first."""
    xs, ys = _sampling_grid(stretch)
    fine = cv2.remap(grey, xs, ys, cv2.INTER_LINEAR)
    rings = _blur(cv2.resize(fine, (_ANGLES, RINGS), interpolation=cv2.INTER_AREA), 0.8)
    detail = rings - _blur(rings, 2.0)
    # Even contrast stops one strong feature, such as a scale bar, from deciding a match.
    return detail / np.sqrt(_blur(detail**2, 3.0) + _CONTRAST_FLOOR**2)


def _blur(rings: np.ndarray, sigma: float) -> np.ndarray:
    pad = int(4 * sigma) + 1
    wrapped = cv2.copyMakeBorder(rings, 0, 0, pad, pad, cv2.BORDER_WRAP)
    return cv2.GaussianBlur(wrapped, (0, 0), sigma)[:, pad:-pad]
