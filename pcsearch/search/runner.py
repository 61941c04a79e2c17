"""Running a study's trials, baselines and finalists until it holds what was asked for."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from optuna.trial import TrialState

from pcsearch.candidate import Candidate
from pcsearch.data.dataset import Dataset
from pcsearch.errors import InputError, TrainingError
from pcsearch.models.networks import parameter_count, training_gflop
from pcsearch.search.baselines import PAPERS, Baseline, all_baselines
from pcsearch.search.pruning import should_prune
from pcsearch.search.sampler import Sampler
from pcsearch.search.space import Params
from pcsearch.search.starts import Starts
from pcsearch.search.storage import Study
from pcsearch.search.trials import Trial, ranked, winner
from pcsearch.training.crossval import score_folds
from pcsearch.training.engine import Engine

TRIALS_BEFORE_BASELINES = 10
TRIALS_BETWEEN_BASELINES = 3
MAX_FAILURES_IN_A_ROW = 10
logger = logging.getLogger("pcsearch")


@dataclass(frozen=True)
class Progress:
    """Sent when a trial starts, after each of its folds, and when it ends."""

    trial: Trial
    best: Trial | None
    done: int
    total: int
    seconds_left: float | None


class Runner:
    def __init__(
        self,
        study: Study,
        dataset: Dataset,
        engine: Engine,
        starts: Starts,
        *,
        trials: int,
        timeout: float | None,
        on_progress: Callable[[Progress], None] | None,
    ) -> None:
        self._study, self._dataset, self._engine, self._starts = study, dataset, engine, starts
        self._wanted, self._on_progress = trials, on_progress
        self._deadline = math.inf if timeout is None else time.monotonic() + timeout
        self._trials = study.trials()
        self._first_new = len(self._trials)
        settings = study.settings
        self._sampler = Sampler(
            settings.space, effort=settings.effort, seed=settings.seed, classes=len(dataset.classes)
        )

    def run(self) -> None:
        self._starts.announce(self._due_baselines())
        # The caller holds the study's lock, so a running trial is one that was interrupted.
        for trial in self._trials:
            if trial.state == TrialState.RUNNING:
                self._score(trial)
        while step := self._next_step():
            if time.monotonic() >= self._deadline:
                logger.info("The time is up. The same command goes on from here.")
                return
            step()

    def _next_step(self) -> Callable[[], None] | None:
        baselines, counted = self._due_baselines(), self._counted()
        started = len(self._study.settings.baselines) - len(baselines)
        # Searched results come first; baselines are then dealt in among them.
        turn = min(self._wanted, TRIALS_BEFORE_BASELINES + TRIALS_BETWEEN_BASELINES * started)
        if baselines and counted >= turn:
            return lambda: self._run_baseline(baselines[0])
        if counted < self._wanted:
            return self._run_searched
        if finalists := self._due_finalists():
            return lambda: self._run_finalist(finalists[0])
        return None

    def _counted(self) -> int:
        return sum(trial.counted for trial in self._trials)

    def _searched(self) -> list[Trial]:
        return [trial for trial in self._trials if trial.searched]

    def _settled(self) -> list[Trial]:
        """A baseline or finalist that failed gets one more try each time the study is run."""
        return [
            t for t in self._trials if t.state != TrialState.FAIL or t.number >= self._first_new
        ]

    def _due_baselines(self) -> list[Baseline]:
        done = {trial.baseline for trial in self._settled()}
        return [
            all_baselines()[name] for name in self._study.settings.baselines if name not in done
        ]

    def _due_finalists(self) -> list[Trial]:
        done = {trial.rescored for trial in self._settled()}
        best = ranked(self._searched())[: self._starts.finalists]
        return [trial for trial in best if trial.number not in done]

    def _run_searched(self) -> None:
        searched = self._searched()
        proposal = self._sampler.propose(searched)
        if proposal is None and not searched:
            raise InputError("No candidate in this space fits its max_gflop. Raise that bound.")
        if proposal is None:
            logger.warning(f"The space holds no new candidate after {len(searched)}. Widen it.")
            self._wanted = self._counted()
            return
        self._start(*proposal)
        recent = self._searched()[-MAX_FAILURES_IN_A_ROW:]
        if sum(trial.state == TrialState.FAIL for trial in recent) == MAX_FAILURES_IN_A_ROW:
            reason = recent[-1].stored.user_attrs["failure"]
            raise InputError(f"The last {len(recent)} trials all failed. The last reason: {reason}")

    def _run_baseline(self, baseline: Baseline) -> None:
        candidate = self._starts.of_baseline(baseline)
        self._start(
            candidate,
            baseline.params(),
            pretrain=self._starts.pretrains(baseline),
            baseline=baseline.name,
            source=PAPERS[baseline.year],
            published=baseline.published,
            shortened=baseline.is_shortened(candidate),
        )

    def _run_finalist(self, trial: Trial) -> None:
        self._start(trial.candidate, trial.stored.params, pretrain=True, rescored=trial.number)

    def _start(
        self, candidate: Candidate, params: Params, *, pretrain: bool = False, **attributes: Any
    ) -> None:
        failure = None
        try:
            candidate = self._starts.pretrained(candidate) if pretrain else candidate
        except TrainingError as error:
            failure = f"In pre-training: {error}"
        classes = len(self._dataset.classes)
        attributes["parameters"] = parameter_count(candidate, classes)
        attributes["gflop"] = training_gflop(candidate, classes)
        trial = self._study.start_trial(candidate, params, **attributes)
        self._trials.append(trial)
        if failure:
            self._finish(trial, TrialState.FAIL, failure)
        else:
            self._score(trial)

    def _score(self, trial: Trial) -> None:
        rivals = [t.scores.fold_f1 for t in self._searched() if t.complete and trial.searched]
        folds = score_folds(self._engine, trial.candidate, self._dataset, start=len(trial.scores))
        state, failure = TrialState.PRUNED, None
        try:
            while not should_prune(trial.scores.fold_f1, rivals):
                if len(trial.scores) == self._study.settings.folds:
                    state = TrialState.COMPLETE
                    break
                self._report(trial)
                self._study.add_fold(trial, next(folds))
        except TrainingError as error:
            state, failure = TrialState.FAIL, str(error)
        self._finish(trial, state, failure)

    def _finish(self, trial: Trial, state: TrialState, failure: str | None) -> None:
        self._study.finish_trial(trial, state, failure=failure)
        self._report(trial)

    def _report(self, trial: Trial) -> None:
        if self._on_progress is None:
            return
        total = max(self._wanted, self._counted()) + len(self._study.settings.baselines)
        baselines = [t for t in self._trials if t.baseline and t.complete]
        done = self._counted() + len(baselines)
        best = winner(self._trials)
        self._on_progress(Progress(trial, best, done, total, self._seconds_left(baselines)))

    def _seconds_left(self, baselines: list[Trial]) -> float | None:
        recent = [trial.scores.seconds for trial in self._trials if trial.counted][-30:]
        seen = [trial.scores.seconds for trial in baselines] or recent
        if not seen:
            return None
        left = (len(self._study.settings.baselines) - len(baselines)) * sum(seen) / len(seen)
        if recent:
            left += max(0, self._wanted - self._counted()) * sum(recent) / len(recent)
        return max(0.0, min(left, self._deadline - time.monotonic()))
