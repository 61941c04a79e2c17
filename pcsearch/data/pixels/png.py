"""PNG files, of any depth."""

import struct
from pathlib import Path

import numpy as np
from PIL import Image

from pcsearch.data.pixels.colours import from_samples
from pcsearch.data.pixels.orientation import exif_orientation, upright
from pcsearch.data.pixels.refusals import animated, require_small

_SIGNATURE_LENGTH = 8
# Profiles and text never reach the decoder, so their size and their faults do no harm.
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")


def decode_png(path: Path) -> np.ndarray:
    import imagecodecs

    described = Image.Image()
    file_size = path.stat().st_size
    with path.open("rb") as file:
        kept = [file.read(_SIGNATURE_LENGTH)]
        while len(header := file.read(8)) == 8:
            length, kind = struct.unpack(">I4s", header)
            body = file.read(min(length + 4, file_size))  # with its checksum
            if kind in _PIXEL_CHUNKS:
                kept += [header, body]
            if kind == b"IHDR":
                require_small(*struct.unpack_from(">II", body))
            elif kind == b"acTL" and int.from_bytes(body[:4]) > 1:
                raise animated()
            elif kind == b"eXIf":
                described.info["exif"] = body[:length]
            elif kind == b"IEND":
                break
    samples = imagecodecs.png_decode(b"".join(kept))
    return upright(from_samples(samples), exif_orientation(described))
