"""How the score grows with the number of patients that are trained on."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from pcsearch.evaluation.resampling import percentiles
from pcsearch.reporting.audit.refitting import Refitter
from pcsearch.reporting.tables import percent
from pcsearch.study.recommending import resampler_of

_SHARES = (0.25, 0.5, 0.75, 1.0)
_REPEATS = 4
_MOST_IMAGES_FOR_REPEATS = 2000
_WORTH_HAVING = 0.03


@dataclass(frozen=True)
class Point:
    """`patients` trained each fold, on average."""

    patients: int
    f1: float
    low: float
    high: float


@dataclass(frozen=True)
class LearningCurve:
    """`unit` is what its `patients` are. They are images where no patients are known."""

    unit: str
    points: list[Point]
    sentence: str


def learning_curve(refitter: Refitter) -> LearningCurve:
    resampler = resampler_of(refitter.study)
    weights = resampler.draw(seed=4)
    is_quick = all(member.is_solved for member in refitter.candidate.members)
    is_quick &= len(refitter.dataset.images) <= _MOST_IMAGES_FOR_REPEATS
    points: dict[float, Point] = {}
    resampled = {}
    for share in _SHARES if is_quick else (0.5, 1.0):
        repeats = _REPEATS if is_quick and share < 1 else 1
        runs = [_answers(refitter, share, seed) for seed in range(repeats)]
        answers = np.stack([answers for answers, _ in runs])  # repeats × samples
        resampled[share] = np.mean([resampler.f1(one, weights) for one in answers], axis=0)
        f1, patients = float(resampler.f1(answers).mean()), round(fmean(n for _, n in runs))
        points[share] = Point(patients, f1, *resampler.interval(f1, resampled[share]))
    noun = refitter.study.settings.group_noun
    gain = percentiles(resampled[1.0] - resampled[0.5])
    by_size = {point.patients: point for point in points.values()}
    return LearningCurve(
        noun, list(by_size.values()), _sentence(points[0.5], points[1.0], gain, noun)
    )


def _sentence(half: Point, whole: Point, gain: tuple[float, float], noun: str) -> str:
    """The last doubling is all the evidence that there is, and it says nothing beyond the next."""
    low, high = gain
    if half.patients == whole.patients:
        return f"There are too few {noun}s to tell whether more would help."
    found = (
        f"going from {half.patients} to {whole.patients} changed F1 by "
        f"{100 * (whole.f1 - half.f1):+.1f} points (95% interval {percent(low)} to {percent(high)})"
    )
    if 1 - whole.f1 < _WORTH_HAVING:
        return f"F1 is already near 100, so more {noun}s would mostly narrow its interval."
    if low > 0:
        return (
            f"More {noun}s would probably help: {found}, and twice as many may add up to as much."
        )
    if high < _WORTH_HAVING:
        return f"Twice as many {noun}s would probably add little: {found}."
    return f"These data cannot tell whether more {noun}s would help: {found}."


def _answers(refitter: Refitter, share: float, seed: int) -> tuple[np.ndarray, float]:
    """Out of fold, with each fold trained on a share of its groups; and how many those were."""
    samples, splits = refitter.dataset.samples, refitter.dataset.splits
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
