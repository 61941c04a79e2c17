"""Cutting images into tiles, and telling tissue from glass."""

from torch import Tensor

from pcsearch.config.preprocessing import Preprocessing

_GLASS_BRIGHTNESS = 0.85
_LEAST_TISSUE = 0.1


def cut_tiles(images: Tensor, count: int) -> Tensor:
    """Cut images × 3 × H × W into images × count² × 3 × size × size, row by row, channels last."""
    size = images.shape[-1] // count
    grid = images.movedim(1, -1).reshape(-1, count, size, count, size, 3)
    return grid.transpose(2, 3).flatten(1, 2).movedim(-1, 2)


def holds_tissue(tiles: Tensor, preprocessing: Preprocessing) -> Tensor:
    """Images × tiles. One that is all glass keeps its least empty tiles, and so gets an answer."""
    mean, deviation = preprocessing.scaling()
    green = tiles[:, :, 1] * deviation[1] + mean[1]
    share = (green < _GLASS_BRIGHTNESS).float().mean((2, 3))
    return share >= share.amax(1, keepdim=True).clamp(max=_LEAST_TISSUE)
