"""The images whose labels the model contradicts most surely, with its evidence on each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from pcsearch.analysis.audit.refitting import Refitter
from pcsearch.analysis.audit.suspects import Suspect
from pcsearch.data.pixels import decode
from pcsearch.inference.heat import heat_of, overlay
from pcsearch.inference.predictor import Predictor
from pcsearch.pictures import jpeg_in_base_64
from pcsearch.reporting.wording.audit import SUSPECTS_SHOWN
from pcsearch.training.fitting import Fitted

_SIDE = 320


@dataclass(frozen=True)
class Mistake:
    """`picture` and `heat` are JPEGs in base 64. Trees and neighbours give no heat."""

    name: str
    suspect: Suspect
    picture: str
    heat: str | None


def mistakes(refitter: Refitter, suspects: Sequence[Suspect]) -> list[Mistake]:
    """The heat is from the fold's model that never saw the image."""
    cohort, runtime = refitter.cohort, refitter.extractor.runtime
    worst = [one for one in suspects if one.prediction != one.label][:SUSPECTS_SHOWN]
    by_fold = defaultdict(list)
    for suspect in worst:
        sample = list(cohort.samples.names).index(suspect.image)
        by_fold[refitter.study.samples.folds[sample]].append((suspect, sample))
    shown = {}
    for fitted in refitter.folds:
        if fitted.fold not in by_fold:
            continue
        predictor = Predictor(fitted.candidate, fitted.float32_networks())
        for suspect, sample in by_fold[fitted.fold]:
            answer = cohort.classes.index(suspect.prediction)
            row = _most_telling(refitter, fitted, sample, answer)
            image = cohort.images[row]
            picture = Image.fromarray(decode(image.path, at_least=_SIDE)[0])
            picture.thumbnail((_SIDE, _SIDE))
            pixels, heat = np.asarray(picture), None
            if fitted.candidate.network.has_gradients:
                inputs = predictor.batch([predictor.prepare(image.pixels)], runtime)
                heat = jpeg_in_base_64(overlay(pixels, heat_of(predictor, inputs, answer, runtime)))
            shown[suspect] = Mistake(cohort.names[row], suspect, jpeg_in_base_64(pixels), heat)
    return [shown[suspect] for suspect in worst]


def _most_telling(refitter: Refitter, fitted: Fitted, sample: int, answer: int) -> int:
    """Of a patient's images, the one that speaks most for the answer."""
    cohort = refitter.cohort
    rows = np.flatnonzero(cohort.sample_of_image == sample)
    probabilities = fitted.probabilities_of([(cohort.images[row],) for row in rows.tolist()])
    return int(rows[probabilities[:, answer].argmax()])
