"""The model that a study recommends: a blend of its anchors and of the trials that beat them."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcsearch.config.candidate import Candidate, Ensemble
from pcsearch.config.task import Task
from pcsearch.errors import InputError, count_of
from pcsearch.evaluation.blending import Offer, blend_shares
from pcsearch.evaluation.calibration import fit_temperature
from pcsearch.evaluation.correction import Corrected, correct
from pcsearch.evaluation.resampling import Resampler
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, find_trial, leaders_of

# Two and a half passes of DINOv2-small, or as many of a dearer anchor.
_MOST_GFLOP = 30.0
_MOST_ANCHOR_PASSES = 2.5
_MEGABYTES_A_PARAMETER = 4e-6


@dataclass(frozen=True)
class Blend:
    """Trials, with each one's share of their joint prediction."""

    study: Study
    trials: list[Trial]
    shares: list[float]

    @cached_property
    def probabilities(self) -> np.ndarray:
        """The blend's out-of-fold probabilities, as images × classes."""
        return np.average(predictions_of(self.study, self.trials), axis=0, weights=self.shares)

    def candidate(self) -> Candidate:
        """With its task and, if every fold was scored, its calibration."""
        candidate = self.trials[0].candidate
        if len(self.trials) > 1:
            members = tuple(trial.candidate for trial in self.trials)
            network = Ensemble(members=members, shares=tuple(self.shares))
            candidate = Candidate(network=network, training=None, seed=self.study.settings.seed)
        decision = None
        if all(trial.complete for trial in self.trials):
            decision = fit_temperature(self.study.samples.labels, self.probabilities)
        return candidate.changed(decision=decision, task=task_of(self.study))

    def main_part(self) -> "Blend":
        """The largest trial, and those that need no other pass over the images than its own."""
        kept = [at for at, t in enumerate(self.trials) if _pass_of(t) == _pass_of(self.trials[0])]
        shares = [self.shares[at] for at in kept]
        return Blend(self.study, [self.trials[at] for at in kept], shares)

    def __str__(self) -> str:
        if len(self.trials) == 1:
            return str(self.trials[0])
        numbers = ", ".join(str(trial.number) for trial in self.trials)
        return f"a blend of {count_of(len(self.trials), 'trial')} ({numbers})"


class Recommender:
    """Chooses among a study's complete trials, on all of its images or on resamples of them."""

    def __init__(
        self, study: Study, trials: Sequence[Trial], *, max_megabytes: float | None = None
    ) -> None:
        self._study = study
        self.offered = within_size(trials, max_megabytes)
        self.resampler = resampler_of(study)
        self.systems = predictions_of(study, self.offered)
        self._offer = _offer(self.offered, max_megabytes)

    def blend(self) -> Blend:
        every_image_once = np.ones((1, self.systems.shape[1]))
        (shares,) = self._choose(every_image_once, np.arange(len(self.offered)))
        largest_first = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        trials = [self.offered[position] for position in largest_first]
        return Blend(self._study, trials, shares[largest_first].round(6).tolist())

    def corrected(self) -> Corrected:
        """What making the same choice without each image gives for that image."""
        return correct(self.resampler, self.systems, blind_among(self.offered), self._choose)

    def _choose(self, weights: np.ndarray, among: np.ndarray) -> np.ndarray:
        return blend_shares(self.resampler, weights, self.systems[among], self._offer.among(among))


def recommended(study: Study) -> Blend:
    return Recommender(study, study.trials()).blend()


def within_size(trials: Sequence[Trial], max_megabytes: float | None) -> list[Trial]:
    """The complete searched trials that fit, best first."""
    find_trial(list(trials), None)  # raises if there is no winner
    leaders = leaders_of(trials)
    if max_megabytes is None:
        return leaders
    if fitting := [trial for trial in leaders if _megabytes(trial) <= max_megabytes]:
        return fitting
    raise InputError(
        f"No complete trial is within {max_megabytes:g} MB: the smallest has "
        f"{min(map(_megabytes, leaders)):.1f}. Raise --max-megabytes, or search with "
        "--objective f1+cost."
    )


def task_of(study: Study) -> Task:
    """Only a drawn test set is recorded: a marked one is read from the data each time."""
    settings, data = study.settings, study.settings.data
    task = Task(
        label=settings.census.label_column or data.label,
        classes=tuple(settings.classes),
        positive=settings.positive,
        merge=(settings.first_read or data).merge,
        unit=settings.census.unit,
    )
    if not data.test_fraction:
        return task
    return task.changed(
        locked=settings.lock.locked.digests, searched=settings.lock.searched.digests
    )


def resampler_of(study: Study) -> Resampler:
    images, settings = study.samples, study.settings
    return Resampler(
        images.labels, images.groups, len(settings.classes), settings.positive_index, images.folds
    )


def predictions_of(study: Study, trials: Sequence[Trial]) -> np.ndarray:
    """Out-of-fold probabilities, as trials × images × classes."""
    return np.stack([study.out_of_fold(trial.scores) for trial in trials], dtype=np.float32)


def blind_among(trials: Sequence[Trial]) -> np.ndarray:
    return np.array([trial.blind for trial in trials])


def _offer(trials: Sequence[Trial], max_megabytes: float | None) -> Offer:
    numbers: dict[Hashable, int] = {}
    pass_number = np.array([numbers.setdefault(_pass_of(t), len(numbers)) for t in trials])
    is_anchor = np.array([trial.anchor for trial in trials])
    gflop = np.array([trial.inference_gflop for trial in trials])
    load = gflop / max(_MOST_GFLOP, _MOST_ANCHOR_PASSES * gflop[is_anchor].max(initial=0))
    size_load = np.array([_megabytes(trial) for trial in trials]) / (max_megabytes or math.inf)
    # Anchors that are too large together compete like any other trial.
    if sum(dict(zip(pass_number[is_anchor], size_load[is_anchor], strict=True)).values()) > 1:
        is_anchor = np.zeros_like(is_anchor)
    return Offer(is_anchor, pass_number, np.maximum(load, size_load))


def _pass_of(trial: Trial) -> Hashable:
    candidate = trial.candidate
    if candidate.is_solved and (body := candidate.network.frozen_body):
        return body, candidate.preprocessing, candidate.test_flips, candidate.pretrained
    return trial.number


def _megabytes(trial: Trial) -> float:
    return trial.parameters * _MEGABYTES_A_PARAMETER
