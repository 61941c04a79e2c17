"""Image sets of the sizes that labs have, made to time things. They are no evidence of quality."""

from pathlib import Path

import cv2
import numpy as np


def camera_jpegs(source: Path, folder: Path) -> Path:
    """The source's images at 2048×1536, with sensor noise so that they decode as slowly."""
    if not folder.exists():
        noise = np.random.default_rng(0).normal(0, 4, (1536, 2048, 3)).astype(np.int16)
        for file in sorted(source.glob("*/*.jpg")):
            large = cv2.resize(cv2.imread(str(file)), (2048, 1536), interpolation=cv2.INTER_CUBIC)
            target = folder / file.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(target), (large + noise).clip(0, 255).astype(np.uint8))
    return folder


def synthetic_tiles(folder: Path, count: int) -> Path:
    """Five classes of 224×224 textures, each with one flipped copy."""
    if not folder.exists():
        rng = np.random.default_rng(count)
        for number in range(count // 2):
            label = number % 5
            coarse = rng.integers(60 + 15 * label, 255, (40, 40, 3), dtype=np.uint8)
            pixels = cv2.resize(coarse, (224, 224), interpolation=cv2.INTER_CUBIC)
            (folder / f"class{label}").mkdir(parents=True, exist_ok=True)
            for copy, image in enumerate((pixels, pixels[::-1])):
                cv2.imwrite(str(folder / f"class{label}/synthetic_{number}_{copy}.jpg"), image)
    return folder


def huge_png(folder: Path) -> Path:
    (folder / "a").mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(folder / "a/huge.png"), np.zeros((12_000, 12_000), np.uint8))
    return folder
