"""A model's answers for labelled images that it has not seen, and their scores."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from pcsearch.config.candidate import Decision
from pcsearch.config.documents import Value
from pcsearch.evaluation.calibration import decide
from pcsearch.evaluation.intervals import intervals, kappa_with_interval
from pcsearch.evaluation.metrics import by_class, metric_name, no_skill_f1, overall, score
from pcsearch.evaluation.resampling import Resampler


class HeldOut(Value):
    """A study stores this for its test set, so that it can be read for either disease class.

    `left_out` names the images that the model had seen. `patient_ids` says whether patients were
    known on both sides, and so could be kept apart. Each answer is for an image, or else for a
    value of the column `unit`.
    """

    classes: list[str]
    labels: list[int]
    groups: list[int]
    probabilities: list[list[float]]
    answers: list[int]
    left_out: list[str]
    patient_ids: bool
    synthetic: bool
    unit: str | None = None
    group_column: str | None = None
    decision: Decision | None = None

    def scores(self, positive: str | None) -> dict[str, Any]:
        return self.own_scores(positive) | {
            "by_patient": self._by_patient(positive),
            "left_out": self.left_out,
            "patient_ids": self.patient_ids,
            "synthetic": self.synthetic,
        }

    def own_scores(self, positive: str | None) -> dict[str, Any]:
        labels, answers = np.array(self.labels), np.array(self.answers)
        probabilities = np.array(self.probabilities)
        index = None if positive is None else self.classes.index(positive)
        metrics = score(labels, probabilities, positive=index, answers=answers)
        resampler = self._resampler(index)
        bounds: dict[str, Any] = intervals(resampler, metrics, answers, probabilities)
        floor = no_skill_f1([labels], positive=index)
        return {
            **overall(metrics),
            "by_class": by_class(metrics, self.classes),
            "class_means": positive is None,
            "low": bounds["f1"][0],
            "high": bounds["f1"][1],
            "intervals": {**overall(bounds), "by_class": by_class(bounds, self.classes)},
            "reliable": resampler.reliable,
            # A score of the disease class says nothing where no image has it.
            "metric": metric_name(positive if index in self.labels else None),
            "no_skill_f1": floor,
            "above_floor": (metrics["f1"] or 0.0) > floor + 1e-9,
            "images": len(labels),
            "unit": self.unit,
            "groups": resampler.group_count,
            "confusion": self._confusion().tolist(),
        }

    def ordinal_scores(self, order: Sequence[str]) -> dict[str, Any]:
        """`order` holds the classes from the lowest grade to the highest."""
        grade = np.array([order.index(name) for name in self.classes])
        true, given = grade[self.labels], grade[self.answers]
        kappa, low, high = kappa_with_interval(self._resampler(None), true, given)
        return {
            "order": list(order),
            "quadratic_kappa": kappa,
            "low": low,
            "high": high,
            "off_by_two_or_more": int((np.abs(true - given) >= 2).sum()),
        }

    def only(self, rows: Sequence[int]) -> Self:
        each = ("labels", "groups", "probabilities", "answers")
        return self.changed(**{name: [getattr(self, name)[row] for row in rows] for name in each})

    def _resampler(self, positive: int | None) -> Resampler:
        return Resampler(np.array(self.labels), np.array(self.groups), len(self.classes), positive)

    def _confusion(self) -> np.ndarray:
        """True classes × answers."""
        counts = np.zeros((len(self.classes),) * 2, int)
        np.add.at(counts, (self.labels, self.answers), 1)
        return counts

    def _by_patient(self, positive: str | None) -> dict[str, Any] | None:
        """By each one's mean probabilities. A patient with several labels has no right answer."""
        if self.group_column in (None, self.unit):
            return None
        labels = np.array(self.labels)
        _, first, groups = np.unique(self.groups, return_index=True, return_inverse=True)
        sizes = np.bincount(groups)
        is_mixed = np.bincount(groups, labels != labels[first][groups]) > 0
        sums = np.zeros((len(sizes), len(self.classes)))
        np.add.at(sums, groups, self.probabilities)
        means = (sums / sizes[:, None])[~is_mixed]
        result = {
            "column": self.group_column,
            "patients": len(means),
            "mixed": int(is_mixed.sum()),
            "image_accuracy": float((np.bincount(groups, labels == self.answers) / sizes).mean()),
        }
        if not len(means):
            return result
        patients = self.changed(
            labels=labels[first][~is_mixed].tolist(),
            groups=list(range(len(means))),
            probabilities=means.tolist(),
            answers=decide(means, self.classes, self.decision).tolist(),
            unit=self.group_column,
        )
        return patients.own_scores(positive) | result
