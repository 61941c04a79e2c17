"""A model's answers for labelled images that it has not seen, and their scores."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from pcsearch.config.candidate import Decision
from pcsearch.config.documents import Value
from pcsearch.data.cohort import Cohort
from pcsearch.data.splitting.splits import numbered
from pcsearch.data.text import folded
from pcsearch.evaluation.intervals import intervals, kappa_with_interval
from pcsearch.evaluation.metrics import by_class, metric_name, no_skill_f1, overall, score
from pcsearch.evaluation.patients import Patients
from pcsearch.evaluation.resampling import Resampler


class HeldOut(Value):
    """A study stores this for its test set, so that it can be read for either disease class.

    `left_out` names the images that the model had seen. `patient_ids` says whether patients were
    known on both sides, and so could be kept apart. Each answer is for an image, or else for a
    value of the column `unit`. `owners` numbers the values of `group_column`, and `groups` what is
    resampled together. `glass` lists the images that show no tissue.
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
    owners: list[int] | None = None
    glass: Sequence[int] = ()
    decision: Decision | None = None

    @classmethod
    def of(
        cls, cohort: Cohort, classes: list[str], probabilities: np.ndarray, answers: np.ndarray
    ) -> Self:
        """The arrays have a row for each sample, and `classes` are the model's."""
        number = {folded(name): index for index, name in enumerate(classes)}
        ids = cohort.of_samples(cohort.id_column)
        return cls(
            classes=classes,
            labels=[number[folded(name)] for name in cohort.of_samples(cohort.label_column)],
            groups=cohort.samples.groups.tolist(),
            probabilities=probabilities.tolist(),
            answers=answers.tolist(),
            left_out=[],
            patient_ids=all(cohort.cells("patient")),
            synthetic=cohort.synthetic,
            unit=cohort.unit,
            group_column=cohort.id_column,
            owners=numbered([name or row for row, name in enumerate(ids)]).tolist() or None,
            glass=cohort.glass_samples,
        )

    def scores(self, positive: str | None) -> dict[str, Any]:
        return self.own_scores(positive) | {
            "by_patient": self._by_patient(positive),
            "rule": self.decision and self.decision.rule(),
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
            "threshold": self.decision and self.decision.threshold,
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
        chosen = {name: [getattr(self, name)[row] for row in rows] for name in each}
        return self.changed(**chosen, owners=None)

    def _resampler(self, positive: int | None) -> Resampler:
        return Resampler(np.array(self.labels), np.array(self.groups), len(self.classes), positive)

    def _confusion(self) -> np.ndarray:
        """True classes × answers."""
        counts = np.zeros((len(self.classes),) * 2, int)
        np.add.at(counts, (self.labels, self.answers), 1)
        return counts

    def _by_patient(self, positive: str | None) -> dict[str, Any] | None:
        if self.group_column in (None, self.unit):
            return None
        labels, groups = np.array(self.labels), np.array(self.groups)
        index = None if positive is None else self.classes.index(positive)
        patients = Patients.of(np.array(self.owners or groups), labels, groups, index)
        counts = {"column": self.group_column, **patients.counts(labels == self.answers)}
        if not len(patients.labels):
            return counts
        means = patients.probabilities(np.array(self.probabilities), self.glass)
        as_cases = self.changed(
            labels=patients.labels.tolist(),
            groups=patients.groups.tolist(),
            probabilities=means.tolist(),
            answers=means.argmax(1).tolist(),
            decision=None,  # its threshold was set on images
            unit=self.group_column,
        )
        return as_cases.own_scores(positive) | counts
