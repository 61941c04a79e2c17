"""Passing image files through a predictor, a batch at a time."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import torch

from pcsearch.data.cohort import Cohort
from pcsearch.data.pixels import UnreadableImageError, decode, resize
from pcsearch.data.pixels.looks import look_of
from pcsearch.data.pixels.scanning import STANDARD_SIZE
from pcsearch.data.problems import Problems
from pcsearch.features.devices import Runtime
from pcsearch.inference.flags import Familiar, described
from pcsearch.inference.predictor import Encoded, Predictor, Prepared

_READ_AT_ONCE = 128  # images of the standard size


@dataclass(frozen=True)
class Readings:
    """The probabilities and flags of each image that could be read.

    `tiles` are kept only on request, for pooling several images.
    """

    cohort: Cohort
    probabilities: np.ndarray
    flags: list[str]
    widths: list[int]
    tiles: Encoded | None


@dataclass(frozen=True)
class _Decoded:
    position: int
    prepared: Prepared
    look: np.ndarray
    width: int


def read_images(
    predictor: Predictor,
    runtime: Runtime,
    cohort: Cohort,
    in_memory: Mapping[int, np.ndarray],
    familiar: Familiar,
    *,
    skip_unreadable: bool,
    keep_tiles: bool,
) -> Readings:
    faults: dict[int, str] = {}
    positions, widths, probabilities, flags, tiles = [], [], [], [], []
    for batch in _batches(predictor, runtime, cohort, in_memory, faults):
        if faults and not skip_unreadable:
            continue  # the rest is only read, to name every bad file at once
        pixels = predictor.batch([image.prepared for image in batch], runtime)
        encoded = predictor.encode(pixels, runtime)
        probabilities.append(predictor.of_images(encoded, runtime))
        looks = np.stack([image.look for image in batch])
        flags += familiar.flags(looks, described(encoded.first.as_batch()))
        positions += [image.position for image in batch]
        widths += [image.width for image in batch]
        if keep_tiles:
            tiles.append(encoded)
    problems = Problems()
    listed = [faults[at] for at in sorted(faults)]
    problems.unreadable(listed, skip=skip_unreadable and bool(positions))
    problems.report()
    return Readings(
        cohort.subset(positions),
        torch.cat(probabilities).cpu().numpy(),
        flags,
        widths,
        Encoded.joined(tiles) if keep_tiles else None,
    )


def _batches(
    predictor: Predictor,
    runtime: Runtime,
    cohort: Cohort,
    in_memory: Mapping[int, np.ndarray],
    faults: dict[int, str],
) -> Iterator[list[_Decoded]]:
    """A file that cannot be read goes into `faults`, by its position."""
    smallest = min(one.side for one in predictor.inputs)

    def read(position: int) -> _Decoded | None:
        @cache
        def decoded(side: int) -> tuple[np.ndarray, tuple[int, int]]:
            if (given := in_memory.get(position)) is not None:
                return given, (given.shape[1], given.shape[0])
            return decode(cohort.file(position), at_least=side)

        try:
            prepared = predictor.prepare(lambda side: resize(decoded(side)[0], side))
            pixels, (width, _) = decoded(max(smallest, STANDARD_SIZE))
        except UnreadableImageError as error:
            faults[position] = f"{cohort.names[position]}: {error}"
            return None
        return _Decoded(position, prepared, look_of(resize(pixels, STANDARD_SIZE)), width)

    area = max(one.side / STANDARD_SIZE for one in predictor.inputs) ** 2
    batch_size = max(2, round(runtime.frozen_batch / area))
    at_once, count = max(2, round(_READ_AT_ONCE / area)), len(cohort)
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        for start in range(0, count, at_once):
            some = list(filter(None, pool.map(read, range(start, min(start + at_once, count)))))
            yield from (some[at : at + batch_size] for at in range(0, len(some), batch_size))
