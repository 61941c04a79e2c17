"""One trial of a study, as the rest of the program sees it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from pcsearch.candidate import Candidate
from pcsearch.training.scores import Scores

CANDIDATE_KEY = "pcsearch:candidate"
_TIE_BREAK = 1e-11


@dataclass
class Trial:
    """A searched trial, a `baseline`, or a finalist: the searched trial `rescored`, pre-trained."""

    stored: FrozenTrial
    scores: Scores

    @property
    def number(self) -> int:
        return self.stored.number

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
    def searched(self) -> bool:
        return self.baseline is None and self.rescored is None

    @property
    def counted(self) -> bool:
        """Whether it counts toward `--trials`."""
        return self.searched and self.state in (TrialState.COMPLETE, TrialState.PRUNED)

    @property
    def complete(self) -> bool:
        return self.state == TrialState.COMPLETE

    @property
    def value(self) -> float:
        """F1 for Optuna, less a trace of log-loss so that it breaks ties as we do."""
        return self.scores.f1 - _TIE_BREAK * self.scores.log_loss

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
            "parameters": attributes["parameters"],
            "seconds": self.scores.seconds,
            "params": self.stored.params,
            "metrics": self.scores.summary() if self.complete else None,
            "pretrained": attributes["pretrained"],
            "shortened": attributes.get("shortened"),
            "published": attributes.get("published"),
            "rescored": self.rescored,
            "failure": attributes.get("failure"),
        }


def ranked(trials: Iterable[Trial]) -> list[Trial]:
    """The complete ones, best first."""
    return sorted((t for t in trials if t.complete), key=lambda trial: trial.scores.rank())


def searched_study(
    trials: Iterable[Trial], distributions: dict[str, BaseDistribution], *, f1_per_gflop: float = 0
) -> optuna.Study:
    """An in-memory Optuna study of the searched trials alone."""
    study = optuna.create_study(direction="maximize")
    for trial in trials:
        if trial.counted:
            value = trial.value - f1_per_gflop * trial.gflop
            copy = optuna.trial.create_trial(
                state=trial.state,
                value=value,
                params=trial.stored.params,
                distributions={name: distributions[name] for name in trial.stored.params},
                intermediate_values={len(trial.scores): value},
            )
            study.add_trial(copy)
    return study


def winner(trials: Iterable[Trial]) -> Trial | None:
    """The best of the search. Baselines are not in the running."""
    return next(iter(ranked(trial for trial in trials if trial.baseline is None)), None)
