"""How often a cohort is read rightly, and how often a command stops, over many synthetic layouts.

python -m benchmarks.layouts --cohorts 10000
"""

import argparse
import logging
import os
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from tests.data.test_any_layout import outcomes, pool_in


def tally(seeds: range) -> Counter:
    logging.getLogger("pcsearch").setLevel(logging.ERROR)
    counts = Counter()
    with (
        TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ, PCSEARCH_CACHE=f"{scratch}/cache"),
        pool_in(f"{scratch}/pool") as pool,
    ):
        for seed in seeds:
            try:
                _, readable, stopped = outcomes(seed, Path(scratch, str(seed)), pool)
            except AssertionError:
                print(f"Seed {seed} is read wrongly.")
                counts["any", "all", "wrong"] += 1
                continue
            for command, message in stopped.items():
                for which in ["all", "readable"] if readable else ["all"]:
                    counts[command, which, "stopped" if message else "right"] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=10_000)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.cohorts)
    with ProcessPoolExecutor() as pool:
        parts = [seeds[start : start + 100] for start in range(0, len(seeds), 100)]
        counts = sum(pool.map(tally, parts), Counter())
    print(f"{len(seeds)} cohorts, of which {counts['any', 'all', 'wrong']} were read wrongly.")
    for command, which in sorted({key[:2] for key in counts} - {("any", "all")}):
        right, stopped = (counts[command, which, outcome] for outcome in ("right", "stopped"))
        share = right / (right + stopped)
        print(f"{command}, {which}: {right} right ({share:.1%}), {stopped} stopped")


if __name__ == "__main__":
    main()
