"""How well copies are found from pixels alone: python -m benchmarks.duplicates FOLDER

FOLDER holds a labels.csv with the columns `image` and `source_tile`, as LC25000's does.
"""

import argparse
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pcsearch import Data, check
from pcsearch.data.checks.files import copies_in


def count_pairs(groups: Iterable[object]) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(groups).values())


def accuracy(clusters: np.ndarray, sources: np.ndarray) -> str:
    true, joined = count_pairs(sources), count_pairs(clusters)
    right = count_pairs(zip(clusters, sources, strict=True))
    return (
        f"recall {right / max(true, 1):.2%} ({right}/{true}), "
        f"wrong {(joined - right) / max(joined, 1):.2%} ({joined - right}/{joined})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    # The table is only the truth: `copies` never sees it.
    cohort = check(Data(path=parser.parse_args().folder, group="source_tile")).cohort
    sources, copies = np.array(cohort.columns["source_tile"]), copies_in(cohort)
    tuning = np.array([zlib.crc32(source.encode()) % 2 == 0 for source in sources])
    for name, part in ("tuning half", tuning), ("untouched half", ~tuning), ("whole", slice(None)):
        print(f"{name}: {len(sources[part])} images, {accuracy(copies[part], sources[part])}")


if __name__ == "__main__":
    main()
