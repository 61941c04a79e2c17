"""How the score grows with the number of patients that are trained on."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from pcsearch.analysis.audit.refitting import Refitter
from pcsearch.evaluation.resampling import Interval, percentiles
from pcsearch.study.recommending import resampler_of

_SHARES = (0.25, 0.5, 0.75, 1.0)
_REPEATS = 4
_MOST_IMAGES_FOR_REPEATS = 2000


@dataclass(frozen=True)
class Point:
    """`patients` trained each fold, on average."""

    patients: int
    f1: float
    low: float
    high: float


@dataclass(frozen=True)
class LearningCurve:
    """`unit` is what its `patients` are. `gain` bounds the rise in F1 from `half` to `whole`."""

    unit: str
    points: list[Point]
    half: Point
    whole: Point
    gain: Interval


def learning_curve(refitter: Refitter) -> LearningCurve:
    resampler = resampler_of(refitter.study)
    weights = resampler.draw(seed=4)
    is_quick = all(member.is_solved for member in refitter.candidate.members)
    is_quick &= len(refitter.cohort.images) <= _MOST_IMAGES_FOR_REPEATS
    points: dict[float, Point] = {}
    resampled = {}
    for share in _SHARES if is_quick else (0.5, 1.0):
        repeats = _REPEATS if is_quick and share < 1 else 1
        runs = [_answers(refitter, share, seed) for seed in range(repeats)]
        answers = np.stack([answers for answers, _ in runs])  # repeats × samples
        resampled[share] = np.mean([resampler.f1(one, weights) for one in answers], axis=0)
        f1, patients = float(resampler.f1(answers).mean()), round(fmean(n for _, n in runs))
        points[share] = Point(patients, f1, *resampler.interval(f1, resampled[share]))
    noun = refitter.study.settings.census.id_noun
    gain = percentiles(resampled[1.0] - resampled[0.5])
    by_size = {point.patients: point for point in points.values()}
    return LearningCurve(noun, list(by_size.values()), points[0.5], points[1.0], gain)


def _answers(refitter: Refitter, share: float, seed: int) -> tuple[np.ndarray, float]:
    """The out-of-fold answers when each fold trains on a share of its groups, and their count."""
    samples, splits = refitter.cohort.samples, refitter.cohort.splits
    rng = np.random.default_rng(seed)
    training_rows = {
        fold: training[_some_groups(samples.labels[training], samples.groups[training], share, rng)]
        for fold, (training, _) in enumerate(splits)
    }
    answers = np.zeros_like(samples.labels)
    for fitted in refitter.folds if share == 1 else refitter.fit(training_rows):
        scored = splits[fitted.fold][1]
        answers[scored] = fitted.probabilities(scored).argmax(1)
    return answers, fmean(len(set(samples.groups[rows])) for rows in training_rows.values())


def _some_groups(
    labels: np.ndarray, groups: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """A mask of rows. Each class keeps a group, and about its part of the others."""
    shuffled = rng.permutation(np.unique(groups))
    # Each group goes with its rarest class, and takes its turn among that class's groups.
    counts = np.bincount(labels)
    rarest = np.array([min(labels[groups == group], key=counts.__getitem__) for group in shuffled])
    turns = np.zeros(len(shuffled))
    for label in np.unique(rarest):
        turns[rarest == label] = np.linspace(0, 1, (rarest == label).sum(), endpoint=False)
    in_turn = shuffled[np.argsort(turns, kind="stable")]
    count = max(1, round(share * len(shuffled)))
    while len(set(labels[np.isin(groups, in_turn[:count])])) < np.count_nonzero(counts):
        count += 1
    return np.isin(groups, in_turn[:count])
