"""What a study should do next, worked out from its trials alone so that all workers agree."""

from collections.abc import Sequence
from dataclasses import dataclass

from optuna.trial import TrialState

from pcsearch.errors import InputError
from pcsearch.search.baselines import Baseline, all_baselines
from pcsearch.study.settings import Settings
from pcsearch.study.trials import Trial, ranked

MAX_FAILURES_IN_A_ROW = 10
FINALISTS = 3


@dataclass(frozen=True)
class Assignment:
    """A baseline, a finalist to pre-train, a failed trial to try `again`, or else a new one."""

    slot: str
    baseline: Baseline | None = None
    finalist: Trial | None = None
    again: Trial | None = None


@dataclass(frozen=True)
class Agenda:
    """`first_new` is the number of the first trial of this run."""

    settings: Settings
    wanted: int
    first_new: int

    def next_assignment(self, trials: Sequence[Trial]) -> Assignment | None:
        searched = [trial for trial in trials if trial.searched]
        self._stop_if_all_fail(searched)
        taken = sum(trial.state != TrialState.FAIL for trial in searched)
        # The recommended model leans on the anchors, so a machine's bad day must not cost them.
        retried = {trial.again for trial in searched}
        for trial in searched if self.wanted else ():
            is_due = trial.anchor or (taken < self.wanted and trial.number < self._starts)
            if (
                trial.failure
                and is_due
                and trial.number < self.first_new
                and trial.number not in retried
            ):
                return Assignment(f"again {trial.number}", again=trial)
        if taken < self.wanted:
            return Assignment(f"searched {sum(trial.again is None for trial in searched)}")
        # After the search, which is what the user is waiting for.
        if baselines := self.due_baselines(trials):
            tries = sum(trial.baseline == baselines[0].name for trial in trials)
            return Assignment(f"baseline {baselines[0].name}, try {tries}", baseline=baselines[0])
        if self.settings.pretrain_data and not any(trial.running for trial in searched):
            done = {trial.rescored for trial in self._settled(trials)}
            for finalist in [t for t in ranked(searched) if t.candidate.training][:FINALISTS]:
                if finalist.number not in done:
                    tries = sum(trial.rescored == finalist.number for trial in trials)
                    return Assignment(f"finalist {finalist.number}, try {tries}", finalist=finalist)
        return None

    @property
    def _starts(self) -> int:
        return len(self.settings.inherited) + len(self.settings.space.starts)

    def due_baselines(self, trials: Sequence[Trial]) -> list[Baseline]:
        done = {trial.baseline for trial in self._settled(trials)}
        return [all_baselines()[name] for name in self.settings.baselines if name not in done]

    def _settled(self, trials: Sequence[Trial]) -> list[Trial]:
        """A baseline or finalist that failed gets one more try each time the study is run."""
        return [t for t in trials if t.state != TrialState.FAIL or t.number >= self.first_new]

    def _stop_if_all_fail(self, searched: Sequence[Trial]) -> None:
        recent = [trial for trial in searched if not trial.running][-MAX_FAILURES_IN_A_ROW:]
        failed = sum(trial.state == TrialState.FAIL for trial in recent)
        if failed == MAX_FAILURES_IN_A_ROW and recent[-1].number >= self.first_new:
            raise InputError(
                f"The last {failed} trials all failed. The last reason: {recent[-1].failure}"
            )
