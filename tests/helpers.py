"""Builders of synthetic test data."""

import csv
from dataclasses import replace
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from PIL import Image

from pcsearch.config.candidate import Candidate
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.config.recipe import Phase, Recipe, RidgeSolver
from pcsearch.config.stages import Stage
from pcsearch.data.samples import ImageArray
from pcsearch.models.backbone import Backbone
from pcsearch.models.hybrid import Hybrid

SHARED = Path(__file__).parents[2] / "shared" / "data"
SIZE = 64
TINY_SPACE = """
image_size: 64
stage2: {block: [D, M, T], width: [16, 32], depth: 1}
stage3: {block: [D, M, T], width: [16, 32], depth: {low: 1, high: 2}, dense_layers: [1, 2]}
dropout: {low: 0, high: 0.3}
learning_rate: {low: 1e-4, high: 1e-2, log: true}
fine_tune_learning_rate: {low: 1e-5, high: 1e-4, log: true}
clahe: [false, true]
augmentation: [none, flips, flips+rotation]
quick: &budget
  {epochs: 2, fine_tune_epochs: 1, fine_tune_layers: [0, 1], batch_size: 16, schedule: cosine,
   views: 2, max_gflop: 0.1}
full: *budget
"""


def harsh_pruning():
    """The test images are so easy that the real margin would prune nothing."""
    return mock.patch("pcsearch.search.pruning.MARGIN", -1)


def tissue(seed, *, spot=None):
    """A texture of its own for each seed, with a dark patch at `spot` (row, column)."""
    noise = np.random.default_rng(seed).uniform(150, 255, (16, 16, 3))
    pixels = cv2.resize(noise, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC).clip(0, 255)
    if spot is not None:
        pixels[spot[0] : spot[0] + 20, spot[1] : spot[1] + 20] *= (0.3, 0.1, 0.5)
    return pixels.astype(np.uint8)


def save(path, pixels, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)


def write_images(folder, *, count=30, first=0):
    """Two classes, two images a patient; cancer has a dark patch."""
    lines = ["image,label,patient"]
    for number in range(first, first + count):
        label = ("normal", "cancer")[number // 2 % 2]
        spot = (
            np.random.default_rng(number).integers(0, SIZE - 20, 2) if label == "cancer" else None
        )
        save(Path(folder, label, f"{number:03}.png"), tissue(number, spot=spot))
        lines.append(f"{label}/{number:03}.png,{label},{number // 2:03}")
    Path(folder, "labels.csv").write_text("\n".join(lines) + "\n")
    return Path(folder)


def write_patients(folder, *, count=12, first=0, fields=6):
    """A folder for each patient. One field of every second patient is dark."""
    lines = ["image,label,patient"]
    for patient in range(first, first + count):
        for field in range(fields):
            pixels = tissue(1000 + 100 * patient + field)
            if patient % 2 and field == patient % 3:
                pixels = (pixels * (0.3, 0.1, 0.5)).astype(np.uint8)
            name = f"P{patient:03}/{field}.png"
            save(Path(folder, name), pixels)
            lines.append(f"{name},{('normal', 'cancer')[patient % 2]},P{patient:03}")
    Path(folder, "labels.csv").write_text("\n".join(lines) + "\n")
    return Path(folder)


def read_rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def small(second="D", third="M", *, epochs=2, rate=3e-3, unfreeze=0, **fields):
    def stage(block, dense_layers):
        if block == "D":
            return Stage(block="D", depth=dense_layers)
        return Stage(block=block, width=32, depth=1)

    phases = [Phase(epochs=epochs, learning_rate=rate)]
    phases += [Phase(epochs=1, learning_rate=1e-4, unfreeze=unfreeze)] * bool(unfreeze)
    return Candidate(
        network=Hybrid(stage2=stage(second, 12), stage3=stage(third, 2), dropout=0.1),
        preprocessing=Preprocessing(size=SIZE),
        training=Recipe(phases=phases, batch_size=8),
    ).changed(**fields)


def fair(hybrid, *, crop=1.0):
    """With the start that searched hybrids get."""
    return hybrid.changed(
        network=hybrid.network.changed(ridge=RidgeSolver()),
        training=hybrid.training.changed(crop=crop),
    )


def first_fold(extractor, candidate, cohort):
    from pcsearch.training.crossval import score_folds

    return next(score_folds(extractor, candidate, cohort.samples, cohort.splits))[0]


def with_other_scored_fold(cohort):
    """Its samples, with other images and labels wherever the first fold scores."""
    scored = cohort.folds == 0
    bags = [
        (ImageArray(tissue(900 + row)),) if scored[row] else bag
        for row, bag in enumerate(cohort.samples.bags)
    ]
    labels = np.where(scored, 1 - cohort.labels, cohort.labels)
    return replace(cohort.samples, bags=bags, labels=labels)


def brief(candidate, *, epochs=1):
    """A baseline at the tests' image size, with every phase cut short."""
    candidate = candidate.changed(preprocessing=candidate.preprocessing.changed(size=SIZE))
    if candidate.training is None:
        return candidate
    phases = [phase.changed(epochs=epochs) for phase in candidate.training.phases]
    return candidate.changed(training=candidate.training.changed(phases=phases))


def on_backbone(folder, *, tiles=1, **parts):
    """With a logistic head, unless it is given a `training` recipe."""
    from pcsearch.models.backbone.catalogue import describe

    model, preprocessing = describe(folder, {}, None)
    own = {key: parts.pop(key) for key in list(parts) if key in Backbone.model_fields}
    network = Backbone(model=model, logistic_c=None if "training" in parts else 1.0, **own)
    return Candidate(
        network=network,
        preprocessing=preprocessing.changed(tiles=tiles),
        **{"training": None} | parts,
    )
