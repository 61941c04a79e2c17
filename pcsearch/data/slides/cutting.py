"""Writing one slide's tiles, on every core."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from pcsearch.data.pixels import resize
from pcsearch.data.slides.reading import Slide
from pcsearch.data.slides.records import SlideRecord
from pcsearch.data.slides.tile_grid import TileGrid

QUALITY = 95
_JPEG = [
    *(cv2.IMWRITE_JPEG_QUALITY, QUALITY),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
]
# The slide's own tiles under a block stay in OpenSlide's cache, and so are decoded only once.
_BLOCK_PIXELS = 1800

Cell = tuple[int, int]  # row and column


def cut_tiles(
    slide: Slide, grid: TileGrid, cells: Sequence[Cell], record: SlideRecord, folder: Path
) -> Generator[int, None, None]:
    """Yields how many more tiles are written."""
    side, size = grid.side, record.cutting.size
    slide.read_directly(grid.level)
    across = max(1, _BLOCK_PIXELS // side)
    blocks = defaultdict(list)
    for row, column in cells:
        blocks[row // across, column // across].append((row, column))

    def cut(block: list[Cell]) -> int:
        for row, first, count in _runs(block):
            strip = slide.region(*grid.corner(row, first), grid.level, count * side, side)
            for at in range(count):
                tile = strip[:, at * side : (at + 1) * side]
                name = record.file_name(*grid.corner(row, first + at))
                write_jpeg(folder / name, tile if side == size else resize(tile, size))
        return len(block)

    pool = ThreadPoolExecutor(cv2.getNumberOfCPUs())
    try:
        yield from pool.map(cut, blocks.values())
    finally:
        pool.shutdown(cancel_futures=True)


def write_jpeg(file: Path, pixels: np.ndarray) -> None:
    """Whole or not at all, so that a file which is there need not be cut again."""
    unfinished = file.with_name(f".{file.name}")
    encoded = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), _JPEG)[1]
    unfinished.write_bytes(encoded.data)
    unfinished.replace(file)


def _runs(cells: list[Cell]) -> list[list[int]]:
    """Neighbours in a row are read at once. Each run is its row, first column and length."""
    runs: list[list[int]] = []
    for row, column in sorted(cells):
        if runs and runs[-1][0] == row and runs[-1][1] + runs[-1][2] == column:
            runs[-1][2] += 1
        else:
            runs.append([row, column, 1])
    return runs
