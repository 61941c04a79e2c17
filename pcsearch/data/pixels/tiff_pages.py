"""Which pages of a TIFF are the field of view, and which are previews or a slide's pyramid."""

import struct
from itertools import islice

from tifffile import TiffFile, TiffPage

from pcsearch.data.pixels.refusals import (
    SPLIT_ADVICE,
    TILE_ADVICE,
    UnreadableImageError,
    damaged,
    require_small,
)

_MAX_PAGES = 500
_SCANNER_FLAGS = {"svs", "ndpi", "scn", "bif", "philips", "qpi", "indica", "avs"}
_THUMBNAIL_SIDE = 256


def field_pages(tiff: TiffFile) -> tuple[list[TiffPage], list[TiffPage]]:
    """The pages of full size, and smaller ones whose pixels must show that they are previews."""
    pages = [page for page in _all_pages(tiff) if _area(page) and not page.is_mask]
    if not pages:
        raise damaged("it holds no image")
    largest = max(pages, key=lambda page: (_area(page), not page.is_reduced))
    others = [page for page in pages if _size(page) != _size(largest)]
    is_scanned = largest.is_tiled and bool(others) and bool(_SCANNER_FLAGS & pages[0].flags)
    if is_scanned or _is_pyramid(largest, others):
        raise UnreadableImageError(f"a whole-slide file, with several resolutions; {TILE_ADVICE}")
    require_small(largest.imagewidth, largest.imagelength)
    if len(tiff.pages) > _MAX_PAGES:
        raise UnreadableImageError(f"holds {len(tiff.pages)} images; {SPLIT_ADVICE}")
    if _lacks_pages(tiff):
        raise damaged("the file ends before its last page")
    full_size = [
        page
        for page in pages
        if _size(page) == _size(largest) and page.is_reduced == largest.is_reduced
    ]
    return full_size, [page for page in others if not _is_plainly_a_preview(page, largest)]


def lost_tags(page: TiffPage) -> bool:
    """tifffile drops a tag whose value lies past the end of the file."""
    tiff = page.parent
    tiff.filehandle.seek(page.offset)
    (count,) = struct.unpack(tiff.tiff.tagnoformat, tiff.filehandle.read(tiff.tiff.tagnosize))
    return bool(count > len(page.tags))


def _all_pages(tiff: TiffFile) -> list[TiffPage]:
    pages = {}
    for frame in islice(tiff.pages, _MAX_PAGES):
        page = frame.aspage()
        pages[page.offset] = page
        for index, offset in enumerate((page.subifds or ())[:_MAX_PAGES]):
            if offset >= tiff.filehandle.size:
                raise damaged("the file ends before its last page")
            if offset:
                tiff.filehandle.seek(offset)
                pages[offset] = TiffPage(tiff, (page.index, index))
    return list(pages.values())


def _lacks_pages(tiff: TiffFile) -> bool:
    """The last page of a whole file points to no further one."""
    pointer_at = tiff.pages.next_page_offset
    if pointer_at is None:
        return True
    tiff.filehandle.seek(pointer_at)
    return any(tiff.filehandle.read(tiff.tiff.offsetsize))


def _is_pyramid(base: TiffPage, others: list[TiffPage]) -> bool:
    """One smaller copy is a camera's preview, unless it is tiled for a viewer to pan across."""
    levels = [base]
    for page in sorted(others, key=_area, reverse=True):
        across = levels[-1].imagewidth / page.imagewidth
        down = levels[-1].imagelength / page.imagelength
        if 1.8 < across < 4.4 and 0.9 < across / down < 1.1:
            levels.append(page)
    if len(levels) == 2:
        copy = levels[1]
        return copy.is_tiled and max(_size(copy)) > min(copy.tilewidth, _THUMBNAIL_SIDE - 1)
    return len(levels) > 2


def _is_plainly_a_preview(page: TiffPage, full: TiffPage) -> bool:
    is_thumbnail = max(_size(page)) <= _THUMBNAIL_SIDE and 16 * _area(page) <= _area(full)
    return page.is_reduced or is_thumbnail


def _size(page: TiffPage) -> tuple[int, int]:
    return page.imagewidth, page.imagelength


def _area(page: TiffPage) -> int:
    return page.imagewidth * page.imagelength
