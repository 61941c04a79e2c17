"""The images that the search most often got wrong, with the winner's Grad-CAM on each."""

import base64
import io
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image

from pcsearch.data.reading.pixels import decode
from pcsearch.errors import count_of
from pcsearch.features.extractor import Extractor
from pcsearch.inference.heat import heat_of, overlay
from pcsearch.inference.predictor import Predictor
from pcsearch.study.datasets import study_dataset
from pcsearch.study.recommending import predictions_of
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, leaders_of
from pcsearch.training.fitting import fit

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
    extractor = Extractor.start(device, weights or settings.weights)
    shown = {}
    training_rows = {fold: training for fold, (training, _) in enumerate(dataset.splits)}
    stacks = fit(extractor, candidate, dataset.samples, training_rows, only=needed)
    for fitted in chain.from_iterable(stacks):
        fold = fitted.fold
        rows = np.array([row for row in worst if folds[row] == fold])
        predictor = Predictor(candidate, fitted.float32_networks())
        for row, probabilities in zip(rows, fitted.probabilities(rows), strict=True):
            answer, image = int(probabilities.argmax()), dataset.images[row]
            inputs = predictor.batch([predictor.prepare(image.pixels)], extractor.runtime)
            heat = heat_of(predictor, inputs, answer, extractor.runtime)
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
