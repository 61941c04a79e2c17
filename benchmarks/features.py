"""What each feature of the wide space gains, by grouped cross-validation. No test set is opened.

    python -m benchmarks.features DATA SCRATCH

Each row changes one thing in a logistic head on ConvNeXt. "Shifted" holds out the half of
each class's groups that is lighter, redder or bluer, as another laboratory's slides might be.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import pcsearch

# isort: split
import csv

import cv2
import numpy as np

from pcsearch.config.points import CandidateBuilder
from pcsearch.config.space import load_space
from pcsearch.data.splitting.folds import fresh_folds
from pcsearch.evaluation.metrics import f1_score
from pcsearch.features.extractor import Extractor
from pcsearch.files import write_csv
from pcsearch.training.crossval import score_all_folds

ADAM = {"dropout": 0.3, "learning_rate": 1e-3, "fine_tune_layers": 0}
TOP = ADAM | {"cut": 3, "stage3_width": 192, "stage3_depth": 1}
CHANGES = {
    "ConvNeXt, pyramid, logistic": {},
    "DINOv2": {"network": "vit_small_patch14_dinov2.lvd142m"},
    "DenseNet-201": {"network": "densenet201.tv_in1k"},
    "average pooling": {"pooling": "average"},
    "moments pooling": {"pooling": "moments"},
    "cut after stage 3": {"cut": 3},
    "no class weights": {"class_weights": False},
    "dense head": ADAM | {"head": "dense"},
    "M stage on stage 3": TOP | {"head": "M"},
    "T stage on stage 3": TOP | {"head": "T"},
    "flips and stain jitter": {"backbone_augmentation": "flips+stain"},
    "stain normalisation": {"stain_normalisation": True},
    "test-time flips": {"test_flips": True},
}


def tasks(data: Path, scratch: Path) -> list:
    rows = csv.DictReader((data / "lc25000/labels.csv").read_text().splitlines())
    cancers = [row for row in rows if row["label"] in ("lung_aca", "lung_scc")]
    tiles = list({row["source_tile"]: row for row in cancers}.values())
    lung = [
        (data / "lc25000" / row["image"], row["label"], row["source_tile"])
        for row in np.random.default_rng(0).permutation(tiles)[:97]
    ]
    write_csv(scratch / "lung.csv", [("image", "label", "group"), *lung])
    sources = [
        pcsearch.Data(path=data / "oral/search", where={"magnification": "400x"}),
        data / "colorectal/search",
        scratch / "lung.csv",
    ]
    return [pcsearch.check(source).cohort for source in sources]


def shifted(cohort) -> list:
    lab = [cv2.cvtColor(image.pixels(64), cv2.COLOR_RGB2LAB) for image in cohort.images]
    colours, groups = np.mean(lab, axis=(1, 2)), cohort.groups
    own = {group: groups == group for group in np.unique(groups)}
    # Groups that hold several classes are ranked all together.
    pure = all(np.ptp(cohort.labels[rows]) == 0 for rows in own.values())
    kinds = {group: cohort.labels[rows][0] * pure for group, rows in own.items()}
    found = []
    for axis in range(3):
        order, upper = sorted(own, key=lambda group: colours[own[group], axis].mean()), []
        for kind in set(kinds.values()):
            upper += np.array_split([g for g in order if kinds[g] == kind], 2)[1].tolist()
        found.append(replace(cohort, folds=np.isin(groups, upper).astype(int)))
    return found


def macro_f1(extractor, candidate, cohort) -> float:
    answers = np.zeros_like(cohort.labels)
    scores = score_all_folds(extractor, candidate, cohort.samples, cohort.splits)
    for (_, rows), result in zip(cohort.splits, scores, strict=True):
        answers[rows] = result.probabilities.argmax(1)
    return 100 * f1_score(cohort.labels, answers, positive=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("scratch", type=Path)
    arguments = parser.parse_args()
    either = {"stain_normalisation": [False, True], "test_flips": [False, True]}
    space, extractor = load_space("wide").changed(**either), Extractor.start()
    space = space.changed(quick=space.quick.changed(skip_heads=[]))
    first = dict.fromkeys(either, False) | space.starts[0]
    first |= {"network": "convnext_tiny.fb_in22k", "pooling": "pyramid"}
    first |= {"head": "logistic", "logistic_c": 1.0}
    cohorts = tasks(arguments.data, arguments.scratch)
    splits = [([one, *fresh_folds(one, [1])], shifted(one)) for one in cohorts]
    print("Pooled macro-F1 on oral, colorectal and lung; their mean; shifted; seconds")
    for name, change in CHANGES.items():
        began = time.perf_counter()
        candidate = CandidateBuilder(space, "quick", 0, None).candidate((first | change).get)
        scores = np.array(
            [
                [np.mean([macro_f1(extractor, candidate, one) for one in kind]) for kind in task]
                for task in splits
            ]
        )
        cells = [f"{score:.1f}" for score in (*scores[:, 0], *scores.mean(0))]
        print(f"| {name} | {' | '.join(cells)} | {time.perf_counter() - began:.0f} |", flush=True)


if __name__ == "__main__":
    main()
