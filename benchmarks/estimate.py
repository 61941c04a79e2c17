"""Does the corrected estimate hold? Real searches on 97-image draws, beside the truth. It resumes.

    python -m benchmarks.estimate LC25000 SCRATCH [shuffled] [single] [grouped]

The truth is the recommended model, trained on its draw and scored on the tiles not drawn.
"""

import argparse
import json
from collections import defaultdict
from functools import cache
from pathlib import Path

import pcsearch

# isort: split
import numpy as np

from pcsearch.data.reading.tables import read_table
from pcsearch.evaluation.metrics import f1_score
from pcsearch.features.extractor import Extractor
from pcsearch.files import write_csv
from pcsearch.reporting.estimate import estimate
from pcsearch.study.recommending import recommended
from pcsearch.training.fitting import fit_once

IMAGES = 97
SEARCHES = {"shuffled": 30, "single": 20, "grouped": 20}
CLASSES = ("lung_aca", "lung_scc")


def draw(tiles: dict[str, list[dict]], kind: str, seed: int) -> list[dict]:
    rng = np.random.default_rng([seed, list(SEARCHES).index(kind)])
    rows = []
    for name in rng.permutation(sorted(tiles)):
        rows += tiles[name] if kind == "grouped" else [rng.choice(tiles[name])]
    rows = rows[:IMAGES]
    if kind == "shuffled":
        labels = rng.permutation([row["label"] for row in rows])
        rows = [row | {"label": label} for row, label in zip(rows, labels, strict=True)]
    return rows


def as_data(rows: list[dict], table: Path, folder: Path) -> pcsearch.Data:
    lines = [(folder / row["image"], row["label"], row["source_tile"]) for row in rows]
    write_csv(table, [("image", "label", "group"), *lines])
    return pcsearch.Data(path=table)


def one_search(arguments, tiles, everything, kind: str, seed: int) -> dict:
    name, rows = f"{kind}-{seed}", draw(tiles, kind, seed)
    study = pcsearch.run(
        as_data(rows, arguments.scratch / f"{name}.csv", arguments.images),
        study=name,
        trials=arguments.trials,
        space=arguments.space,
        effort="quick",
        baselines="none",
        seed=seed,
        root=arguments.scratch,
    )
    found, truth, saved = estimate(study), 0.5, study.folder / "truth.json"
    if kind != "shuffled":
        if not saved.exists():
            used = np.isin(everything.group_names, [row["source_tile"] for row in rows])
            drawn = {str(arguments.images / row["image"]) for row in rows}
            own = np.flatnonzero([str(image.path) in drawn for image in everything.images])
            assert len(own) == IMAGES and used[own].all()
            candidate = recommended(study).candidate()
            fitted = fit_once(Extractor.start(), candidate, everything.samples, own)
            answers = fitted.probabilities(np.flatnonzero(~used)).argmax(1)
            saved.write_text(json.dumps(f1_score(everything.labels[~used], answers, positive=None)))
        truth = json.loads(saved.read_text())
    return {
        "truth": truth,
        "raw": found.raw["f1"],
        "estimate": found.corrected["f1"],
        "low": found.low,
        "high": found.high,
    }


def summarise(kind: str, results: list[dict]) -> None:
    column = {key: np.array([result[key] for result in results]) for key in results[0]}
    truth, count = column["truth"], len(results)
    print(f"{kind}: {count} searches, mean truth {truth.mean():.3f}")
    for name in ("raw", "estimate"):
        bias = column[name] - truth
        error = bias.std(ddof=1) / count**0.5
        print(
            f"  {name}: mean {column[name].mean():.3f}, bias {bias.mean():+.3f} (s.e. {error:.3f})"
        )
    held = ((column["low"] <= truth) & (truth <= column["high"])).sum()
    width = (column["high"] - column["low"]).mean()
    print(f"  the interval holds the truth {held} times in {count}; mean width {width:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=lambda path: Path(path).resolve())
    parser.add_argument("scratch", type=Path)
    parser.add_argument("kinds", nargs="*", default=list(SEARCHES))
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--space", default=Path(__file__).with_name("cheap.yaml"))
    parser.add_argument("--searches", type=int, help="default: 30 shuffled, 20 of the others")
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    # One feature cache for all the searches. Cached and uncached training agree exactly.
    Extractor.start = cache(Extractor.start)
    rows = [row for row in read_table(arguments.images / "labels.csv") if row["label"] in CLASSES]
    everything = pcsearch.check(as_data(rows, arguments.scratch / "all.csv", arguments.images))
    tiles = defaultdict(list)
    for row in rows:
        tiles[row["source_tile"]].append(row)
    for kind in arguments.kinds:
        seeds = arguments.first_seed + np.arange(arguments.searches or SEARCHES[kind])
        summarise(kind, [one_search(arguments, tiles, everything, kind, int(s)) for s in seeds])


if __name__ == "__main__":
    main()
