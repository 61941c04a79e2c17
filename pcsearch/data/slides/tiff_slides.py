"""What a TIFF slide states that OpenSlide does not read: its channels, regions and resolution."""

import re
from pathlib import Path
from xml.etree import ElementTree

import tifffile

from pcsearch.data.pixels.formats import format_of
from pcsearch.data.pixels.refusals import UnreadableImageError

_NO_TISSUE = re.compile(r"label|macro|overview|thumb|preview", re.IGNORECASE)
_MICRONS = {"pm": 1e-6, "nm": 1e-3, "µm": 1, "μm": 1, "um": 1, "mm": 1e3, "cm": 1e4, "m": 1e6}
_ADVICE = "export each region as one tiled RGB TIFF of 8 bits"


def refuse_what_would_be_lost(path: Path) -> None:
    """OpenSlide takes a plain TIFF's first page for the whole slide."""
    with tifffile.TiffFile(path, is_ome=False) as file:
        first = file.pages.first
        if file.is_ome or "<OME" in first.description:
            _refuse_other_ome(first.description)
        if first.samplesperpixel < 3 and first.photometric != tifffile.PHOTOMETRIC.PALETTE:
            raise UnreadableImageError(f"it is grey, or has separate channels; {_ADVICE}")
        if first.bitspersample > 8:
            raise UnreadableImageError(f"it has {first.bitspersample} bits a colour; {_ADVICE}")
        others = [page for page in file.pages[1:] if _is_another_picture(page.aspage(), first)]
        if others and "<OME" not in first.description:
            raise UnreadableImageError(f"it holds {1 + len(others)} regions or planes; {_ADVICE}")


def ome_resolution(path: Path) -> tuple[float, float] | None:
    """Micrometres a pixel, across and down, if the file is an OME-TIFF that states them."""
    with tifffile.TiffFile(path, is_ome=False) as file:
        regions = _ome_regions(file.pages.first.description)
    if not regions or "PhysicalSizeX" not in regions[0].attrib:
        return None
    stated = regions[0].attrib
    across, down = (
        float(stated.get(key, stated["PhysicalSizeX"]))
        * _MICRONS.get(stated.get(f"{key}Unit", "µm"), 0)
        for key in ("PhysicalSizeX", "PhysicalSizeY")
    )
    return across, down


def is_whole(path: Path) -> bool | None:
    """Whether all the pixels that a TIFF lists lie within it. None for another kind of file."""
    if not path.is_file() or format_of(path) != "TIFF":
        return None
    try:
        with tifffile.TiffFile(path, is_ome=False) as file:
            ends = [
                offset + count
                for page in file.pages
                for offset, count in zip(page.dataoffsets, page.databytecounts, strict=True)
            ]
    except (ValueError, IndexError, OSError):
        return False
    return bool(ends) and max(ends) <= path.stat().st_size


def _ome_regions(description: str) -> list[ElementTree.Element]:
    try:
        images = ElementTree.fromstring(description).iterfind("{*}Image")
    except ElementTree.ParseError:
        return []
    regions = [image for image in images if not _NO_TISSUE.search(image.get("Name", ""))]
    return [pixels for image in regions for pixels in image.iterfind("{*}Pixels")]


def _refuse_other_ome(description: str) -> None:
    sizes = [
        {axis: int(pixels.get(f"Size{axis}", 1)) for axis in "XYZT"}
        for pixels in _ome_regions(description)
    ]
    if not sizes:
        return
    first = sizes[0]
    if first["Z"] * first["T"] > 1:
        raise UnreadableImageError(f"it holds several depths or times; {_ADVICE}")
    others = [
        size for size in sizes[1:] if not _is_a_level(size["X"], size["Y"], first["X"], first["Y"])
    ]
    if others:
        raise UnreadableImageError(f"it holds {1 + len(others)} regions; {_ADVICE}")


def _is_another_picture(page: tifffile.TiffPage, first: tifffile.TiffPage) -> bool:
    if not page.is_tiled or page.is_reduced or _NO_TISSUE.search(page.description):
        return False
    return not _is_a_level(page.imagewidth, page.imagelength, first.imagewidth, first.imagelength)


def _is_a_level(width: int, height: int, whole_width: int, whole_height: int) -> bool:
    """Whether a picture has the size that the whole one has when it is shrunk by a whole number."""
    factor = round(whole_width / width)
    is_shrunk = abs(whole_width / max(1, factor) - width) <= 1
    return factor > 1 and is_shrunk and abs(whole_height / factor - height) <= 1
