"""One worker: it takes a study's next trial and scores it, until none is left."""

import logging
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from optuna.trial import TrialState

from pcsearch.config.candidate import Candidate
from pcsearch.config.space import Params
from pcsearch.data.dataset import Dataset
from pcsearch.errors import InputError, TrainingError
from pcsearch.models.networks import inference_gflop, parameter_count, training_gflop
from pcsearch.search.agenda import Agenda, Task
from pcsearch.search.baselines import PAPERS
from pcsearch.search.pretraining_plan import PretrainingPlan
from pcsearch.search.pruning import rivals_of, should_prune
from pcsearch.search.sampler import Sampler
from pcsearch.study.claims import ClaimLostError, Claims
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial
from pcsearch.training.crossval import score_folds
from pcsearch.training.engine import Engine

_POLL_SECONDS = 0.25
_BACK_OFF_SECONDS = 0.5
_STARVED = "Ran out of memory, and the system killed its worker. Use a smaller batch or network."
logger = logging.getLogger("pcsearch")


class Runner:
    def __init__(
        self,
        study: Study,
        dataset: Dataset,
        engine: Engine,
        pretraining: PretrainingPlan,
        agenda: Agenda,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self._study, self._dataset, self._engine, self._pretraining = (
            study,
            dataset,
            engine,
            pretraining,
        )
        self._agenda, self._on_change = agenda, on_change
        self._claims = Claims(study.database, study.key)
        self._sampler = Sampler.of(study.settings)

    def run(self, deadline: float) -> bool:
        """Whether the study is finished. If not, the time ran out."""
        with self._claims.alive():
            while True:
                trials = self._study.trials()
                self._on_change()
                running = {trial.slot: trial.number for trial in trials if trial.running}
                try:
                    if orphan := self._claims.take_over(list(running)):
                        self._go_on(running[orphan[0]], starved=orphan[1])
                        continue
                    task = self._agenda.next_task(trials)
                    if not task and not running:
                        return True
                    if time.monotonic() >= deadline:
                        return False
                    if task:
                        self._start(task, trials)
                    else:
                        # The last trials' workers may yet die, and leave them to this one.
                        time.sleep(_POLL_SECONDS)
                except ClaimLostError:
                    logger.info("This worker was silent for too long; another has its trial.")

    def _go_on(self, number: int, *, starved: bool) -> None:
        # Read again: its worker may have saved more since the last look.
        trial = self._study.trials()[number]
        if starved:
            self._study.finish_trial(self._claims, trial, TrialState.FAIL, failure=_STARVED)
        elif trial.running:
            self._score(trial)

    def _start(self, task: Task, trials: Sequence[Trial]) -> None:
        if baseline := task.baseline:
            candidate = self._pretraining.of_baseline(baseline)
            self._claim(
                task,
                candidate,
                baseline.params(),
                pretrained=candidate.pretrained is not None
                or self._pretraining.pretrains(baseline),
                baseline=baseline.name,
                source=PAPERS[baseline.year],
                published=baseline.published,
                shortened=baseline.is_shortened(candidate),
            )
        elif finalist := task.finalist:
            params = finalist.stored.params
            self._claim(task, finalist.candidate, params, pretrained=True, rescored=finalist.number)
        else:
            self._start_searched(task, [trial for trial in trials if trial.searched])

    def _start_searched(self, task: Task, searched: Sequence[Trial]) -> None:
        if proposal := self._sampler.propose(searched):
            blind = self._sampler.is_blind(len(searched))
            self._claim(task, *proposal, pretrained=False, blind=blind)
        elif searched:
            logger.warning(f"The space holds no new candidate after {len(searched)}. Widen it.")
            self._agenda = replace(self._agenda, wanted=0)
        else:
            raise InputError("No candidate in this space fits its max_gflop. Raise that bound.")

    def _claim(self, task: Task, candidate: Candidate, params: Params, **attributes: Any) -> None:
        classes = len(self._dataset.classes)
        attributes |= {
            "parameters": parameter_count(candidate, classes),
            "gflop": training_gflop(candidate, classes),
            "inference_gflop": inference_gflop(candidate, classes),
            "device": str(self._engine.runtime),
        }
        trial = self._study.start_trial(self._claims, task.slot, candidate, params, **attributes)
        if trial:
            self._score(trial)
        else:
            # Workers that started together would otherwise all work out every next proposal.
            time.sleep(random.SystemRandom().uniform(0, _BACK_OFF_SECONDS))

    def _score(self, trial: Trial) -> None:
        study, claims = self._study, self._claims
        rivals = rivals_of(trial, study.trials(refresh=False), study.settings.objective)
        state, failure = TrialState.PRUNED, None
        self._on_change()
        try:
            if self._pretraining.is_pretrained_here(trial):
                trial = study.set_candidate(
                    claims, trial, self._pretraining.pretrained(trial.candidate)
                )
            start = len(trial.scores)
            folds = score_folds(self._engine, trial.candidate, self._dataset, start=start)
            while not should_prune(trial.scores.fold_f1, rivals):
                if len(trial.scores) == study.settings.folds:
                    state = TrialState.COMPLETE
                    break
                trial = study.add_fold(claims, trial, next(folds))
                self._on_change()
        except TrainingError as error:
            state, failure = TrialState.FAIL, str(error)
        if failure:
            self._engine.runtime.release_memory()
        study.finish_trial(claims, trial, state, failure=failure)
