"""Group the copies of one source image, given only their signatures.

A search over rotation-invariant keys proposes pairs. A pair is joined only if its textures, once
aligned, agree over much of the image, so looking alike is not enough.
"""

import math
from collections.abc import Iterator

import numpy as np

from pcsearch.data.duplicates.outlines import OUTLINE_BYTES, matching_outlines, outline
from pcsearch.data.duplicates.signatures import (
    HARMONICS,
    RINGS,
    VIEWS,
    ring_codes,
    ring_spectra,
)
from pcsearch.data.graphs import merged

# A zoomed copy's outermost rings show what the wider image shows some rings further in.
_SHIFTS = 13
_WINDOW = RINGS - _SHIFTS + 1
_KEY_HARMONICS = 12
_KEY_SCALE = 300  # length of a key; int8 keys save memory and make dot products exact

_RING_BYTES = VIEWS * RINGS * HARMONICS
_CELL_SIZE = 256
_MAX_CELL_SIZE = 2048  # bounds the work when thousands of tiles have the same key
_PROBES = 4
_BATCH = 1024

_MIN_KEY_SIMILARITY = 0.45 * _KEY_SCALE**2
_MIN_CORRELATION = 0.6
_MIN_Z_SCORE = 7.0
_MIN_MIRROR_GAP = 0.25
_MIN_COVERAGE = 0.3
_MIN_PATCH_AGREEMENT = 0.15
_COARSE_HARMONICS = 4  # uneven lighting and field stops put their energy here
_ANGLES = 128


def describe(pixels: np.ndarray) -> np.ndarray:
    """Return the uint8 signature of a 224×224 uint8 RGB image."""
    return np.concatenate([ring_codes(pixels), outline(pixels)])


def find_copies(signatures: np.ndarray) -> np.ndarray:
    """Return a cluster id for each signature, counting from 0 in order of first appearance.

    Images with too little texture to tell apart stay alone, even when their signatures are equal.
    """
    if len(signatures) == 0:
        return np.zeros(0, np.int64)
    if signatures.dtype != np.uint8 or signatures.shape[1:] != (_RING_BYTES + OUTLINE_BYTES,):
        raise ValueError(
            f"expected rows made by describe(), got {signatures.shape} {signatures.dtype}"
        )
    views = signatures[:, :_RING_BYTES].reshape(-1, RINGS, HARMONICS)
    keys = _window_keys(views)
    clusters = np.arange(len(signatures))
    for queries, entries in _cells(keys):
        similarity = keys[queries].astype(np.float32) @ keys[entries].astype(np.float32).T
        query_images, entry_images = queries // (VIEWS * _SHIFTS), entries // (VIEWS * _SHIFTS)
        rows = np.flatnonzero(similarity.max(axis=1) >= _MIN_KEY_SIMILARITY)
        # A query that finds a copy looks again, or its closest copies would hide the others.
        while len(rows):
            joined = clusters[query_images[rows], None] == clusters[entry_images]
            remaining = np.where(joined, 0, similarity[rows])
            close = remaining.max(axis=1) >= _MIN_KEY_SIMILARITY
            rows, best = rows[close], remaining[close].argmax(axis=1)
            copies = _are_copies(_windows(views, queries[rows]), _windows(views, entries[best]))
            rows, best = rows[copies], best[copies]
            clusters = merged(clusters, query_images[rows], entry_images[best])
    for pairs in matching_outlines(signatures[:, _RING_BYTES:]):
        clusters = merged(clusters, *pairs)
    return clusters


def _windows(views: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Spectra of the given windows; window `view * _SHIFTS + shift` starts at ring `shift`."""
    view, shift = np.divmod(numbers[:, None], _SHIFTS)
    return ring_spectra(views[view, shift + np.arange(_WINDOW)])


def _window_keys(views: np.ndarray) -> np.ndarray:
    """One key for each window, made of magnitudes because rotations and flips keep those."""
    keys = np.empty((len(views), _SHIFTS, _WINDOW // 2 * _KEY_HARMONICS), np.int8)
    rings = np.arange(_SHIFTS)[:, None] + np.arange(0, _WINDOW, 2)
    for start in range(0, len(views), _BATCH):
        power = np.abs(ring_spectra(views[start : start + _BATCH, :, :_KEY_HARMONICS])) ** 2
        windows = np.sqrt(power[:, :-1] + power[:, 1:])[:, rings]
        # The means describe the kind of tissue; what is left describes this one image.
        windows -= windows.mean(axis=2, keepdims=True)
        windows -= windows.mean(axis=3, keepdims=True)
        flat = windows.reshape(len(windows), _SHIFTS, -1)
        unit = flat / (np.linalg.norm(flat, axis=2, keepdims=True) + 1e-6)
        keys[start : start + _BATCH] = np.rint(unit * _KEY_SCALE).clip(-127, 127)
    return keys.reshape(-1, keys.shape[-1])


def _cells(keys: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield small blocks of (outermost windows, windows at any shift) with similar keys."""
    entries = np.flatnonzero(keys.any(axis=1))
    queries = entries[entries % _SHIFTS == 0]
    # Two levels, because comparing every key with every cell's centre would be quadratic.
    for region in _split(keys, queries, entries, math.isqrt(len(entries) * _CELL_SIZE)):
        for cell_queries, cell_entries in _split(keys, *region, _CELL_SIZE):
            for start in range(0, len(cell_queries), _BATCH):
                yield cell_queries[start : start + _BATCH], cell_entries[:_MAX_CELL_SIZE]


def _split(
    keys: np.ndarray, queries: np.ndarray, entries: np.ndarray, size: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Share out the entries in parts of about `size`, and send each query to its nearest few."""
    if len(queries) == 0 or len(entries) == 0:
        return
    count = math.ceil(len(entries) / size)
    centres = keys[np.random.default_rng(0).choice(entries, count, replace=False)]
    probing = _by_centre(keys, queries, centres.astype(np.float32), min(_PROBES, count))
    filed = _by_centre(keys, entries, centres.astype(np.float32), 1)
    yield from (part for part in zip(probing, filed, strict=True) if len(part[1]))


def _by_centre(
    keys: np.ndarray, numbers: np.ndarray, centres: np.ndarray, probes: int
) -> list[np.ndarray]:
    """For each centre, the windows that have it among their `probes` nearest."""
    nearest = np.empty((len(numbers), probes), np.int32)
    for start in range(0, len(numbers), _BATCH):
        similarity = keys[numbers[start : start + _BATCH]].astype(np.float32) @ centres.T
        for probe in range(probes):
            nearest[start : start + _BATCH, probe] = best = similarity.argmax(axis=1)
            similarity[np.arange(len(best)), best] = -np.inf
    ends = np.bincount(nearest.ravel(), minlength=len(centres)).cumsum()
    return np.split(numbers[np.argsort(nearest.ravel(), kind="stable") // probes], ends[:-1])


def _are_copies(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether each pair of windows shows the same texture under some rotation or flip."""
    options = np.stack([second, second.conj()], axis=1)  # conjugating mirrors a ring
    by_angle = _around_ring((first[:, None] * options.conj()).sum(axis=2))
    energy = np.linalg.norm(first, axis=(1, 2)) * np.linalg.norm(second, axis=(1, 2))
    worse, better = np.sort(by_angle.max(axis=2)).T / (2 * energy)  # each harmonic counts twice
    # Straight edges, frames and crosshairs match mirrored as well as not; tissue matches one way.
    copies = (better >= _MIN_CORRELATION) & (better - worse >= _MIN_MIRROR_GAP)
    # Tiny or blurred images have so little detail that some of many pairs agree by chance.
    detail = np.minimum(_detail(first[copies]), _detail(second[copies]))
    copies[copies] = better[copies] >= np.tanh(_MIN_Z_SCORE / np.sqrt(detail))
    flip, turn = np.divmod(by_angle.reshape(-1, 2 * _ANGLES)[copies].argmax(axis=1), _ANGLES)
    phases = np.exp(-2j * np.pi * turn[:, None, None] * np.arange(1, HARMONICS + 1) / _ANGLES)
    aligned = options[copies, flip] * phases.astype(np.complex64)
    copies[copies] = _coverage(first[copies], aligned) >= _MIN_COVERAGE
    return copies


def _detail(windows: np.ndarray) -> np.ndarray:
    """About how many independent numbers each window's texture holds."""
    power = np.abs(np.fft.fft(windows, axis=1)) ** 2
    return power.sum(axis=(1, 2)) ** 2 / (power**2).sum(axis=(1, 2))


def _coverage(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Share of each aligned pair of windows where both have fine texture and it agrees.

    Blank tiles that share a scale bar or a vignette correlate well, but fail this.
    """
    fine = np.arange(1, HARMONICS + 1) > _COARSE_HARMONICS
    agreement = _around_ring(first * fine) * _around_ring(second * fine)
    patches = agreement.reshape(len(first), _WINDOW // 4, 4, _ANGLES // 8, 8).mean(axis=(2, 4))
    return (patches > _MIN_PATCH_AGREEMENT).mean(axis=(1, 2))


def _around_ring(spectra: np.ndarray) -> np.ndarray:
    """Values at evenly spaced angles, from harmonics 1 and up."""
    padded = np.zeros((*spectra.shape[:-1], _ANGLES // 2 + 1), np.complex64)
    padded[..., 1 : HARMONICS + 1] = spectra
    return np.fft.irfft(padded, norm="forward")
