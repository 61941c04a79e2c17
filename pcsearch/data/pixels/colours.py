"""Grey, colour and transparency to RGB on white glass."""

import numpy as np
from PIL import Image

from pcsearch.data.pixels.depth import to_8_bits


def from_mode(image: Image.Image) -> np.ndarray:
    """The RGB of an 8-bit image in any of Pillow's modes."""
    if image.has_transparency_data:
        return from_samples(np.asarray(image.convert("RGBA")))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def from_samples(samples: np.ndarray) -> np.ndarray:
    """The RGB of height × width (× channels): grey or RGB, perhaps followed by alpha."""
    samples = np.atleast_3d(samples)
    if samples.shape[2] in (1, 3):
        return as_rgb(to_8_bits(samples))
    return on_glass(as_rgb(to_8_bits(samples[..., :-1])), samples[..., -1])


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """Height × width × 1 or 3, to height × width × 3."""
    if pixels.shape[2] == 1:
        return np.repeat(pixels, 3, axis=2)
    return pixels


def on_glass(rgb: np.ndarray, alpha: np.ndarray, *, premultiplied: bool = False) -> np.ndarray:
    """Lays 8-bit RGB over white. `alpha` is height × width, of any depth."""
    # Some programs leave the alpha channel at zero; nobody saves an image that is all invisible.
    if not alpha.any():
        return rgb
    opacity = to_8_bits(alpha)
    if opacity.min() == 255:
        return rgb
    if premultiplied:
        glass_showing = 255 - opacity[..., None].astype(np.uint16)
        return np.minimum(rgb + glass_showing, 255).astype(np.uint8)
    image = Image.fromarray(np.dstack([rgb, opacity]))
    glass = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(glass, image).convert("RGB"))
