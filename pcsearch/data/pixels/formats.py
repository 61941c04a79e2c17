"""Which files are images, by their names, and of what format, by their first bytes."""

import re
from pathlib import Path

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0",
    "WEBP": rb"RIFF....WEBP",
    "JPEG2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
    "GIF": rb"GIF8[79]a",
    "PPM": rb"P[1-6]\s",
    "AVIF": rb"....ftypavi[fs]",
}
_READABLE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".png", ".bmp", ".dib", ".webp", ".gif", ".avif"),
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".jp2", ".j2k", ".j2c", ".jpc", ".jpx", ".jpf"),
    *(".ppm", ".pgm", ".pbm", ".pnm"),
)
SLIDE_SUFFIXES = (
    *(".svs", ".ndpi", ".mrxs", ".scn", ".vms", ".vmu", ".bif", ".czi", ".vsi", ".qptiff"),
    *(".svslide", ".isyntax", ".kfb", ".sdpc"),
)
UNSUPPORTED_SUFFIXES = (
    *(".heic", ".heif", ".jxl", ".jxr", ".dcm", ".nd2", ".lif", ".oib", ".oir", ".zvi"),
)
# Images that we cannot read count, so that they are refused aloud and not passed over.
IMAGE_SUFFIXES = _READABLE_SUFFIXES + SLIDE_SUFFIXES + UNSUPPORTED_SUFFIXES


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def format_of(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(16)
    for name, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return name
    return None
