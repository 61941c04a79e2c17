"""Samples of any depth to 8 bits. The difficulty is to know which value is white."""

import numpy as np

from pcsearch.data.pixels.refusals import EXPORT_ADVICE, UnreadableImageError

# Cameras store 10, 12 or 14 bits in 16-bit files, mostly without saying so.
_INTEGER_WHITES = [2**bits - 1 for bits in range(8, 65, 2)]
_WHITE_OF_12_BITS = 4095
# Arithmetic, such as flat-field correction, carries floating-point values past their white.
_OVERSHOOT = 1.5
_MOST_OVER_ONE = 16


def to_8_bits(samples: np.ndarray, bits: int | None = None) -> np.ndarray:
    """Keeps the shape, height × width (× channels). `bits` is the depth that the file states."""
    if samples.dtype == np.uint8 and bits in (None, 8):
        return samples
    if samples.dtype == bool:
        return np.where(samples, 255, 0).astype(np.uint8)
    if samples.dtype.kind == "c":
        raise UnreadableImageError(f"holds complex numbers, not brightness; {EXPORT_ADVICE}")
    if samples.dtype.kind == "i":
        samples = _without_offset(samples)
    white = min(2**bits - 1, np.iinfo(samples.dtype).max) if bits else _white(samples)
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = np.clip(samples * np.float32(255 / white), 0, 255)
    scaled[np.isnan(scaled)] = 255  # no data is glass, as transparency is
    return np.rint(scaled).astype(np.uint8)


def negative_to_8_bits(samples: np.ndarray, bits: int | None = None) -> np.ndarray:
    """The 8-bit form of samples in which zero is white."""
    # A pale 16-bit negative has small values, which must not be taken for 14 bits.
    if samples.dtype.kind in "iu" and not bits and samples.max() > _WHITE_OF_12_BITS:
        samples = _without_offset(samples)
        return to_8_bits(np.iinfo(samples.dtype).max - samples)
    return 255 - to_8_bits(samples, bits)


def _without_offset(samples: np.ndarray) -> np.ndarray:
    """Integers that reach well below zero have their black at the type's lowest value."""
    if samples.min() >= np.iinfo(samples.dtype).min / 64:
        return samples
    unsigned = np.dtype(f"u{samples.itemsize}")
    half = unsigned.type(2 ** (8 * samples.itemsize - 1))
    return samples.astype(unsigned) + half  # wraps round, as the cast did


def _white(samples: np.ndarray) -> float:
    values = samples[::4, ::4]
    values = values[np.isfinite(values)]
    if not values.size:
        raise UnreadableImageError("its pixels are not numbers (NaN)")
    # Percentiles, so that a hot pixel or a burnt-in scale bar does not darken the tissue.
    darkest, brightest = np.percentile(values.astype(np.float64), [1, 99])
    if samples.dtype.kind == "f":
        white = _floating_white(samples, brightest)
    else:
        white = _integer_white(values, brightest)
    if darkest < -white / 10:
        raise UnreadableImageError(
            f"its values run from {darkest:.3g} to {brightest:.3g}, so they are not brightness; "
            "use the image as it was before it was normalised"
        )
    return white


def _integer_white(values: np.ndarray, brightest: float) -> int:
    # 8 bits that were widened to 16 show it, however dark the image is.
    if values.dtype == np.uint16 and brightest > 255 and not (values % 257).any():
        return 65535
    white = next(white for white in _INTEGER_WHITES if brightest <= float(white))
    return min(white, np.iinfo(values.dtype).max)


def _floating_white(samples: np.ndarray, brightest: float) -> float:
    if brightest <= _WHITE_OF_12_BITS / 65535:  # a 12-bit camera's, divided as if it had 16
        return _WHITE_OF_12_BITS / 65535
    if brightest <= 1:
        return 1
    if brightest > _MOST_OVER_ONE:
        for white in _INTEGER_WHITES:
            if brightest <= white:
                return white
            if brightest <= white * _OVERSHOOT:
                break
    # The values overshoot their scale, so the brightest that is no outlier stands for white.
    ordinary = samples <= np.float64(brightest * _OVERSHOOT)
    return float(samples.max(where=ordinary, initial=0))
