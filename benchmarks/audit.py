"""The audit and the flags, on the suite's tasks with planted faults.

    python -m benchmarks.audit DATA SCRATCH [labels sites flags] [--draws 5 6 7 8 9]

Each search is the default one's first three trials, which hold its anchors.
"""

import argparse
import logging
import shutil
from pathlib import Path

import pcsearch

# isort: split
import cv2
import numpy as np

from benchmarks.suite import TASKS, Draw
from pcsearch.analysis.audit.suspects import suspects_of
from pcsearch.data.pixels import decode
from pcsearch.files import write_csv
from pcsearch.study.recommending import recommended

ORGANS = {task: task if task in ("oral", "lung") else "colon" for task in TASKS}
PLANTINGS = 4  # in each draw
IMAGES_OF_A_KIND = 12


def searched_table(draw: Draw, file: Path, labels: np.ndarray, **others) -> pcsearch.Data:
    cohort = draw.everything
    cells = {
        "image": [cohort.images[row].path.resolve() for row in draw.searched],
        "label": [cohort.classes[label] for label in labels],
        "group": [cohort.groups[row] for row in draw.searched],
    } | others
    write_csv(file, [list(cells), *zip(*cells.values(), strict=True)])
    return pcsearch.Data(path=file, group="group", folds=draw.source.folds)


def search(data: pcsearch.Data, name: str, scratch: Path):
    return pcsearch.run(data, study=name, root=scratch, trials=3, baselines="none")


def flipped_labels(draw: Draw, scratch: Path, rng: np.random.Generator) -> dict[str, float]:
    true, classes = draw.everything.labels[draw.searched], len(draw.everything.classes)
    clean = search(draw.source, draw.name, scratch)
    caught = []
    for planting in range(PLANTINGS):
        rows = rng.permutation(len(true))[: round(0.05 * len(true))]
        labels = true.copy()
        labels[rows] = (true[rows] + rng.integers(1, classes, len(rows))) % classes
        name = f"{draw.name}-flipped-{planting}"
        data = searched_table(draw, scratch / "tables" / f"{name}.csv", labels)
        if (checked := pcsearch.check(data)).problems.errors:
            continue  # a class of two patients lost one
        suspects = suspects_of(recommended(search(data, name, scratch)), checked.cohort)
        first = {one.image for one in suspects[: round(0.1 * len(suspects))]}
        images = [draw.everything.images[draw.searched[row]] for row in rows]
        caught += [str(image.path.resolve()) in first for image in images]
    return {"Its F1": pcsearch.estimate(clean).with_interval[0], "Caught": np.mean(caught)}


def planted_sites(draw: Draw, scratch: Path, rng: np.random.Generator) -> dict[str, float]:
    """Each class has a site. 85% of the patients are at that of their commonest label."""
    labels, classes = draw.everything.labels[draw.searched], len(draw.everything.classes)
    groups = np.unique(draw.everything.groups[draw.searched], return_inverse=True)[1]
    usual = np.array([np.bincount(labels[groups == g]).argmax() for g in range(groups.max() + 1)])
    flagged: dict[str, list[bool]] = {"Following": [], "Unrelated": []}
    for _ in range(PLANTINGS * 5):
        following = usual.copy()
        others = rng.permutation(len(usual))[: round(0.15 * len(usual))]
        following[others] = (usual[others] + rng.integers(1, classes, len(others))) % classes
        for kind, sites in (("Following", following), ("Unrelated", rng.permutation(following))):
            data = searched_table(
                draw, scratch / "tables" / "sites.csv", labels, site=sites[groups]
            )
            shortcuts = pcsearch.check(data).census.shortcuts
            flagged[kind].append(any(one.flagged and one.source == "site" for one in shortcuts))
    return {"Patients": len(usual)} | {kind: np.mean(each) for kind, each in flagged.items()}


def flags(draw: Draw, scratch: Path, rng: np.random.Generator, suite: Path) -> dict[str, float]:
    pcsearch.train_recommended(
        search(draw.source, draw.name, scratch), scratch / "model", overwrite=True
    )
    model, task = pcsearch.load_model(scratch / "model"), draw.name.rpartition("-")[0]
    new = [draw.everything.images[row].path for row in rng.permutation(draw.tested)[:60]]
    elsewhere = []
    for organ in sorted(set(ORGANS.values()) - {ORGANS[task]}):
        tables = [suite / f"{other}.csv" for other in TASKS if ORGANS[other] == organ]
        images = [
            i for table in tables for i in pcsearch.check(table, purpose="train").cohort.images
        ]
        elsewhere += [images[row].path for row in rng.permutation(len(images))[:IMAGES_OF_A_KIND]]
    shape = (224, 224, 3)
    made = {
        "Noise": [rng.integers(0, 256, shape) for _ in range(3)],
        "Glass": [rng.normal(rng.uniform(215, 248), 2, shape) for _ in range(3)],
        "Blur": [
            cv2.GaussianBlur(pixels, (0, 0), 4 * len(pixels) / 224)
            for pixels in (decode(path)[0] for path in new[:6])
        ],
    }
    files = {"New patients": new, "Another organ": elsewhere}
    for kind, arrays in made.items():
        files[kind] = [scratch / f"{kind}-{number}.png" for number in range(len(arrays))]
        for file, array in zip(files[kind], arrays, strict=True):
            cv2.imwrite(str(file), array.clip(0, 255).astype(np.uint8)[..., ::-1])
    return {kind: np.mean([*map(bool, model.predict(some).flags)]) for kind, some in files.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="*", default=["labels", "sites", "flags"])
    parser.add_argument("--draws", nargs="+", type=int, default=range(5, 10))
    arguments = parser.parse_args()
    logging.getLogger("pcsearch").setLevel(logging.ERROR)
    suite, scratch = arguments.data / "suite", arguments.scratch
    shutil.rmtree(scratch / "tables", ignore_errors=True)
    measures = {
        "labels": flipped_labels,
        "sites": planted_sites,
        "flags": lambda *given: flags(*given, suite),
    }
    for part in arguments.parts:
        for task in TASKS:
            results = [
                measures[part](Draw(suite / f"{task}.csv", n), scratch, np.random.default_rng(n))
                for n in arguments.draws
            ]
            means = {key: np.mean([result[key] for result in results]) for key in results[0]}
            print(
                task, *(f"{key} {mean:.3f}" for key, mean in means.items()), sep=" | ", flush=True
            )


if __name__ == "__main__":
    main()
