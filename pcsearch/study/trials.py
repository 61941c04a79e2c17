"""One trial of a study, as the rest of the program sees it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from pcsearch.config.candidate import Candidate
from pcsearch.errors import InputError
from pcsearch.evaluation.ranking import Rank
from pcsearch.evaluation.scores import Scores

CANDIDATE_KEY = "pcsearch:candidate"
SLOT_KEY = "pcsearch:slot"
_TIE_BREAK = 1e-11


@dataclass(frozen=True, eq=False)
class Trial:
    """A searched trial, a `baseline`, or a finalist: the searched trial `rescored`, pre-trained."""

    stored: FrozenTrial
    scores: Scores

    @property
    def number(self) -> int:
        return self.stored.number

    @property
    def slot(self) -> str:
        return self.stored.system_attrs[SLOT_KEY]

    @property
    def state(self) -> TrialState:
        return self.stored.state

    @property
    def baseline(self) -> str | None:
        return self.stored.user_attrs.get("baseline")

    @property
    def rescored(self) -> int | None:
        return self.stored.user_attrs.get("rescored")

    @property
    def again(self) -> int | None:
        """The failed trial whose candidate this one tries once more."""
        return self.stored.user_attrs.get("again")

    @property
    def failure(self) -> str | None:
        return self.stored.user_attrs.get("failure")

    @property
    def blind(self) -> bool:
        """Whether no label chose it: it was proposed before any score, and is never pruned."""
        return self.stored.user_attrs.get("blind", False)

    @property
    def anchor(self) -> bool:
        """A start that its space trusts, and that the recommended model leans on."""
        return self.stored.user_attrs.get("anchor", False)

    @cached_property
    def searched(self) -> bool:
        return self.baseline is None and self.rescored is None

    @cached_property
    def counted(self) -> bool:
        """Whether it counts toward `--trials`."""
        return self.searched and self.state in (TrialState.COMPLETE, TrialState.PRUNED)

    @cached_property
    def running(self) -> bool:
        return self.state == TrialState.RUNNING

    @cached_property
    def complete(self) -> bool:
        return self.state == TrialState.COMPLETE

    @cached_property
    def rank(self) -> Rank:
        return self.scores.rank()

    @cached_property
    def skilled(self) -> bool:
        return self.scores.skilled

    def values(self, objective: str) -> list[float]:
        """Optuna's values: F1, less a trace of log-loss to break ties as we do, and then cost."""
        f1 = self.scores.f1 - _TIE_BREAK * self.scores.log_loss
        return [f1] if objective == "f1" else [f1, self.inference_gflop]

    @property
    def parameters(self) -> int:
        return self.stored.user_attrs["parameters"]

    @property
    def inference_gflop(self) -> float:
        return self.stored.user_attrs["inference_gflop"]

    @property
    def gflop(self) -> float:
        return self.stored.user_attrs["gflop"]

    @cached_property
    def candidate(self) -> Candidate:
        content = self.stored.system_attrs[CANDIDATE_KEY]
        return Candidate.parse(content, origin=f"Trial {self.number}")

    def __str__(self) -> str:
        return self.baseline or f"trial {self.number}, {self.candidate.network}"

    def summary(self) -> dict[str, Any]:
        attributes = self.stored.user_attrs
        return {
            "number": self.number,
            "state": self.state.name,
            "baseline": self.baseline,
            "network": attributes["network"],
            "f1": self.scores.f1 if self.scores else None,
            "fold_f1": self.scores.fold_f1,
            "parameters": self.parameters,
            "inference_gflop": self.inference_gflop,
            "seconds": self.scores.seconds,
            "params": self.stored.params,
            "metrics": self.scores.summary() if self.complete else None,
            "pretrained": attributes["pretrained"],
            "shortened": attributes.get("shortened"),
            "published": attributes.get("published"),
            "rescored": self.rescored,
            "failure": self.failure,
        }


def ranked(trials: Iterable[Trial]) -> list[Trial]:
    """The complete ones, best first."""
    return sorted((t for t in trials if t.complete), key=lambda trial: trial.rank)


def leaders_of(trials: Iterable[Trial]) -> list[Trial]:
    """The search's complete trials and finalists, best first. Baselines are not in the running."""
    return ranked(trial for trial in trials if trial.baseline is None)


def directions(objective: str) -> list[StudyDirection]:
    if objective == "f1":
        return [StudyDirection.MAXIMIZE]
    return [StudyDirection.MAXIMIZE, StudyDirection.MINIMIZE]


def searched_study(
    trials: Iterable[Trial],
    distributions: dict[str, BaseDistribution],
    *,
    objective: str = "f1",
    charge: Callable[[Trial], float] = lambda _: 0.0,
) -> optuna.Study:
    """An in-memory Optuna study of the searched trials alone, each F1 less its `charge`."""
    study = optuna.create_study(directions=directions(objective))
    for trial in trials:
        if trial.counted:
            values = trial.values(objective)
            values[0] -= charge(trial)
            copy = optuna.trial.create_trial(
                state=trial.state,
                values=values,
                params=trial.stored.params,
                distributions={name: distributions[name] for name in trial.stored.params},
                intermediate_values={len(trial.scores): values[0]},
            )
            study.add_trial(copy)
    return study


def cheapest_for_their_f1(trials: Iterable[Trial]) -> list[Trial]:
    """Those that no other beats in both F1 and inference cost, best first."""
    front: list[Trial] = []
    for trial in leaders_of(trials):
        if not front or (trial.skilled and trial.inference_gflop < front[-1].inference_gflop):
            front.append(trial)
    return front


def winner(trials: Iterable[Trial]) -> Trial | None:
    return next(iter(leaders_of(trials)), None)


def find_trial(trials: list[Trial], wanted: int | str | None) -> Trial:
    """The trial with this number or baseline name, or for None the winner."""
    if wanted is None:
        if best := winner(trials):
            return best
        raise InputError(
            "No searched trial has finished. Run more trials, or name a baseline with --trial."
        )
    for trial in reversed(trials):
        if str(wanted).casefold() in (str(trial.number), (trial.baseline or "").casefold()):
            return trial
    raise InputError(f"The study has no trial {wanted!r}. `pcsearch show` lists numbers and names.")


def values_tried(trials: Iterable[Trial]) -> dict[str, list[Any]]:
    """Each dimension's distinct values among these trials."""
    tried: dict[str, dict[Any, None]] = defaultdict(dict)
    for trial in trials:
        for name, value in trial.stored.params.items():
            tried[name][value] = None
    return {name: list(values) for name, values in tried.items()}
