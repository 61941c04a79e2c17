"""Reading a level that is a plain grid of JPEGs, as in most Aperio and generic TIFF slides.

OpenSlide paints each of them onto a canvas, which takes twice as long as decoding it.
"""

from functools import lru_cache
from itertools import product

import numpy as np
import tifffile

from pcsearch.data.pixels import damaged

_REMEMBERED_PIXELS = 16_000_000


class JpegLevel:
    def __init__(self, page: tifffile.TiffPage) -> None:
        self._page = page
        self._across = -(-page.imagewidth // page.tilewidth)
        most = max(4, _REMEMBERED_PIXELS // (page.tilewidth * page.tilelength))
        self._piece = lru_cache(most)(self._decode)

    @classmethod
    def find(cls, file: tifffile.TiffFile, width: int, height: int) -> "JpegLevel | None":
        for page in file.pages:
            if (
                isinstance(page, tifffile.TiffPage)
                and page.shape == (height, width, 3)
                and page.is_tiled
                and page.compression == tifffile.COMPRESSION.JPEG
                and page.dtype == np.uint8
                and all(page.databytecounts)
            ):
                return cls(page)
        return None

    def region(self, x: int, y: int, width: int, height: int) -> np.ndarray:
        """A region, in the level's own pixels. It is white beyond the edge."""
        page = self._page
        right, bottom = min(x + width, page.imagewidth), min(y + height, page.imagelength)
        pixels = np.empty((height, width, 3), np.uint8)
        pixels[bottom - y :] = pixels[:, right - x :] = 255
        tops = range(y - y % page.tilelength, bottom, page.tilelength)
        lefts = range(x - x % page.tilewidth, right, page.tilewidth)
        for top, left in product(tops, lefts):
            piece = self._piece(top // page.tilelength * self._across + left // page.tilewidth)
            wanted = piece[max(0, y - top) : bottom - top, max(0, x - left) : right - left]
            place = pixels[max(0, top - y) :, max(0, left - x) :]
            place[: wanted.shape[0], : wanted.shape[1]] = wanted
        return pixels

    def _decode(self, number: int) -> np.ndarray:
        page, file = self._page, self._page.parent.filehandle
        with file.lock:
            file.seek(page.dataoffsets[number])
            content = file.read(page.databytecounts[number])
        try:
            if len(content) < page.databytecounts[number]:
                raise EOFError("the file ends early")
            piece = page.decode(content, number, jpegtables=page.jpegtables)[0]
        except (RuntimeError, ValueError, EOFError) as error:
            raise damaged(error) from None
        assert piece is not None
        return piece[0]
