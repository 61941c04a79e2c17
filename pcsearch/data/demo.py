"""A generated, H&E-like demo set of PCPAm's shape. Synthetic: no evidence of quality."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from pcsearch.data.source import Data
from pcsearch.data.transforms.stains import STAINS
from pcsearch.files import replacing, write_csv

_SIZE = 224
_COUNTS = {"normal": 42, "cancer": 55}
_ZOOMS = {"40x": 1.0, "100x": 2.0}
_FIELDS_A_PATIENT = 3
_HAEMATOXYLIN, _EOSIN, _ = STAINS


def demo_data(folder: Path) -> Data:
    """The 40x half of the set, which is written to `folder` unless it is there."""
    if not (folder / "labels.csv").exists():
        _write(folder)
    return Data(path=folder, where={"magnification": "40x"})


def _write(folder: Path) -> None:
    rows = [("image", "label", "magnification", "patient", "synthetic")]
    for kind, (label, count) in enumerate(_COUNTS.items()):
        for number in range(count):
            patient = number // _FIELDS_A_PATIENT
            traits = np.random.default_rng([kind, patient])
            # The classes overlap in atypia, and stain varies by patient, so no model is perfect.
            atypia = float(np.clip(traits.normal(0.3 + 0.35 * kind, 0.12), 0, 1))
            stain = traits.uniform(0.7, 1.3, size=2)
            for step, (power, zoom) in enumerate(_ZOOMS.items()):
                name = f"{label}/synthetic_{power}_{number:02}.png"
                pixels = synthetic_field(
                    np.random.default_rng([kind, number, step, 1]), atypia, stain, zoom
                )
                with replacing(folder / name) as scratch:
                    Image.fromarray(pixels).save(scratch, compress_level=1)
                rows.append((name, label, power, f"{label}-{patient:02}", "true"))
    write_csv(folder / "labels.csv", rows)


def synthetic_field(
    rng: np.random.Generator, atypia: float, stain: np.ndarray, zoom: float
) -> np.ndarray:
    """Atypical tissue has more, larger, more uneven and less aligned nuclei."""

    def clouds(cells: float) -> np.ndarray:
        coarse = rng.random((max(2, round(cells / zoom)),) * 2)
        return cv2.resize(coarse, (_SIZE, _SIZE), interpolation=cv2.INTER_CUBIC)

    tissue = np.clip((clouds(5) - 0.12) * 8, 0, 1)
    nuclei = np.zeros((_SIZE, _SIZE))
    grain = rng.uniform(0, 180)
    for _ in range(round(rng.uniform(150, 260) * (1 + 0.5 * atypia) / zoom**2)):
        radius = zoom * rng.lognormal(np.log(2.5 + 0.9 * atypia), 0.1 + 0.25 * atypia)
        axes = (2 * radius * rng.uniform(1.1, 1.6), 2 * radius)
        box = (tuple(rng.uniform(0, _SIZE, 2)), axes, grain + rng.normal(0, 15 + 50 * atypia))
        cv2.ellipse(nuclei, box, (rng.uniform(0.8, 1.4),), -1)
    haematoxylin = cv2.GaussianBlur(nuclei, (0, 0), 0.7) * (0.7 + 0.6 * clouds(110)) + 0.12
    eosin = 0.2 + 0.25 * clouds(14) + 0.2 * clouds(70)
    density = stain[0] * haematoxylin[..., None] * _HAEMATOXYLIN
    density += stain[1] * eosin[..., None] * _EOSIN
    light = 245 * np.exp(-density * tissue[..., None]) + rng.normal(0, 3, (_SIZE, _SIZE, 3))
    return light.clip(0, 255).astype(np.uint8)
