"""How far a search has come."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, winner


@dataclass(frozen=True)
class Progress:
    """Sent when a trial starts, after each of its folds, and when it ends."""

    trial: Trial
    best: Trial | None
    done: int
    total: int
    seconds_left: float | None


Listener = Callable[[Progress], None]


class Watcher:
    """Tells a listener what has changed in a study, whichever worker changed it."""

    def __init__(
        self, study: Study, listener: Listener | None, *, wanted: int, workers: int, deadline: float
    ) -> None:
        self._study = study
        self._listener = listener
        self._wanted = wanted
        self._workers = workers
        self._deadline = deadline
        self._told = {t.number: _stage(t) for t in study.trials() if not t.running}
        # The trials that had ended at the last look.
        self.ended = len(self._told)

    def look(self, *, refresh: bool = False) -> None:
        trials = self._study.trials(refresh=refresh)
        self.ended = sum(not trial.running for trial in trials)
        if self._listener is None:
            return
        for trial in trials:
            if self._told.get(trial.number) != _stage(trial):
                self._told[trial.number] = _stage(trial)
                self._listener(self._progress(trial, trials))

    def _progress(self, trial: Trial, trials: Sequence[Trial]) -> Progress:
        counted = [other for other in trials if other.counted]
        baselines = [other for other in trials if other.baseline and other.complete]
        trials_left = max(0, self._wanted - len(counted))
        baselines_left = max(0, len(self._study.settings.baselines) - len(baselines))
        seconds = None
        if counted or baselines:
            each_trial = fmean(t.scores.seconds for t in counted[-30:] or baselines)
            each_baseline = fmean(t.scores.seconds for t in baselines or counted[-30:])
            work = (trials_left * each_trial + baselines_left * each_baseline) / self._workers
            seconds = max(0.0, min(work, self._deadline - time.monotonic()))
        done = len(counted) + len(baselines)
        return Progress(trial, winner(trials), done, done + trials_left + baselines_left, seconds)


def _stage(trial: Trial) -> tuple[bool, int]:
    return trial.running, len(trial.scores)
