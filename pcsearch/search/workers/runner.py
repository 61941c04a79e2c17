"""One worker: it takes a study's next trial and scores it, until none is left."""

import logging
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from optuna.trial import TrialState

from pcsearch.config.candidate import Candidate
from pcsearch.config.dimensions import Params
from pcsearch.data.cohort import Cohort
from pcsearch.errors import InputError, TrainingError
from pcsearch.features.extractor import Extractor
from pcsearch.models.cost import inference_gflop, parameter_count, training_gflop
from pcsearch.search.agenda import Agenda, Assignment
from pcsearch.search.baselines import PAPERS
from pcsearch.search.pretraining_plan import PretrainingPlan
from pcsearch.search.pruning import rivals_of, should_prune
from pcsearch.search.sampler import Sampler
from pcsearch.search.workers.faults import blaming_the_candidate, failure_after
from pcsearch.study.claims import ClaimLostError, Claims, Takeover
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial
from pcsearch.training.crossval import score_folds

_POLL_SECONDS = 0.25
_BACK_OFF_SECONDS = 0.5
logger = logging.getLogger("pcsearch")


class Runner:
    def __init__(
        self,
        study: Study,
        cohort: Cohort,
        extractor: Extractor,
        pretraining: PretrainingPlan,
        agenda: Agenda,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self._study = study
        self._cohort = cohort
        self._extractor = extractor
        self._pretraining = pretraining
        self._agenda = agenda
        self._on_change = on_change
        self._claims = Claims(study.database, study.key)
        self._sampler = Sampler.of(study.settings)

    def run(self, deadline: float) -> bool:
        """Whether the study is finished. If not, the time ran out."""
        with self._claims.alive():
            while True:
                trials = self._study.trials()
                self._on_change()
                running = {trial.slot: len(trial.scores) for trial in trials if trial.running}
                try:
                    if takeover := self._claims.take_over(running):
                        self._go_on(takeover)
                        continue
                    assignment = self._agenda.next_assignment(trials)
                    if not assignment and not running:
                        return True
                    if time.monotonic() >= deadline:
                        return False
                    if assignment:
                        self._start(assignment, trials)
                    else:
                        # The last trials' workers may yet die, and leave them to this one.
                        time.sleep(_POLL_SECONDS)
                except ClaimLostError:
                    logger.info("This worker was silent for too long; another has its trial.")

    def _go_on(self, takeover: Takeover) -> None:
        # Read again: its worker may have saved more since the last look.
        trial = next(trial for trial in self._study.trials() if trial.slot == takeover.slot)
        if not trial.running:
            return
        if failure := failure_after(takeover):
            self._fail(trial, failure)
        else:
            self._score(trial)

    def _start(self, assignment: Assignment, trials: Sequence[Trial]) -> None:
        if baseline := assignment.baseline:
            candidate = self._pretraining.of_baseline(baseline)
            pretrained = candidate.pretrained is not None or self._pretraining.pretrains(baseline)
            self._claim(
                assignment,
                candidate,
                baseline.params(),
                pretrained=pretrained,
                baseline=baseline.name,
                source=PAPERS[baseline.year],
                published=baseline.published,
                shortened=baseline.is_shortened(candidate),
            )
        elif failed := assignment.again:
            marks = {"blind": failed.blind, "anchor": failed.anchor, "again": failed.number}
            self._claim(
                assignment, failed.candidate, failed.stored.params, pretrained=False, **marks
            )
        elif finalist := assignment.finalist:
            params = finalist.stored.params
            self._claim(
                assignment, finalist.candidate, params, pretrained=True, rescored=finalist.number
            )
        else:
            self._start_searched(assignment, [t for t in trials if t.searched and t.again is None])

    def _start_searched(self, assignment: Assignment, searched: Sequence[Trial]) -> None:
        if proposal := self._sampler.propose(searched):
            candidate, params = proposal
            self._warn_if_not_inherited(len(searched), params)
            anchor = self._sampler.is_anchor(len(searched), params)
            blind = anchor or self._sampler.is_blind(len(searched))
            self._claim(assignment, candidate, params, pretrained=False, blind=blind, anchor=anchor)
        elif searched:
            logger.warning(f"The space holds no new candidate after {len(searched)}. Widen it.")
            self._agenda = replace(self._agenda, wanted=0)
        else:
            raise InputError("No candidate in this space fits its max_gflop. Raise that bound.")

    def _warn_if_not_inherited(self, position: int, params: Params) -> None:
        inherited = self._study.settings.inherited
        if position < len(inherited) and not params.items() <= inherited[position].items():
            logger.warning(
                f"Number {position + 1} of the trials to start from cannot be tried as it was, "
                "within this space and its budget. Another takes its place."
            )

    def _claim(
        self, assignment: Assignment, candidate: Candidate, params: Params, **attributes: Any
    ) -> None:
        attributes["device"] = str(self._extractor.runtime)
        failure = None
        try:
            attributes |= self._costs(candidate)
        except TrainingError as error:
            # Stored all the same, or the same candidate would be proposed for ever.
            attributes |= {"parameters": 0, "gflop": 0.0, "inference_gflop": 0.0}
            failure = str(error)
        trial = self._study.start_trial(
            self._claims, assignment.slot, candidate, params, **attributes
        )
        if trial is None:
            # Workers that started together would otherwise all work out every next proposal.
            time.sleep(random.SystemRandom().uniform(0, _BACK_OFF_SECONDS))
        elif failure:
            self._fail(trial, failure)
        else:
            self._score(trial)

    def _costs(self, candidate: Candidate) -> dict[str, float]:
        classes = len(self._cohort.classes)
        with blaming_the_candidate(self._cohort):
            return {
                "parameters": parameter_count(candidate, classes),
                "gflop": training_gflop(candidate, classes),
                "inference_gflop": inference_gflop(candidate, classes),
            }

    def _score(self, trial: Trial) -> None:
        self._on_change()
        try:
            self._score_remaining_folds(trial)
            return
        except TrainingError as error:
            failure = str(error)
        self._fail(self._study.trials()[trial.number], failure)
        # Outside the handler, whose traceback still holds the candidate's tensors.
        self._extractor.release_memory()

    def _score_remaining_folds(self, trial: Trial) -> None:
        """Only the candidate's own work is blamed on it, and not the database's or a listener's."""
        study, claims = self._study, self._claims
        rivals = rivals_of(trial, study.trials(refresh=False), study.settings.objective)
        if self._pretraining.is_pretrained_here(trial):
            with blaming_the_candidate(self._cohort):
                pretrained = self._pretraining.pretrained(trial.candidate)
            trial = study.set_candidate(claims, trial, pretrained)
        start = len(trial.scores)
        with blaming_the_candidate(self._cohort):
            folds = score_folds(
                self._extractor,
                trial.candidate,
                self._cohort.samples,
                self._cohort.splits,
                start=start,
            )
        while len(trial.scores) < study.settings.folds:
            if should_prune(trial.scores.fold_f1, rivals):
                study.finish_trial(claims, trial, TrialState.PRUNED)
                return
            with blaming_the_candidate(self._cohort):
                results = next(folds)
            trial = study.add_folds(claims, trial, results)
            self._on_change()
        study.finish_trial(claims, trial, TrialState.COMPLETE)

    def _fail(self, trial: Trial, reason: str) -> None:
        self._study.finish_trial(self._claims, trial, TrialState.FAIL, failure=reason)
