"""Measure near-duplicate detection on one core: python benchmarks/duplicates.py FOLDER

FOLDER holds a labels.csv with the columns `image` and `source_tile`, as LC25000's does.
"""

import argparse
import csv
import resource
import time
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from pcsearch.data.duplicates import describe, find_copies

COPIES = 4


def count_pairs(groups: Iterable[object]) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(groups).values())


def accuracy(clusters: np.ndarray, sources: np.ndarray) -> str:
    true, joined = count_pairs(sources), count_pairs(clusters)
    right = count_pairs(zip(clusters, sources, strict=True))
    return (
        f"recall {right / max(true, 1):.2%} ({right}/{true}), "
        f"wrong {(joined - right) / max(joined, 1):.2%} ({joined - right}/{joined})"
    )


def cluster(images: Iterable[np.ndarray]) -> tuple[np.ndarray, float, float]:
    """Return cluster ids, then the seconds spent describing and searching."""
    rows, describing = [], 0.0
    for pixels in images:
        start = time.perf_counter()
        rows.append(describe(pixels))
        describing += time.perf_counter() - start
    signatures = np.stack(rows)
    del rows
    start = time.perf_counter()
    clusters = find_copies(signatures)
    return clusters, describing, time.perf_counter() - start


def read(path: Path) -> np.ndarray:
    pixels = cv2.imread(str(path))
    if pixels is None:
        raise SystemExit(f"cannot read {path}")
    square = cv2.resize(pixels, (224, 224), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(square, cv2.COLOR_BGR2RGB)


def synthetic_images(count: int) -> Iterator[np.ndarray]:
    """Random textures, each rotated, zoomed and perhaps flipped COPIES times in a row."""
    rng = np.random.default_rng(0)
    for index in range(count):
        if index % COPIES == 0:
            coarse = rng.integers(0, 256, (56, 56, 3), np.uint8)
            source = cv2.resize(coarse, (224, 224), interpolation=cv2.INTER_CUBIC)
        turn = cv2.getRotationMatrix2D((111.5, 111.5), rng.uniform(0, 360), rng.uniform(1, 1.5))
        copy = cv2.warpAffine(source, turn, (224, 224))
        yield cv2.flip(copy, 1) if rng.random() < 0.5 else copy


def report_folder(folder: Path) -> None:
    with (folder / "labels.csv").open(newline="") as table:
        rows = list(csv.DictReader(table))
    sources = np.array([row["source_tile"] for row in rows])
    clusters, describing, searching = cluster(read(folder / row["image"]) for row in rows)
    print(f"real, {len(rows)} images: {(describing + searching) / len(rows) * 1e3:.2f} ms an image")
    tuning = np.array([zlib.crc32(source.encode()) % 2 == 0 for source in sources])
    for name, part in ("tuning half", tuning), ("untouched half", ~tuning), ("whole", slice(None)):
        print(f"  {name}, {len(sources[part])} images: {accuracy(clusters[part], sources[part])}")


def report_scaling(sizes: list[int]) -> None:
    previous = None
    for size in sizes:
        clusters, describing, searching = cluster(synthetic_images(size))
        total = describing + searching
        print(f"synthetic, {size} images: {accuracy(clusters, np.arange(size) // COPIES)}")
        print(f"  ms an image: describe {describing / size * 1e3:.2f}", end=", ")
        print(f"find_copies {searching / size * 1e3:.2f}")
        if previous:
            print(f"  {size / previous[0]:.1f}× the images, {total / previous[1]:.1f}× the time")
        previous = size, total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="*", default=[250, 2500, 25000])
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        report_folder(arguments.folder)
        report_scaling(arguments.sizes)
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")


if __name__ == "__main__":
    main()
