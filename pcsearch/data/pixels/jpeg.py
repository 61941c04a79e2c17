"""Opening a JPEG so that no fault in its metadata can stop Pillow."""

import io
import struct
from pathlib import Path

from PIL import Image

from pcsearch.data.pixels.refusals import EXPORT_ADVICE, UnreadableImageError, require_small

_FRAME_HEADERS = set(range(0xFFC0, 0xFFD0)) - {0xFFC4, 0xFFC8, 0xFFCC}
_START_OF_SCAN = 0xFFDA
_EXIF_OR_XMP = 0xFFE1
_PROFILE_OR_PHOTOSHOP = (0xFFE2, 0xFFED)


def open_jpeg(path: Path) -> Image.Image:
    """Pillow parses EXIF as it opens a file, and takes one mistyped tag for an unknown format."""
    exif = b""
    with path.open("rb") as file:
        kept = [file.read(2)]
        while len(header := file.read(4)) == 4:
            marker, length = struct.unpack(">HH", header)
            if marker == _START_OF_SCAN or not 0xFFC0 <= marker < 0xFFFF or length < 2:
                break
            body = file.read(length - 2)
            if marker in _FRAME_HEADERS:
                _check_frame(body)
            if marker == _EXIF_OR_XMP and body.startswith(b"Exif\0\0"):
                exif = exif or body
            elif marker not in _PROFILE_OR_PHOTOSHOP:
                kept += [header, body]
        kept += [header, file.read()]
    image = Image.open(io.BytesIO(b"".join(kept)), formats=["JPEG"])
    image.info["exif"] = exif
    return image


def _check_frame(header: bytes) -> None:
    bits, height, width = struct.unpack_from(">BHH", header)
    require_small(width, height)
    if bits != 8:
        raise UnreadableImageError(f"a JPEG of {bits} bits is not supported; {EXPORT_ADVICE}")
