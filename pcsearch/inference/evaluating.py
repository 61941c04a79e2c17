"""`evaluate`: a saved model's scores on labelled images that it has not seen."""

import logging
from typing import TYPE_CHECKING, Any

import numpy as np

from pcsearch.data.checking import load, positive_class
from pcsearch.data.overlap import Seen
from pcsearch.data.problems import Problems, with_names
from pcsearch.data.source import DataLike, folded
from pcsearch.errors import InputError, count_of, listing
from pcsearch.evaluation.metrics import metric_name, no_skill_f1, score
from pcsearch.evaluation.resampling import Resampler

if TYPE_CHECKING:
    from pcsearch.inference.model import Model

logger = logging.getLogger("pcsearch")


def evaluate(model: "Model", data: DataLike) -> dict[str, Any]:
    dataset = load(data, purpose="evaluate")
    number = {folded(name): index for index, name in enumerate(model.classes)}
    if unknown := [name for name in dataset.classes if folded(name) not in number]:
        raise InputError(
            f"The model knows the classes {listing(model.classes)}, and not {listing(unknown)}. "
            "Rename them, or check --label."
        )
    problems = Problems()
    positive = model.card.positive
    if dataset.source.positive:
        positive = positive_class(model.classes, dataset.source, problems)
    problems.report()
    seen = Seen.load(model.folder).rows_in(dataset)
    if seen.all():
        raise InputError("The model was trained on all of these images or patients. Use new ones.")
    left_out = [dataset.names[row] for row in np.flatnonzero(seen)]
    if left_out:
        images = count_of(len(left_out), "image")
        message = f"Left out {images} that the model saw in training, as a copy or a patient:"
        logger.warning(with_names(message, left_out))
    rows = np.flatnonzero(~seen)
    labels = np.array([number[folded(name)] for name in dataset.classes])[dataset.labels[rows]]
    paths = [dataset.images[row].path for row in rows]
    predicted = model.predict(paths)
    index = None if positive is None else model.classes.index(positive)
    # A score of the disease class says nothing where no image has it.
    positive = positive if index in labels.tolist() else None
    scores = score(labels, predicted.probabilities, positive=index, answers=predicted.answers)
    resampler = Resampler(labels, dataset.groups[rows], len(model.classes), index)
    resampled = resampler.f1(predicted.answers, resampler.draw(seed=0))
    low, high = resampler.interval(scores["f1"] or 0.0, resampled)
    return {
        **scores,
        "low": low,
        "high": high,
        "reliable": resampler.reliable,
        "metric": metric_name(positive),
        "no_skill_f1": no_skill_f1([labels], positive=index),
        "images": len(rows),
        "left_out": left_out,
        "synthetic": dataset.synthetic or model.card.synthetic,
    }
