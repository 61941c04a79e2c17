"""`evaluate`: a saved model's scores on labelled images that it has not seen."""

import logging
from typing import TYPE_CHECKING, Any

import numpy as np

from pcsearch.data.checking import positive_class
from pcsearch.data.overlap import Seen
from pcsearch.data.problems import Problems, with_names
from pcsearch.data.source import DataLike, as_data, folded
from pcsearch.data.tasks import load_for_task
from pcsearch.errors import InputError, count_of, listing
from pcsearch.evaluation.held_out import HeldOut

if TYPE_CHECKING:
    from pcsearch.inference.model import Model

logger = logging.getLogger("pcsearch")


def evaluate(model: "Model", data: DataLike) -> dict[str, Any]:
    source = as_data(data)
    positive = model.card.positive
    if source.positive:
        problems = Problems()
        positive = positive_class(model.classes, source, problems)
        problems.report()
    return answer_unseen(model, source).scores(positive)


def answer_unseen(model: "Model", data: DataLike) -> HeldOut:
    dataset = load_for_task(data, model.card.task(), purpose="evaluate")
    number = {folded(name): index for index, name in enumerate(model.classes)}
    if unknown := [name for name in dataset.classes if folded(name) not in number]:
        raise InputError(
            f"The model knows the classes {listing(model.classes)}, and not {listing(unknown)}. "
            "Rename them, or check --label."
        )
    training = Seen.load(model.folder)
    seen = training.rows_in(dataset)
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
    return HeldOut(
        classes=model.classes,
        labels=labels.tolist(),
        groups=dataset.groups[rows].tolist(),
        probabilities=predicted.probabilities.tolist(),
        answers=predicted.answers.tolist(),
        left_out=left_out,
        patient_ids=dataset.group_column is not None and bool(training.groups.any()),
        synthetic=dataset.synthetic or model.card.synthetic,
    )
