"""Copies among images that are mostly glass, whose centres hold too little texture to match."""

from collections.abc import Iterator

import cv2
import numpy as np

SIDE = 14
OUTLINE_BYTES = SIDE * SIDE * 3

_GLASS_LEVELS = 25
_MIN_GLASS = 0.5
_MIN_STAINED = 0.05
_STAIN_CHROMATICITY = 0.008
_MAX_CELL_DIFFERENCE = 12
_MAX_MEAN_DIFFERENCE = 2
_NEIGHBOURS = 64  # compared with each image, in order of brightness; keeps the work linear


def outline(pixels: np.ndarray) -> np.ndarray:
    return cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA).ravel()


def matching_outlines(outlines: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs of rows that agree in every cell, after some flip or quarter turn."""
    rows = np.flatnonzero([_is_tissue_on_glass(row) for row in outlines])
    rows = rows[np.argsort(outlines[rows].sum(axis=1), kind="stable")]
    grids = outlines[rows].reshape(-1, SIDE, SIDE, 3).astype(np.int16)
    brightness = grids.mean(axis=(1, 2, 3))
    for step in range(1, min(len(rows), _NEIGHBOURS + 1)):
        near = np.flatnonzero(brightness[step:] - brightness[:-step] <= _MAX_MEAN_DIFFERENCE)
        first, second = grids[near], grids[near + step]
        for turns in range(8):
            turned = np.rot90(second if turns < 4 else second[:, ::-1], turns, axes=(1, 2))
            difference = np.abs(first - turned).reshape(len(near), OUTLINE_BYTES)
            alike = difference.max(axis=1) <= _MAX_CELL_DIFFERENCE
            alike &= difference.mean(axis=1) <= _MAX_MEAN_DIFFERENCE
            yield rows[near[alike]], rows[near[alike] + step]


def _is_tissue_on_glass(row: np.ndarray) -> bool:
    """Stain changes the hue. Scale bars and vignettes, which blank tiles share, only darken."""
    cells = row.reshape(-1, 3).astype(np.float32)
    glass = np.sort(cells, axis=0)[len(cells) // 2]
    if np.mean(np.abs(cells - glass).max(axis=1) < _GLASS_LEVELS) < _MIN_GLASS:
        return False
    hue = cells / (cells.sum(axis=1, keepdims=True) + 1) - glass / (glass.sum() + 1)
    stained = (np.abs(hue).max(axis=1) > _STAIN_CHROMATICITY) & (cells.mean(axis=1) > 50)
    darker = glass.mean() - cells.mean(axis=1) > _MAX_CELL_DIFFERENCE
    return bool(np.mean(stained & darker) >= _MIN_STAINED)
