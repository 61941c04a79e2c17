"""A model's answers for labelled images that it has not seen, and their scores."""

from typing import Any

import numpy as np

from pcsearch.config.documents import Value
from pcsearch.evaluation.metrics import by_class, metric_name, no_skill_f1, overall, score
from pcsearch.evaluation.resampling import Resampler


class HeldOut(Value):
    """A study stores this for its test set, so that it can be read for either disease class.

    `left_out` names the images that the model had seen. `patient_ids` says whether patients were
    known on both sides, and so could be kept apart.
    """

    classes: list[str]
    labels: list[int]
    groups: list[int]
    probabilities: list[list[float]]
    answers: list[int]
    left_out: list[str]
    patient_ids: bool
    synthetic: bool

    def scores(self, positive: str | None) -> dict[str, Any]:
        labels = np.array(self.labels)
        answers = np.array(self.answers)
        index = None if positive is None else self.classes.index(positive)
        metrics = score(labels, np.array(self.probabilities), positive=index, answers=answers)
        resampler = Resampler(labels, np.array(self.groups), len(self.classes), index)
        resampled = resampler.f1(answers, resampler.draw(seed=0))
        low, high = resampler.interval(metrics["f1"] or 0.0, resampled)
        return {
            **overall(metrics),
            "by_class": by_class(metrics, self.classes),
            "class_means": positive is None,
            "low": low,
            "high": high,
            "reliable": resampler.reliable,
            # A score of the disease class says nothing where no image has it.
            "metric": metric_name(positive if index in self.labels else None),
            "no_skill_f1": no_skill_f1([labels], positive=index),
            "images": len(labels),
            "left_out": self.left_out,
            "patient_ids": self.patient_ids,
            "synthetic": self.synthetic,
        }
