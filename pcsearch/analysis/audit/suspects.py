"""The labels that the out-of-fold predictions contradict."""

from dataclasses import dataclass

import numpy as np

from pcsearch.data.cohort import Cohort
from pcsearch.evaluation.calibration import calibrated, fit_temperature
from pcsearch.study.recommending import Blend


@dataclass(frozen=True)
class Suspect:
    """`probability` is the model's for all other classes. With --unit, `image` is that unit."""

    image: str
    patient: str | None
    label: str
    prediction: str
    probability: float


def suspects_of(blend: Blend, cohort: Cohort) -> list[Suspect]:
    """Every sample, the most surely contradicted first."""
    samples, patients = cohort.samples, cohort.of_samples(cohort.id_column)
    temperature = fit_temperature(samples.labels, blend.probabilities).temperature
    probabilities = calibrated(blend.probabilities, temperature)
    # The label's own probability keeps its digits near zero, where the other's would round to one.
    of_label = probabilities[np.arange(len(probabilities)), samples.labels]
    return [
        Suspect(
            image=samples.names[row],
            patient=patients[row] if patients else None,
            label=samples.classes[samples.labels[row]],
            prediction=samples.classes[probabilities[row].argmax()],
            probability=float(1 - of_label[row]),
        )
        for row in np.argsort(of_label, kind="stable").tolist()
    ]
