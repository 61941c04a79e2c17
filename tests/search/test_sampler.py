from collections import Counter

import numpy as np
import optuna

from pcsearch.config.space import load_space
from pcsearch.evaluation.scores import FoldResult, Scores
from pcsearch.search.pruning import rivals_of
from pcsearch.search.sampler import Sampler
from pcsearch.study.trials import CANDIDATE_KEY, Trial


def test_every_pair_of_stages_is_searched_although_linear_heads_win(monkeypatch):
    # Counting the arithmetic of every draw would take most of a minute.
    monkeypatch.setattr(Sampler, "_affordable", lambda *_: True)
    space = load_space("default")
    sampler = Sampler(space, effort="quick", seed=0, classes=2)
    distributions, trials = space.distributions("quick"), []
    for number in range(170):
        candidate, params = sampler.propose(trials)
        stored = optuna.trial.create_trial(
            value=0,
            params=params,
            distributions={name: distributions[name] for name in params},
            user_attrs={"gflop": 1, "blind": sampler.is_blind(number)},
            system_attrs={CANDIDATE_KEY: candidate.model_dump(mode="json")},
        )
        stored.number = number
        metrics = {"f1": 0.9 if candidate.is_solved else 0.6, "log_loss": 1, "mcc": 1}
        trials.append(Trial(stored, Scores([FoldResult(0, np.eye(2), metrics, 0, 0)])))

    hybrids = [trial.stored.params for trial in trials if "stage2" in trial.stored.params]
    pairs = Counter(params["stage2"] + params["stage3"] for params in hybrids)
    assert len(pairs) == 9 and min(pairs.values()) >= 8
    assert len({params["stage2_width"] for params in hybrids if params["stage2"] == "M"}) > 3
    assert len(hybrids) < 100  # TPE has spent its own turns on the winners
    trained = [trial for trial in trials if not trial.candidate.is_solved]
    assert rivals_of(trials[-1], trials, "f1") == [[0.6]] * len(trained)
    assert all(trial.blind for trial in trained[:64])
