"""A made pyramidal slide: a mosaic of one real slide's tissue, in patches on glass."""

from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

TILE = 256


def write_slide(file: Path, tissue: np.ndarray, side: int, mpp: float) -> None:
    """`tissue` is RGB, and is repeated. About half of the slide is covered with it."""
    rng = np.random.default_rng(0)
    corners = rng.integers(0, np.array(tissue.shape[:2]) - TILE, (64, 2))
    pieces = [tissue[top : top + TILE, left : left + TILE] for top, left in corners]
    glass = np.full((TILE, TILE, 3), 242, np.uint8)
    encoded = [imagecodecs.jpeg_encode(np.ascontiguousarray(p), level=85) for p in [glass, *pieces]]

    def tiles(shrinkage: int):
        places = (np.arange(-(-side // shrinkage // TILE)) + 0.5) * TILE * shrinkage / side
        for y in places:
            for x in places:
                is_tissue = np.sin(4 * np.pi * x) * np.sin(4 * np.pi * y) > 0
                yield encoded[rng.integers(1, len(encoded)) if is_tissue else 0]

    with tifffile.TiffWriter(file, bigtiff=True) as writer:
        for shrinkage in (1, 4, 16):
            writer.write(
                tiles(shrinkage),
                shape=(side // shrinkage, side // shrinkage, 3),
                dtype=np.uint8,
                tile=(TILE, TILE),
                compression="jpeg",
                photometric="ycbcr",
                subfiletype=int(shrinkage > 1),
                resolution=(1e4 / mpp / shrinkage,) * 2,
                resolutionunit="CENTIMETER",
                metadata=None,
            )
