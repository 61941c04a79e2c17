"""What OME, ImageJ and other metadata say that a TIFF's planes are."""

import re
from dataclasses import dataclass, field
from xml.etree import ElementTree

import numpy as np
from tifffile import TiffFile, TiffPage

from pcsearch.data.pixels.refusals import EXPORT_ADVICE, UnreadableImageError
from pcsearch.errors import listing

_PRIMARIES = ("red", "green", "blue")
_CHANNEL_ADVICE = f"merge the channels as you want them seen, and {EXPORT_ADVICE}"
_MAX_SAMPLE_VALUE_TAG = 281


@dataclass
class Description:
    stack: str | None = None  # in words, if the file holds several depths or times
    channels: int = 1
    names: list[str] = field(default_factory=list)  # of the channels
    colours: list[tuple[int, ...]] = field(default_factory=list)  # in which they are shown, as RGB
    fluorescent: bool = False
    significant_bits: int | None = None


def describe(tiff: TiffFile, pages: list[TiffPage]) -> Description:
    try:
        description = _from_ome(tiff, pages) or _from_series(tiff, pages)
    except Exception:  # without its metadata, one page is still right and several are refused
        description = Description()
    if pages[0].imagedepth > 1:
        description.stack = _stack(depths=pages[0].imagedepth, times=1)
    return description


def rgb_order(count: int, description: Description) -> list[int]:
    """Where red, green and blue are among `count` channels."""
    names = description.names
    named = f" ({listing(names)})" if any(names) else ""
    if count != 3:
        raise UnreadableImageError(
            f"has {count} channels{named}, not red, green and blue; {_CHANNEL_ADVICE}"
        )
    if order := _order_of([_primary_named(name) for name in names]):
        return order
    if description.fluorescent or not _only_count(names):
        raise UnreadableImageError(
            f"its channels{named} are fluorescence or stains, not red, green and blue; "
            f"{_CHANNEL_ADVICE}"
        )
    if len(set(description.colours)) <= 1:
        return [0, 1, 2]
    if order := _order_of([_primary_shown(colour) for colour in description.colours]):
        return order
    raise UnreadableImageError(
        f"its channels are shown in colours other than red, green and blue; {_CHANNEL_ADVICE}"
    )


def _from_ome(tiff: TiffFile, pages: list[TiffPage]) -> Description | None:
    """tifffile's series would open every file that the XML names, and we describe only this one."""
    if not tiff.ome_metadata:
        return None
    for pixels in ElementTree.fromstring(tiff.ome_metadata).iterfind(".//{*}Pixels"):
        sizes = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in "XYZCT"}
        if (sizes["X"], sizes["Y"]) == (pages[0].imagewidth, pages[0].imagelength):
            break
    else:
        return None
    channels = pixels.findall("{*}Channel")
    description = Description(
        channels=sizes["C"],
        names=[channel.get("Name") or channel.get("Fluor", "") for channel in channels],
        colours=[_ome_colour(channel) for channel in channels],
        fluorescent=any(_is_fluorescent(channel) for channel in channels),
        significant_bits=int(pixels.get("SignificantBits", 0)),
    )
    # Otherwise the other depths and times are in files of their own.
    if len(pages) * pages[0].samplesperpixel > sizes["C"]:
        description.stack = _stack(depths=sizes["Z"], times=sizes["T"])
    return description


def _ome_colour(channel: ElementTree.Element) -> tuple[int, ...]:
    rgba = int(channel.get("Color", -1)) % 2**32
    return tuple(rgba.to_bytes(4)[:3])


def _is_fluorescent(channel: ElementTree.Element) -> bool:
    method = channel.get("ContrastMethod", "") + channel.get("IlluminationType", "")
    return "fluorescence" in method.lower() or "ExcitationWavelength" in channel.attrib


def _from_series(tiff: TiffFile, pages: list[TiffPage]) -> Description:
    first = pages[0]
    description = Description(significant_bits=_bits_of_max_sample(first))
    if tiff.is_ome or not tiff.pages.first.flags:
        return description
    series = next(series for series in tiff.series if series.keyframe.shape == first.shape)
    sizes = dict(zip(series.axes, series.shape, strict=True))
    description.channels = sizes.get("C", 1)
    description.stack = _stack(depths=sizes.get("Z", 1), times=sizes.get("T", 1))
    # ImageJ and MetaMorph can store a whole stack behind its first page.
    planes = series.size // first.size
    if planes > len(pages) and not description.stack:
        description.stack = f"{planes} images"
    imagej = tiff.imagej_metadata or {}
    if isinstance(imagej.get("Labels"), list):
        description.names = [label.partition("\n")[0] for label in imagej["Labels"]]
    if isinstance(imagej.get("LUTs"), list):
        description.colours = [tuple(np.asarray(lut)[:, -1].tolist()) for lut in imagej["LUTs"]]
    if len(pages) == 3 and _order_of([_primary_named(name) for name in description.names]):
        description.channels = 3  # ImageJ's "RGB Stack", whose colours may be saved as slices
        description.stack = None
    return description


def _bits_of_max_sample(page: TiffPage) -> int | None:
    """Some programs write the camera's highest value there, and others the image's."""
    highest = int(np.max(page.tags.valueof(_MAX_SAMPLE_VALUE_TAG, 0)))
    bits = highest.bit_length()
    return bits if highest == 2**bits - 1 else None


def _stack(*, depths: int, times: int) -> str | None:
    if depths > 1:
        return f"a z-stack of {depths} images"
    if times > 1:
        return f"a time series of {times} images"
    return None


def _order_of(primaries: list[str | None]) -> list[int] | None:
    if len(primaries) == 3 and set(primaries) == set(_PRIMARIES):
        return [primaries.index(primary) for primary in _PRIMARIES]
    return None


def _primary_named(name: str) -> str | None:
    words = re.findall(r"[a-z]+", name.lower())
    for primary in _PRIMARIES:
        if primary in words or primary[0] in words:
            return primary
    return None


def _primary_shown(colour: tuple[int, ...]) -> str | None:
    lit = [primary for primary, level in zip(_PRIMARIES, colour, strict=True) if level > 127]
    return lit[0] if len(lit) == 1 else None


def _only_count(names: list[str]) -> bool:
    """Whether the names differ by no more than a count, as "Channel 1" to "Channel 3" do."""
    pieces = [re.split(r"(\d+)", name) for name in names]
    if len({len(pieces_of_name) for pieces_of_name in pieces}) > 1:
        return False
    for variants in zip(*pieces, strict=True):
        if len(set(variants)) == 1:
            continue
        numbers = [int(variant) for variant in variants if variant.isdecimal()]
        if numbers not in ([0, 1, 2], [1, 2, 3]):
            return False
    return True
