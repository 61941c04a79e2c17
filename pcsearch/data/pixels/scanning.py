"""Decoding each file once, and remembering on disk what was learnt."""

import hashlib
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from pcsearch.cache import cache_folder, keep, limit_of, shrink
from pcsearch.data.duplicates import SIGNATURE_VERSION, describe, find_copies
from pcsearch.data.pixels import (
    UnreadableImageError,
    decode,
    format_of,
    pixel_digest,
    resize,
    unopenable,
)
from pcsearch.data.pixels.looks import LEAST_TISSUE, TISSUE, look_of

STANDARD_SIZE = 224
MAX_COLOURS = 256
_DECODER_VERSION = 5
_FACTS = ("digest", "size", "format", "colours", "blank", "signature", "look")


@dataclass(frozen=True)
class ImageFile:
    path: Path
    digest: str
    size: tuple[int, int]
    format: str  # by content: "JPEG", "PNG", "TIFF", ...
    colours: int  # distinct ones, up to MAX_COLOURS; a label mask has a handful
    blank: bool
    signature: np.ndarray
    look: np.ndarray

    @property
    def is_glass(self) -> bool:
        return bool(self.look[TISSUE] < LEAST_TISSUE)

    def pixels(self, size: int) -> np.ndarray:
        """Features are stored under the digest, so the pixels must be those that it is of."""
        entry = _entry(self.path)
        stored = _recall(entry, "pixels", "digest") if size == STANDARD_SIZE else None
        if stored and stored["digest"].tobytes().hex() == self.digest:
            return stored["pixels"]
        decoded = digested = decode(self.path, at_least=size)[0]
        if size != STANDARD_SIZE and self.format == "JPEG":  # it shrinks as it is decoded
            digested = decode(self.path, at_least=STANDARD_SIZE)[0]
        if pixel_digest(digested) != self.digest or _entry(self.path) != entry:
            raise UnreadableImageError(
                f"{self.path} has changed since the command began; restore it, or begin again"
            )
        return resize(decoded, size)


def read_pixels(path: Path, size: int) -> np.ndarray:
    return resize(decode(path, at_least=size)[0], size)


def scan(paths: Sequence[Path]) -> list[ImageFile | UnreadableImageError]:
    # Threads only get in each other's way over the files that the cache knows.
    known = [_scan_one(path, examine=False) for path in paths]
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        unknown = [path for path, image in zip(paths, known, strict=True) if image is None]
        examined = filter(None, pool.map(partial(_scan_one, examine=True), unknown))
        images = [image or next(examined) for image in known]
    if unknown or not limit_of("images"):
        shrink(cache_folder("images"), limit_of("images"))
    return images


def copy_clusters(digests: Sequence[str], signatures: Sequence[np.ndarray]) -> np.ndarray:
    """One id for each image; identical images and altered copies share theirs."""
    if not digests:
        return np.zeros(0, np.int64)
    distinct, first, inverse = np.unique(digests, return_index=True, return_inverse=True)
    entry = _cache_path("copies", distinct.tolist())
    if stored := _recall(entry, "clusters"):
        return stored["clusters"][inverse]
    clusters = find_copies(np.stack([signatures[index] for index in first]))
    _remember(entry, {"clusters": clusters})
    shrink(entry.parent, limit_of("copies"))
    return clusters[inverse]


def _scan_one(path: Path, *, examine: bool) -> ImageFile | UnreadableImageError | None:
    try:
        entry = _entry(path)
        facts = _examine(path, entry) if examine else _recall(entry, *_FACTS)
    except UnreadableImageError as error:
        return error
    except OSError as error:
        return unopenable(error)
    if facts is None:
        return None
    return ImageFile(
        path=path,
        digest=facts["digest"].tobytes().hex(),
        size=tuple(facts["size"].tolist()),
        format=facts["format"].tobytes().decode(),
        colours=facts["colours"].item(),
        blank=facts["blank"].item(),
        signature=facts["signature"],
        look=facts["look"],
    )


def _examine(path: Path, entry: Path) -> dict[str, np.ndarray]:
    decoded, size = decode(path, at_least=STANDARD_SIZE)
    pixels = resize(decoded, STANDARD_SIZE)
    facts = {
        "digest": np.frombuffer(bytes.fromhex(pixel_digest(decoded)), np.uint8),
        "size": np.array(size),
        "format": np.frombuffer(str(format_of(path)).encode(), np.uint8),
        "colours": np.array([_count_colours(decoded)]),
        "blank": np.array([cv2.meanStdDev(pixels)[1].max() < 1]),
        "signature": describe(pixels),
        "look": look_of(pixels),
    }
    # A small file decodes as fast as its copy would load.
    dear = size[0] * size[1] > 16 * STANDARD_SIZE**2
    if _entry(path) == entry:
        _remember(entry, facts | {"pixels": pixels} if dear else facts)
    return facts


def _count_colours(pixels: np.ndarray) -> int:
    # Picked pixels, since averaging would invent colours along the edges in a mask.
    picked = cv2.resize(pixels, (64, 64), interpolation=cv2.INTER_NEAREST)
    codes = np.sort(cv2.cvtColor(picked, cv2.COLOR_RGB2RGBA).view(np.uint32), axis=None)
    return min(1 + int(np.count_nonzero(np.diff(codes))), MAX_COLOURS)


def _entry(path: Path) -> Path:
    status = path.stat()
    stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _cache_path("images", (path.absolute(), stamp))


def _cache_path(kind: str, key: object) -> Path:
    text = ascii((_DECODER_VERSION, SIGNATURE_VERSION, key))
    return cache_folder(kind) / hashlib.sha256(text.encode()).hexdigest()


def _recall(entry: Path, *names: str) -> dict[str, np.ndarray] | None:
    try:
        with safe_open(entry, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in names}
            stored_checksums = file.metadata() or {}
    except (OSError, SafetensorError):
        return None
    return arrays if _checksums(arrays).items() <= stored_checksums.items() else None


def _checksums(arrays: dict[str, np.ndarray]) -> dict[str, str]:
    return {name: str(zlib.crc32(array.tobytes())) for name, array in arrays.items()}


def _remember(entry: Path, arrays: dict[str, np.ndarray]) -> None:
    if limit_of("images"):
        keep(entry.parent, entry.name, save(arrays, _checksums(arrays)))
