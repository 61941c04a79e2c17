"""Proposing the next candidate with Optuna's TPE.

TPE runs on an in-memory copy of the searched trials. Baselines therefore never reach it, proposals
that are repeats or over budget leave no trace in the study, and a search depends only on its seed.
"""

import itertools
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import TrialState

from pcsearch.candidate import Candidate, Effort
from pcsearch.models.networks import training_gflop
from pcsearch.search.space import Params, Space
from pcsearch.search.trials import Trial, searched_study

RANDOM_TRIALS = 18
COST_WEIGHT = 1.0
_TPE_ATTEMPTS = 8
_RANDOM_ATTEMPTS = 1000


class Sampler:
    def __init__(self, space: Space, *, effort: Effort, seed: int, classes: int) -> None:
        self._space, self._effort, self._seed, self._classes = space, effort, seed, classes
        self._distributions = space.distributions(effort)

    def propose(self, searched: Sequence[Trial]) -> tuple[Candidate, Params] | None:
        """A candidate that is new and within budget, or None if the space has no more."""
        tried = [trial.candidate for trial in searched]
        limit = self._space.budget(self._effort).max_gflop
        for candidate, params in self._draws(searched):
            affordable = limit is None or training_gflop(candidate, self._classes) <= limit
            if affordable and candidate not in tried:
                return candidate, params
        return None

    def _draws(self, searched: Sequence[Trial]) -> Iterator[tuple[Candidate, Params]]:
        seed = int(np.random.default_rng([self._seed, len(searched)]).integers(2**32))
        if len(searched) >= RANDOM_TRIALS:
            study = searched_study(searched, self._distributions, f1_per_gflop=_price(searched))
            with warnings.catch_warnings(action="ignore"):
                study.sampler = optuna.samplers.TPESampler(
                    seed=seed, multivariate=True, group=True, constant_liar=False
                )
            for _ in range(_TPE_ATTEMPTS):
                trial = study.ask()
                yield self.candidate(trial, {})
                # Refused: count it among the worst, so that the next draw moves away.
                study.tell(trial, state=TrialState.PRUNED)
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        if len(searched) < RANDOM_TRIALS:
            # The random start walks through the stage pairs, so that each is tried.
            pairs = list(itertools.product(self._space.stage2.block, self._space.stage3.block))
            fixed = dict(zip(("stage2", "stage3"), pairs[len(searched) % len(pairs)], strict=True))
            yield from (self.candidate(study.ask(), fixed) for _ in range(_RANDOM_ATTEMPTS))
        yield from (self.candidate(study.ask(), {}) for _ in range(_RANDOM_ATTEMPTS))

    def candidate(self, trial: optuna.Trial, fixed: Params) -> tuple[Candidate, Params]:
        params: Params = {}

        def pick(name: str) -> object:
            params[name] = fixed.get(name) or _suggest(trial, name, self._distributions[name])
            return params[name]

        return self._space.candidate(pick, effort=self._effort, seed=self._seed), params


def _price(searched: Sequence[Trial]) -> float:
    """F1 that TPE is charged for a GFLOP, so that it spends time only where that pays.

    A typical random candidate costs COST_WEIGHT standard deviations of the complete trials' F1.
    The leaderboard knows nothing of this.
    """
    scores = [trial.scores.f1 for trial in searched if trial.complete]
    typical = np.mean([trial.gflop for trial in searched[:RANDOM_TRIALS]])
    return float(COST_WEIGHT * np.std(scores) / typical) if scores else 0.0


def _suggest(trial: optuna.Trial, name: str, distribution: BaseDistribution) -> object:
    if isinstance(distribution, CategoricalDistribution):
        return trial.suggest_categorical(name, distribution.choices)
    if isinstance(distribution, IntDistribution):
        return trial.suggest_int(name, **vars(distribution))
    return trial.suggest_float(name, **vars(distribution))
