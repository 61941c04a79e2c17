"""The grid of tiles over a slide."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from pcsearch.data.slides.reading import Slide

LEAST_TISSUE = 0.25


@dataclass(frozen=True)
class TileGrid:
    """A tile is `side` pixels of the level `level`, and `step` pixels of the finest."""

    level: int
    side: int
    step: float
    columns: int
    rows: int
    origin: tuple[int, int]
    slide_size: tuple[int, int]

    @classmethod
    def over(cls, slide: Slide, *, shrinkage: float, size: int) -> Self:
        level, downsample = slide.level_for(shrinkage)
        side = round(size * shrinkage / downsample)
        step = side * downsample
        columns, rows = (int(length / step) for length in slide.size)
        return cls(level, side, step, columns, rows, slide.origin, slide.size)

    def corner(self, row: int, column: int) -> tuple[int, int]:
        """x and y in the slide's finest level."""
        return self.origin[0] + round(column * self.step), self.origin[1] + round(row * self.step)

    def cell_at(self, x: int, y: int) -> tuple[int, int]:
        """The row and column of the tile with this corner."""
        return round((y - self.origin[1]) / self.step), round((x - self.origin[0]) / self.step)

    def shares(self, mask: np.ndarray) -> np.ndarray:
        """Rows × columns: how much of each tile a mask of the whole slide covers."""
        width, height = self.slide_size
        xs = np.rint(np.arange(self.columns + 1) * self.step * mask.shape[1] / width).astype(int)
        ys = np.rint(np.arange(self.rows + 1) * self.step * mask.shape[0] / height).astype(int)
        sums = cv2.integral(mask.astype(np.uint8))[np.ix_(ys, xs)]
        covered = np.diff(np.diff(sums, axis=0), axis=1)
        return covered / np.outer(np.diff(ys), np.diff(xs)).clip(1)
