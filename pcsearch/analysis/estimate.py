"""What a study's recommended model can be expected to score, and how it compares."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from pcsearch.data.splitting.splits import numbered
from pcsearch.errors import InputError
from pcsearch.evaluation.correction import Corrected
from pcsearch.evaluation.metrics import ByClass, auc, mean, no_skill_f1
from pcsearch.evaluation.patients import Patients
from pcsearch.evaluation.resampling import Resampler, percentiles
from pcsearch.study.recommending import Blend, Recommender
from pcsearch.study.rescoring import with_positive
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, leaders_of, ranked

_AUC_REPLICATES = 20
Pooled = dict[str, float]


@dataclass(frozen=True)
class Difference:
    """The recommended model's corrected F1 less a baseline's, on the same resamples."""

    baseline: str
    baseline_f1: float
    difference: float
    low: float
    high: float

    @property
    def outcome(self) -> str:
        if self.high < 0:
            return "baseline better"
        return "ours better" if self.low > 0 else "cannot tell"


@dataclass(frozen=True)
class Nested:
    f1: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """All scores pool the folds. `raw` is the `recommended` model's own, and so is optimistic.

    Without `patient_ids`, they are for images that may share a patient with the training images.
    """

    recommended: Blend
    corrected: Pooled
    low: float
    high: float
    mcc_low: float
    by_class: ByClass
    patient_ids: bool
    raw: Pooled
    no_skill: Pooled
    groups: int
    reliable: bool
    complete: int
    indistinguishable: int
    differences: list[Difference]
    by_patient: dict[str, Pooled] | None
    nested: Nested | None

    @property
    def with_interval(self) -> tuple[float, float, float]:
        return self.corrected["f1"], self.low, self.high

    def summary(self) -> dict[str, Any]:
        summary = {field.name: getattr(self, field.name) for field in fields(self)}
        del summary["recommended"], summary["corrected"]
        summary["differences"] = [asdict(difference) for difference in self.differences]
        summary["nested"] = asdict(self.nested) if self.nested else None
        return self.corrected | summary

    def recommended_summary(self) -> dict[str, Any]:
        blend = self.recommended
        members = [
            {"trial": trial.number, "network": str(trial.candidate.network), "share": share}
            for trial, share in zip(blend.trials, blend.shares, strict=True)
        ]
        return {"members": members, **self.corrected, "low": self.low, "high": self.high}


def estimate(
    study: Study, trials: Sequence[Trial] | None = None, *, positive: str | None = None
) -> Estimate | None:
    """The estimate, once a searched trial has finished. `positive` names another disease class."""
    if trials is not None and positive is not None:
        raise InputError("Give `positive` to open_study, and take the trials from that study.")
    study = with_positive(study, positive)
    if trials is None:
        trials = study.trials()
    leaders = leaders_of(trials)
    if not leaders:
        return None
    recommender = Recommender(study, trials)
    resampler, systems = recommender.resampler, recommender.systems
    blend, corrected = recommender.blend(), recommender.corrected()
    raw = blend.probabilities[None]
    low, high = corrected.interval()
    weights = resampler.draw(seed=2)
    return Estimate(
        recommended=blend,
        corrected=pooled(resampler, corrected.probabilities),
        low=low,
        high=high,
        mcc_low=corrected.mcc_interval()[0],
        by_class=_by_class(corrected, study.settings.classes),
        patient_ids=study.settings.census.has_patients,
        raw=pooled(resampler, raw),
        no_skill=_no_skill(resampler),
        groups=resampler.group_count,
        reliable=resampler.reliable,
        complete=len(leaders),
        indistinguishable=_indistinguishable(resampler, weights, systems),
        differences=differences(study, trials, corrected),
        by_patient=_by_patient(study, resampler, corrected.probabilities, raw),
        nested=_nested(study, sum(trial.counted for trial in trials), resampler, weights),
    )


def pooled(resampler: Resampler, replicates: np.ndarray) -> Pooled:
    """Mean scores of replicates × images × classes."""
    tally = resampler.tally_each(replicates.argmax(-1))
    step = max(1, len(replicates) // _AUC_REPLICATES)
    areas = (auc(resampler.labels, one, positive=resampler.positive) for one in replicates[::step])
    return {
        "f1": float(tally.f1(resampler.positive).mean()),
        "macro_f1": float(tally.f1(None).mean()),
        "balanced_accuracy": float(tally.balanced_accuracy().mean()),
        "mcc": float(tally.mcc().mean()),
        "auc": mean(areas) or 0.0,
    }


def _by_class(corrected: Corrected, classes: list[str]) -> ByClass:
    tally = corrected.resampler.tally_each(corrected.answers)
    means = {metric: values.mean(axis=0) for metric, values in tally.of_each_class().items()}
    return {
        name: {metric: float(values[index]) for metric, values in means.items()}
        for index, name in enumerate(classes)
    }


def _indistinguishable(resampler: Resampler, weights: np.ndarray, systems: np.ndarray) -> int:
    """How many of the other systems the first one does not clearly lead."""
    f1 = resampler.tally_all(weights, systems.argmax(-1)).f1(resampler.positive)
    leads = f1[:, :1] - f1[:, 1:]  # resamples × other systems
    clearly_behind = np.quantile(leads, 0.025, axis=0) > 0
    return int((~clearly_behind).sum())


def differences(study: Study, trials: Sequence[Trial], corrected: Corrected) -> list[Difference]:
    """From each baseline, the best first."""
    resampler = corrected.resampler
    weights = resampler.draw(seed=2)
    model_f1 = corrected.f1()
    model_resampled = corrected.resampled_f1(weights)
    found = []
    for rival in ranked(trial for trial in trials if trial.baseline):
        answers = study.out_of_fold(rival.scores).argmax(-1)
        rival_f1 = float(resampler.f1(answers))
        low, high = percentiles(model_resampled - resampler.f1(answers, weights))
        found.append(Difference(str(rival.baseline), rival_f1, model_f1 - rival_f1, low, high))
    return sorted(found, key=lambda one: -one.baseline_f1)


def _no_skill(resampler: Resampler) -> Pooled:
    labels = resampler.labels
    return {
        "f1": no_skill_f1([labels], positive=resampler.positive),
        "macro_f1": no_skill_f1([labels], positive=None),
        "balanced_accuracy": 1 / len(np.unique(labels)),
        "mcc": 0.0,
        "auc": 0.5,
    }


def _by_patient(
    study: Study, resampler: Resampler, corrected: np.ndarray, raw: np.ndarray
) -> dict[str, Pooled] | None:
    """The scores with each patient, or else each slide, as one case, and the floor of those."""
    census, labels, groups = study.settings.census, resampler.labels, resampler.groups
    if census.id_column is None:
        return None
    owners = numbered(census.sample_ids) if census.sample_ids else groups
    patients = Patients.of(owners, labels, groups, resampler.positive)
    replicates = {"corrected": corrected, "raw": raw}
    scores = {
        name: patients.counts((own.argmax(-1) == labels).mean(0))
        for name, own in replicates.items()
    }
    if len(set(patients.labels.tolist())) < 2:
        return scores
    cases = Resampler(patients.labels, patients.groups, resampler.classes, resampler.positive)
    for name, own in replicates.items():
        scores[name] |= pooled(cases, patients.probabilities(own, census.glass))
    return scores | {"no_skill": _no_skill(cases)}


def _nested(study: Study, trials: int, resampler: Resampler, weights: np.ndarray) -> Nested | None:
    outcomes = study.outcomes()
    answers = np.zeros_like(resampler.labels)
    for fold in range(study.settings.folds):
        outcome = outcomes.get(f"nested {fold}", {})
        if outcome.get("trials") != trials:
            return None
        answers[study.samples.folds == fold] = np.argmax(outcome["probabilities"], -1)
    f1 = float(resampler.f1(answers))
    return Nested(f1, *resampler.out_of_fold_interval(f1, resampler.f1(answers, weights)))
