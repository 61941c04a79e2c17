"""`evaluate`: a saved model's scores on labelled images that it has not seen."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from pcsearch.data.checks import check
from pcsearch.data.cohort import Cohort
from pcsearch.data.diseases import disease_class
from pcsearch.data.headings import cell_key
from pcsearch.data.problems import with_names
from pcsearch.data.source import DataLike, as_data
from pcsearch.data.text import commonest_spellings, folded, without_missing
from pcsearch.data.training_record import TrainingRecord
from pcsearch.errors import InputError, choices_hint, count_of, listing
from pcsearch.evaluation.held_out import HeldOut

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
    data, positive = as_data(data), model.card.positive
    if data.positive:
        positive = disease_class(model.classes, data.positive)
    order = _order(model.classes, ordinal)
    cohort = check(data, purpose="evaluate", task=model.card.task()).require_usable()
    names = [by] if isinstance(by, str) else by
    return replace(
        on_unseen(model, cohort, data.same_as_trained, names), positive=positive, order=order
    )


def on_unseen(
    model: "Model", cohort: Cohort, same_patients: str | None, by: Sequence[str] = ()
) -> Evaluation:
    """The model's answers for those of the cohort's patients that it was not trained on."""
    known = set(map(folded, model.classes))
    if unknown := [name for name in cohort.classes if folded(name) not in known]:
        raise InputError(
            f"The model knows the classes {listing(model.classes)}, and not {listing(unknown)}. "
            "Rename them with --merge, or check --label."
        )
    training = TrainingRecord.load(model.folder)
    seen = training.rows_in(cohort, same_patients)
    if seen.all():
        raise InputError("The model was trained on all of these images or patients. Use new ones.")
    if left_out := list(compress(cohort.names, seen)):
        images = count_of(len(left_out), "image")
        message = f"Left out {images} that the model saw in training, as a copy or a patient:"
        logger.warning(with_names(message, left_out))
    cohort = cohort.subset(~seen)
    subgroups = dict(_subgroups(cohort, name) for name in by)
    predicted = model.answer(cohort)[1]
    held_out = HeldOut.of(cohort, model.classes, predicted.probabilities, predicted.answers)
    held_out = held_out.changed(
        left_out=left_out,
        patient_ids=held_out.patient_ids and training.roster.has_patients,
        synthetic=cohort.synthetic or model.card.synthetic,
        decision=predicted.decision,
        glass=np.flatnonzero(predicted.glass).tolist(),  # as the model judges it
    )
    return Evaluation(held_out, model.card.positive, predicted.flag_counts(), subgroups)


def numbered_order(classes: Sequence[str]) -> list[str] | None:
    """The classes from the lowest, if they differ only in a number, as 'G1' and 'G2' do."""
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


def _subgroups(cohort: Cohort, name: str) -> tuple[str, Subgroups]:
    column = cohort.column_for(name, option="--by")
    cells = commonest_spellings(without_missing(cohort.columns[column]), partial(cell_key, column))
    values_of_sample = defaultdict(set)
    for sample, cell in zip(cohort.sample_of_image.tolist(), cells, strict=True):
        values_of_sample[sample].add(cell or "not given")
    parts = defaultdict(list)
    for sample, values in values_of_sample.items():
        parts[" and ".join(sorted(values))].append(sample)
    if len(parts) > MOST_SUBGROUPS:
        raise InputError(
            f"--by: {column!r} has {len(parts)} values, and the limit is {MOST_SUBGROUPS}. Choose "
            "a column such as the site or the sex."
        )
    return column, dict(sorted(parts.items()))
