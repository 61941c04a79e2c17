"""`evaluate`: a saved model's scores on labelled images that it has not seen."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pcsearch.data.checking import positive_class
from pcsearch.data.dataset import Dataset
from pcsearch.data.overlap import Seen
from pcsearch.data.problems import Problems, with_names
from pcsearch.data.reading import columns
from pcsearch.data.reading.unlabelled import ImageList
from pcsearch.data.source import DataLike, as_data, folded
from pcsearch.data.tasks import load_for_task
from pcsearch.errors import InputError, choices_hint, count_of, listing
from pcsearch.evaluation.held_out import HeldOut
from pcsearch.inference.predictions import Predictions

if TYPE_CHECKING:
    from pcsearch.inference.model import Model

MOST_SUBGROUPS = 200
_ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5}

logger = logging.getLogger("pcsearch")

Subgroups = dict[str, list[int]]  # from each value of a column to its samples


@dataclass(frozen=True)
class Evaluation:
    """`flags` counts the samples with each flag. `order` holds any grades, lowest first."""

    held_out: HeldOut
    positive: str | None
    flags: dict[str, int]
    subgroups: dict[str, Subgroups] = field(default_factory=dict)
    order: list[str] | None = None

    def summary(self) -> dict[str, Any]:
        held_out = self.held_out
        return held_out.scores(self.positive) | {
            "classes": held_out.classes,
            "flags": self.flags,
            "ordinal": held_out.ordinal_scores(self.order) if self.order else None,
            "subgroups": {
                column: {
                    v: held_out.only(rows).own_scores(self.positive) for v, rows in parts.items()
                }
                for column, parts in self.subgroups.items()
            },
        }


def evaluate(
    model: "Model",
    data: DataLike,
    *,
    by: Sequence[str] | str = (),
    ordinal: bool | Sequence[str] = False,
) -> Evaluation:
    """`ordinal` is true for numbered grades, or else lists the classes from the lowest."""
    source = as_data(data)
    positive = model.card.positive
    if source.positive:
        problems = Problems()
        positive = positive_class(model.classes, source, problems)
        problems.report()
    order = _order(model.classes, ordinal)
    dataset, left_out, patient_ids = _unseen(model, source)
    subgroups = dict(_subgroups(dataset, name) for name in ([by] if isinstance(by, str) else by))
    predicted = _predict(model, dataset)
    number = {folded(name): index for index, name in enumerate(model.classes)}
    labels = np.array([number[folded(name)] for name in dataset.classes])[dataset.samples.labels]
    held_out = HeldOut(
        classes=model.classes,
        labels=labels.tolist(),
        groups=dataset.samples.groups.tolist(),
        probabilities=predicted.probabilities.tolist(),
        answers=predicted.answers.tolist(),
        left_out=left_out,
        patient_ids=patient_ids,
        synthetic=dataset.synthetic or model.card.synthetic,
        unit=dataset.unit,
        group_column=dataset.group_column,
        decision=model.decision,
    )
    flags = Counter(flag.partition(" in ")[0] for flag in predicted.flags if flag)
    return Evaluation(held_out, positive, dict(flags), subgroups, order)


def numbered_order(classes: Sequence[str]) -> list[str] | None:
    """From the lowest, if the names differ only in a number, as in 'G1' or 'Grade II'."""
    numbers, stems = {}, set()
    for name in classes:
        match = re.fullmatch(r"(\D*?)(\d+(?:\.\d+)?|\b[iv]+)\+?", folded(name))
        if match is None or (match[2].isalpha() and match[2] not in _ROMAN):
            return None
        stems.add(match[1])
        numbers[name] = _ROMAN.get(match[2]) or float(match[2])
    return sorted(classes, key=numbers.__getitem__) if len(stems) == 1 else None


def _order(classes: list[str], ordinal: bool | Sequence[str]) -> list[str] | None:
    if not ordinal:
        if len(classes) > 2 and numbered_order(classes):
            logger.info("The classes look like grades. --ordinal adds scores that use their order.")
        return None
    if isinstance(ordinal, bool):
        if order := numbered_order(classes):
            return order
        raise InputError(
            f"--ordinal: the names {listing(classes)} do not say their order. List them from the "
            "lowest grade to the highest, with commas, after --order."
        )
    by_spelling = {folded(name): name for name in classes}
    for name in ordinal:
        if folded(name) not in by_spelling:
            raise InputError(
                f"--order: the model has no class {name!r}. {choices_hint(name, classes)}"
            )
    if sorted(map(folded, ordinal)) != sorted(by_spelling):
        raise InputError(f"--order must name each of {listing(classes)} once.")
    return [by_spelling[folded(name)] for name in ordinal]


def _unseen(model: "Model", data: DataLike) -> tuple[Dataset, list[str], bool]:
    """The new images, the names of the others, and whether patients were known on both sides."""
    dataset = load_for_task(data, model.card.task(), purpose="evaluate")
    known = set(map(folded, model.classes))
    if unknown := [name for name in dataset.classes if folded(name) not in known]:
        raise InputError(
            f"The model knows the classes {listing(model.classes)}, and not {listing(unknown)}. "
            "Rename them with --merge, or check --label."
        )
    training = Seen.load(model.folder)
    seen = training.rows_in(dataset)
    # A patient with one image that was trained on is no new patient.
    seen = np.isin(dataset.sample_of_image, dataset.sample_of_image[seen])
    if seen.all():
        raise InputError("The model was trained on all of these images or patients. Use new ones.")
    left_out = [dataset.names[row] for row in np.flatnonzero(seen)]
    if left_out:
        images = count_of(len(left_out), "image")
        message = f"Left out {images} that the model saw in training, as a copy or a patient:"
        logger.warning(with_names(message, left_out))
    patient_ids = dataset.group_column is not None and bool(training.groups.any())
    return dataset.subset(np.flatnonzero(~seen)), left_out, patient_ids


def _predict(model: "Model", dataset: Dataset) -> Predictions:
    pairs = zip(dataset.rows, dataset.images, strict=True)
    rows = [row | {"image": str(image.path)} for row, image in pairs]
    images = ImageList(Path(), rows)
    if dataset.unit is None:
        return model.predict_each(images)[1]
    bags = defaultdict(list)
    for position, name in enumerate(dataset.bag_names or ()):
        bags[name].append(position)
    return model.predict_bags(images, dataset.unit, bags)


def _subgroups(dataset: Dataset, name: str) -> tuple[str, Subgroups]:
    header = dataset.rows[0]
    column = columns.find_meant(header, name) or columns.require_column(header, name, option="--by")
    cells = columns.commonest_spellings(column, [row[column] for row in dataset.rows])
    values_of_sample = defaultdict(set)
    for sample, cell in zip(dataset.sample_of_image.tolist(), cells, strict=True):
        values_of_sample[sample].add("not given" if columns.means_missing(cell) else cell)
    parts = defaultdict(list)
    for sample, values in values_of_sample.items():
        parts[" and ".join(sorted(values))].append(sample)
    if len(parts) > MOST_SUBGROUPS:
        raise InputError(
            f"--by: {column!r} has {len(parts)} values, and the limit is {MOST_SUBGROUPS}. Choose "
            "a column such as the site or the sex."
        )
    return column, dict(sorted(parts.items()))
