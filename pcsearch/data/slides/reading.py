"""A whole slide's pixels, through OpenSlide.

Only its pyramid is ever read. Its label and macro images, and its properties, can name the patient.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import tifffile

from pcsearch.data.pixels import UnreadableImageError, damaged
from pcsearch.data.slides import tiff_slides
from pcsearch.data.slides.jpeg_levels import JpegLevel
from pcsearch.errors import InputError

# Outside these, a file's resolution is a printer's, such as 72 dots an inch.
FINEST_MPP, COARSEST_MPP = 0.02, 20.0
# From an objective of 100x to one of 2x.
_SCANNERS_MPP = (0.07, 6.0)
_OFF_ITS_OBJECTIVE = 3
_BLOCK = 2048
_COMPARED_SIDE = 256


def require_openslide() -> None:
    if not find_spec("openslide"):
        raise InputError("Slides need OpenSlide. Install pcsearch with the extra [slides].")


class Slide:
    """Positions are in pixels of the finest level. Any number of threads may read at once.

    `origin` and `size` are those of the scanned area, which is all that QuPath shows.
    """

    def __init__(self, path: Path) -> None:
        import openslide

        self._path = path
        self._direct: dict[int, JpegLevel] = {}
        self._open_files = ExitStack()
        try:
            self._file = self._open_files.enter_context(openslide.OpenSlide(path))
        except openslide.OpenSlideError as error:
            raise _refusal(path, error) from None
        width, height = self._file.dimensions
        self.origin = int(self._number("bounds-x", 0)), int(self._number("bounds-y", 0))
        self.size = (
            int(self._number("bounds-width", width)),
            int(self._number("bounds-height", height)),
        )
        self.series = self._file.properties.get("dicom.SeriesInstanceUID")

    def examine(self) -> tuple[float | None, bool]:
        """Its stated resolution, and whether a scanner has it. Raises if a part would be lost."""
        stated = self._number("mpp-x", 0), self._number("mpp-y", 0)
        if self._file.properties["openslide.vendor"] == "generic-tiff":
            tiff_slides.refuse_what_would_be_lost(self._path)
            stated = tiff_slides.ome_resolution(self._path) or stated
        across, down = stated
        if not 0 < across <= COARSEST_MPP:
            return None, False
        if down and abs(down / across - 1) > 0.03:
            raise UnreadableImageError(
                f"its pixels are {across:g} by {down:g} µm; export it with square ones"
            )
        usual = 10 / (self._number("objective-power", 0) or 10 / across)
        fits_objective = 1 / _OFF_ITS_OBJECTIVE < across / usual < _OFF_ITS_OBJECTIVE
        return across, fits_objective and _SCANNERS_MPP[0] <= across <= _SCANNERS_MPP[1]

    def _number(self, name: str, otherwise: float) -> float:
        return float(self._file.properties.get(f"openslide.{name}", otherwise))

    def level_for(self, shrinkage: float) -> tuple[int, float]:
        """The coarsest level that is fine enough, and how many times smaller it is."""
        # A level is rarely exactly a half or a quarter, and must not be passed over for that.
        level = self._file.get_best_level_for_downsample(shrinkage * 1.02)
        return level, self._file.level_downsamples[level]

    def region(self, x: int, y: int, level: int, width: int, height: int) -> np.ndarray:
        """RGB, with white where nothing was scanned. The size is in the level's own pixels."""
        if direct := self._direct.get(level):
            downsample = self._file.level_downsamples[level]
            return direct.region(round(x / downsample), round(y / downsample), width, height)
        return self._painted(x, y, level, width, height)

    def _painted(self, x: int, y: int, level: int, width: int, height: int) -> np.ndarray:
        import openslide

        try:
            pixels = np.asarray(self._file.read_region((x, y), level, (width, height)))
        except openslide.OpenSlideError as error:
            raise _refusal(self._path, error) from None
        colours = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
        opacity = cv2.extractChannel(pixels, 3)
        if opacity.min() < 128:
            colours[opacity < 128] = 255
        return colours

    def read_directly(self, level: int) -> None:
        """Bypass OpenSlide, if the level is a grid of JPEGs and it agrees about their colours."""
        if self._file.properties["openslide.vendor"] not in ("aperio", "generic-tiff"):
            return
        file = self._open_files.enter_context(tifffile.TiffFile(self._path))
        file.filehandle.set_lock(True)
        width, height = self._file.level_dimensions[level]
        if (direct := JpegLevel.find(file, width, height)) is None:
            return
        side = min(width, height, _COMPARED_SIDE)
        ours, theirs = direct.region(0, 0, side, side), self._painted(0, 0, level, side, side)
        if cv2.absdiff(ours, theirs).mean() < 1:
            self._direct[level] = direct

    def overview(self, longest_side: int) -> np.ndarray:
        """A block at a time, since a slide need not have a small level."""
        shrinkage = max(1.0, max(self.size) / longest_side)
        level, downsample = self.level_for(shrinkage)
        self.read_directly(level)
        width, height = (max(1, round(side / shrinkage)) for side in self.size)
        picture = np.empty((height, width, 3), np.uint8)
        step = max(1, int(_BLOCK * downsample / shrinkage))
        for top, left in product(range(0, height, step), range(0, width, step)):
            place = picture[top : top + step, left : left + step]
            shape = place.shape[1::-1]
            block = self.region(
                self.origin[0] + round(left * shrinkage),
                self.origin[1] + round(top * shrinkage),
                level,
                *(max(1, round(side * shrinkage / downsample)) for side in shape),
            )
            place[:] = cv2.resize(block, shape, interpolation=cv2.INTER_AREA)
        return picture

    def close(self) -> None:
        self._open_files.close()


def _refusal(path: Path, error: Exception) -> UnreadableImageError:
    is_whole = tiff_slides.is_whole(path)
    if is_whole is False:
        return damaged(error)
    if is_whole:
        try:
            tiff_slides.refuse_what_would_be_lost(path)
        except UnreadableImageError as cause:
            return cause
    return UnreadableImageError(
        f"not a slide that OpenSlide reads ({error}); export it as a tiled, pyramidal TIFF"
    )


@contextmanager
def opened(path: Path) -> Iterator[Slide]:
    slide = Slide(path)
    try:
        yield slide
    finally:
        slide.close()
