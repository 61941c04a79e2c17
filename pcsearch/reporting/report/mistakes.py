"""The images that the search most often got wrong, with the winner's Grad-CAM on each."""

import base64
import io
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from pcsearch.data.reading.pixels import decode
from pcsearch.data.splits import fold_splits
from pcsearch.errors import count_of
from pcsearch.inference.heat import heat_map, overlay
from pcsearch.reporting.estimate import predictions_of
from pcsearch.study.datasets import study_dataset
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, leaders_of
from pcsearch.training.engine import Engine, Prefix
from pcsearch.training.loop import Trainer

SHOWN = 8
_SIDE = 320
logger = logging.getLogger("pcsearch")


@dataclass(frozen=True)
class Mistake:
    """`picture` and `heat` are JPEGs in base 64."""

    name: str
    label: str
    wrong_in: str
    fold: int
    answer: str
    probability: float
    picture: str
    heat: str


def mistakes(
    study: Study, trials: Sequence[Trial], device: str, weights: str | Path | None
) -> list[Mistake]:
    """Fold models are not kept, so each one that is needed is trained again from its seed."""
    settings, leaders = study.settings, leaders_of(trials)
    if not leaders:
        return []
    wrong = (predictions_of(study, leaders).argmax(-1) != study.images.labels).sum(0)
    worst = [row for row in np.argsort(-wrong, kind="stable")[:SHOWN] if wrong[row]]
    dataset = study_dataset(study)
    folds, candidate = study.images.folds, leaders[0].candidate
    needed = sorted(set(folds[worst].tolist()))
    logger.info(
        f"Training {count_of(len(needed), 'fold')} of the winner again, for Grad-CAM. "
        "--no-images skips this."
    )
    engine = Engine.start(device, weights or settings.weights)
    shown = {}
    for fold in needed:
        trainer = Trainer(engine, candidate, dataset, fold_splits(folds)[fold][0], fold=fold).fit()
        rows = np.array([row for row in worst if folds[row] == fold])
        for row, probabilities in zip(rows, trainer.probabilities(rows), strict=True):
            answer, image = int(probabilities.argmax()), dataset.images[row]
            heat = heat_map(trainer.network, Prefix(engine, candidate, [])([image]), answer)
            pixels = decode(image.path, at_least=_SIDE)[0]
            shown[row] = Mistake(
                name=dataset.names[row],
                label=settings.classes[dataset.labels[row]],
                wrong_in=f"{wrong[row]} of {len(leaders)}",
                fold=fold,
                answer=settings.classes[answer],
                probability=float(probabilities[answer]),
                picture=_encoded(pixels),
                heat=_encoded(overlay(pixels, heat)),
            )
    return [shown[row] for row in worst]


def _encoded(pixels: np.ndarray) -> str:
    image, stream = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((_SIDE, _SIDE))
    image.save(stream, "JPEG", quality=88)
    return base64.b64encode(stream.getvalue()).decode()
