"""Proposing the next candidate with Optuna's TPE.

TPE runs on an in-memory copy of the searched trials. Baselines therefore never reach it, proposals
that are repeats or over budget leave no trace in the study, and a search depends only on its seed.
"""

import logging
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import TrialState
from pydantic import ValidationError

from pcsearch.config.candidate import Candidate
from pcsearch.config.dimensions import Params, holds
from pcsearch.config.documents import describe_faults
from pcsearch.config.points import CandidateBuilder
from pcsearch.config.recipe import Effort
from pcsearch.config.space import Space
from pcsearch.errors import InputError, listing
from pcsearch.models.cost import inference_gflop, training_gflop
from pcsearch.study.settings import Objective, Settings
from pcsearch.study.trials import Trial, ranked, searched_study

BLIND_TRIALS = 18
TRIALS_OF_EACH_KIND = 8
COST_WEIGHT = 1.0
_REMEMBERED = 200
_BEST_REMEMBERED = 25
_TPE_ATTEMPTS = 8
_ATTEMPTS_NEARBY = 40
_RANDOM_ATTEMPTS = 1000
Draw = tuple[optuna.Trial, Params]  # where values are drawn from, and those that are given
logger = logging.getLogger("pcsearch")


@dataclass
class Sampler:
    """First the `inherited` points, then a blind start that looks at no score, then TPE.

    TPE soon settles on one kind of network. So every second trial after the blind start goes to
    the next kind in turn, until each has had its share. Those trials are blind too.
    """

    space: Space
    effort: Effort
    seed: int
    classes: int
    objective: Objective = "f1"
    inherited: Sequence[Params] = ()
    weights: Path | None = None

    def __post_init__(self) -> None:
        self._dimensions = self.space.dimensions(self.effort)
        self._distributions = self.space.distributions(self.effort)
        self._builder = CandidateBuilder(self.space, self.effort, self.seed, self.weights)
        self._blind_trials = max(BLIND_TRIALS, len(self.space.starts))

    @classmethod
    def of(cls, settings: Settings) -> "Sampler":
        return cls(
            space=settings.searched_space,
            effort=settings.effort,
            seed=settings.seed,
            classes=len(settings.classes),
            objective=settings.objective,
            inherited=settings.inherited,
            weights=settings.weights,
        )

    def is_blind(self, position: int) -> bool:
        return self._turn(position) is not None

    def _turn(self, position: int) -> int | None:
        """Its number among the starts and the kinds in turn. None if it is inherited or TPE's."""
        position -= len(self.inherited)
        if position < self._blind_trials:
            return position if position >= 0 else None
        rounds, is_left_to_tpe = divmod(position - self._blind_trials, 2)
        turn = self._blind_trials + rounds
        turns = len(self.space.starts) + TRIALS_OF_EACH_KIND * len(self.space.kinds())
        return None if is_left_to_tpe or turn >= turns else turn

    def is_anchor(self, position: int, params: Params) -> bool:
        """Also an inherited trial that is one, since it would be a repeat in its own turn."""
        number = position - len(self.inherited) + 1
        return any(
            not self._unmet(self.space.starts[anchor - 1], params)
            for anchor in self.space.anchors
            if anchor == number or number < 1
        )

    def propose(self, searched: Sequence[Trial]) -> tuple[Candidate, Params] | None:
        """A candidate that is new and within budget, or None if the space has no more."""
        invalid = None
        for trial, fixed in self._draws(searched):
            try:
                candidate, params = self.candidate(trial, fixed)
            except ValidationError as error:  # values that are allowed singly, but not together
                invalid = error
                continue
            if all(params != t.stored.params for t in searched) and self._affordable(candidate):
                self._warn_of_unmet_start(len(searched), params)
                return candidate, params
        if invalid and not searched:
            raise InputError(f"The space's candidates are not valid:\n{describe_faults(invalid)}")
        return None

    def _warn_of_unmet_start(self, position: int, params: Params) -> None:
        number = position - len(self.inherited)
        if not 0 <= number < len(self.space.starts):
            return
        start = self.space.starts[number]
        if any(not self._unmet(start, point) for point in self.inherited):
            return
        if unmet := self._unmet(start, params):
            logger.warning(
                f"Start {number + 1} of the space runs without {listing(unmet)}. It is a repeat, "
                f"is over the budget of {self.effort} effort, or needs larger images."
            )

    def _unmet(self, start: Params, params: Params) -> list[str]:
        tried = self.space.fixed_values(self.effort) | params
        return [
            f"{name}: {value}" for name, value in start.items() if tried.get(name, value) != value
        ]

    def _affordable(self, candidate: Candidate) -> bool:
        budget = self.space.budget(self.effort)
        bounds = ((training_gflop, budget.max_gflop), (inference_gflop, budget.max_predict_gflop))
        try:
            return all(not most or cost(candidate, self.classes) <= most for cost, most in bounds)
        except Exception:
            # The runner meets the same fault, and stores it as this trial's failure.
            return True

    def _draws(self, searched: Sequence[Trial]) -> Iterator[Draw]:
        position = len(searched)
        seed = int(np.random.default_rng([self.seed, position]).integers(2**32))
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        if position < len(self.inherited):
            yield study.ask(), self.inherited[position]
        elif (turn := self._turn(position)) is not None:
            fixed = self.space.opening(turn)
            attempts = _TPE_ATTEMPTS if fixed in self.space.starts else _RANDOM_ATTEMPTS
            yield from ((study.ask(), fixed) for _ in range(attempts))
        else:
            yield from self._guided_draws(searched, seed, study)
        yield from ((study.ask(), {}) for _ in range(_RANDOM_ATTEMPTS))

    def _guided_draws(
        self, searched: Sequence[Trial], seed: int, at_random: optuna.Study
    ) -> Iterator[Draw]:
        price = _price(searched)
        # A bounded history keeps a proposal's cost flat. TPE gives old trials little weight anyway.
        best = set(ranked(searched)[:_BEST_REMEMBERED])
        study = searched_study(
            [trial for trial in searched[:-_REMEMBERED] if trial in best]
            + list(searched[-_REMEMBERED:]),
            self._distributions,
            objective=self.objective,
            charge=lambda trial: price * trial.gflop + (0 if trial.scores.skilled else 1),
        )
        with warnings.catch_warnings(action="ignore"):
            study.sampler = optuna.samplers.TPESampler(
                seed=seed, multivariate=True, group=True, constant_liar=False
            )
        for _ in range(_TPE_ATTEMPTS):
            trial = study.ask()
            yield trial, {}
            if any(trial.params == other.stored.params for other in searched):
                # Asked again, TPE would mostly repeat itself. Its choice of network still stands.
                network = {key: value for key, value in trial.params.items() if key == "network"}
                yield from ((at_random.ask(), network) for _ in range(_ATTEMPTS_NEARBY))
            # Refused: count it among the worst, so that the next draw moves away.
            study.tell(trial, state=TrialState.PRUNED)

    def candidate(self, trial: optuna.Trial, fixed: Params) -> tuple[Candidate, Params]:
        """`fixed` values are used where this space has them, and the rest are drawn."""
        params: Params = {}

        def pick(name: str) -> object:
            if name in fixed and holds(self._dimensions[name], fixed[name]):
                params[name] = fixed[name]
            else:
                params[name] = _suggest(trial, name, self._distributions[name])
            return params[name]

        return self._builder.candidate(pick), params


def _price(searched: Sequence[Trial]) -> float:
    """F1 that TPE is charged for a GFLOP, so that it spends time only where that pays.

    A typical random candidate costs COST_WEIGHT standard deviations of the complete trials' F1.
    The leaderboard knows nothing of this.
    """
    scores = [trial.scores.f1 for trial in searched if trial.complete]
    typical = np.mean([trial.gflop for trial in searched if trial.blind])
    return float(COST_WEIGHT * np.std(scores) / typical) if scores and typical else 0.0


def _suggest(trial: optuna.Trial, name: str, distribution: BaseDistribution) -> object:
    if isinstance(distribution, CategoricalDistribution):
        return trial.suggest_categorical(name, distribution.choices)
    if isinstance(distribution, IntDistribution):
        return trial.suggest_int(name, **vars(distribution))
    return trial.suggest_float(name, **vars(distribution))
