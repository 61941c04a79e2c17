"""Which files are images, by their names, and of what format, by their first bytes."""

import re
from pathlib import Path

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM",
    "WEBP": rb"RIFF....WEBP",
    "JPEG2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
    "GIF": rb"GIF8[79]a",
    "PPM": rb"P[1-6]\s",
    "AVIF": rb"....ftypavi[fs]",
}


def format_of(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(16)
    for name, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return name
    return None
