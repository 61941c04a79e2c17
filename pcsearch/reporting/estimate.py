"""What a study's winner can be expected to score on new patients, and how it compares."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pcsearch.evaluation.correction import Choice, Corrected, correct
from pcsearch.evaluation.metrics import auc, mean, no_skill_f1
from pcsearch.evaluation.resampling import Resampler, percentiles
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, leaders_of, ranked

_AUC_REPLICATES = 20
Pooled = dict[str, float]


@dataclass(frozen=True)
class Difference:
    """The corrected winner's F1 less a baseline's, on the same resamples."""

    baseline: str
    baseline_f1: float
    difference: float
    low: float
    high: float

    @property
    def clear(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class Nested:
    f1: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """All scores pool the folds. `raw` is the winner's own, and so is optimistic."""

    corrected: Pooled
    low: float
    high: float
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
        own = asdict(self)
        return {**own.pop("corrected"), **own}


def estimate(study: Study, trials: Sequence[Trial] | None = None) -> Estimate | None:
    """None until a searched trial has finished."""
    trials = study.trials() if trials is None else trials
    leaders = leaders_of(trials)
    if not leaders:
        return None
    resampler, systems = resampler_of(study), predictions_of(study, leaders)
    corrected = corrected_choice(study, leaders)
    weights = resampler.draw(seed=2)
    resampled, f1 = corrected.resampled_f1(weights), corrected.f1()
    each = resampler.tally_all(weights, systems.argmax(-1)).f1(resampler.positive)
    behind = np.quantile(each[:, :1] - each[:, 1:], 0.025, axis=0) > 0
    differences = []
    for rival in ranked(trial for trial in trials if trial.baseline):
        answers = study.images.out_of_fold(rival.scores).argmax(-1)
        own, paired = float(resampler.f1(answers)), resampled - resampler.f1(answers, weights)
        differences.append(Difference(str(rival.baseline), own, f1 - own, *percentiles(paired)))
    by_patient = None
    if study.settings.check["group_column"]:
        both = {"corrected": corrected.probabilities, "raw": systems[:1]}
        by_patient = {name: _by_patient(resampler, found) for name, found in both.items()}
    low, high = corrected.interval()
    return Estimate(
        corrected=pooled(resampler, corrected.probabilities),
        low=low,
        high=high,
        raw=pooled(resampler, systems[:1]),
        no_skill=_no_skill(resampler),
        groups=resampler.group_count,
        reliable=resampler.reliable,
        complete=len(leaders),
        indistinguishable=int((~behind).sum()),
        differences=differences,
        by_patient=by_patient,
        nested=_nested(study, sum(trial.counted for trial in trials), resampler, weights),
    )


def resampler_of(study: Study) -> Resampler:
    images, settings = study.images, study.settings
    return Resampler(images.labels, images.groups, len(settings.classes), settings.positive_index)


def predictions_of(study: Study, trials: Sequence[Trial]) -> np.ndarray:
    return np.stack([study.images.out_of_fold(trial.scores) for trial in trials], dtype=np.float32)


def corrected_choice(
    study: Study, trials: Sequence[Trial], choose: Choice | None = None
) -> Corrected:
    blind = np.array([trial.blind for trial in trials])
    return correct(resampler_of(study), predictions_of(study, trials), blind, choose)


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


def _no_skill(resampler: Resampler) -> Pooled:
    labels = resampler.labels
    return {
        "f1": no_skill_f1([labels], positive=resampler.positive),
        "macro_f1": no_skill_f1([labels], positive=None),
        "balanced_accuracy": 1 / len(np.unique(labels)),
        "mcc": 0.0,
        "auc": 0.5,
    }


def _by_patient(resampler: Resampler, replicates: np.ndarray) -> Pooled:
    """The mean of the patients' own accuracies; and, where each has one label, their diagnoses."""
    groups, labels = resampler.groups, resampler.labels
    sizes = np.bincount(groups)
    right = (replicates.argmax(-1) == labels).mean(0)
    scores = {"image_accuracy": float((np.bincount(groups, right) / sizes).mean())}
    order, starts = np.argsort(groups, kind="stable"), np.cumsum(sizes) - sizes
    diagnoses = labels[order[starts]]
    if (diagnoses[groups] == labels).all():
        patients = Resampler(
            diagnoses, np.arange(len(sizes)), resampler.classes, resampler.positive
        )
        scores |= pooled(
            patients, np.add.reduceat(replicates[:, order], starts, 1) / sizes[:, None]
        )
    return scores


def _nested(study: Study, trials: int, resampler: Resampler, weights: np.ndarray) -> Nested | None:
    outcomes, answers = study.outcomes(), np.zeros_like(resampler.labels)
    for fold in range(study.settings.folds):
        outcome = outcomes.get(f"nested {fold}", {})
        if outcome.get("trials") != trials:
            return None
        answers[study.images.folds == fold] = np.argmax(outcome["probabilities"], -1)
    f1 = float(resampler.f1(answers))
    return Nested(f1, *resampler.interval(f1, resampler.f1(answers, weights)))
