"""Stopping a trial between folds, by comparing it with the leaders on the same folds."""

from collections.abc import Sequence

import numpy as np

from pcsearch.study.trials import Trial

MIN_COMPLETE = 6
LEADERS = 3
MARGIN = 1.5
_LEAST_NOISE = 0.01


def rivals_of(trial: Trial, trials: Sequence[Trial], objective: str) -> list[list[float]]:
    """The fold scores that this trial must keep up with. None, if it is never pruned.

    Solved heads are no rivals: beside a good one, no pair of stages would ever finish.
    """
    if trial.blind or not trial.searched:
        return []
    return [
        other.scores.fold_f1
        for other in trials
        if other.searched and other.complete and other.skilled
        if not other.candidate.is_solved
        if objective == "f1" or other.inference_gflop <= trial.inference_gflop
    ]


def should_prune(folds: Sequence[float], complete: Sequence[Sequence[float]]) -> bool:
    """Whether the folds still to come could not plausibly make up the trial's deficit.

    `complete` holds the fold scores of the searched trials that finished.
    """
    if len(complete) < MIN_COMPLETE or not 0 < len(folds) < len(complete[0]):
        return False
    table = np.array(complete)
    leaders = table[np.argsort(-table.mean(1), kind="stable")[:LEADERS]].mean(0)
    deficit = leaders[: len(folds)].sum() - sum(folds)
    # What is left of a fold's score once the fold's difficulty and the trial's level are known.
    residuals = table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()
    noise = np.sqrt((residuals**2).sum() / np.prod(np.array(table.shape) - 1))
    return deficit > MARGIN * max(noise, _LEAST_NOISE) * np.sqrt(table.shape[1] - len(folds))
