"""Replay pruning and sampling on a table of fully scored candidates that record.py made.

python -m benchmarks.replay benchmarks/recorded/oral-400x.jsonl
"""

import argparse
import json
from pathlib import Path

import numpy as np
import optuna
from optuna.trial import TrialState

from pcsearch.config.points import CandidateBuilder
from pcsearch.config.space import load_space
from pcsearch.evaluation.scores import FoldResult, Scores
from pcsearch.search.pruning import should_prune
from pcsearch.search.sampler import BLIND_TRIALS, Sampler
from pcsearch.study.trials import CANDIDATE_KEY, Trial

TRIALS = 200
SPACE = load_space("paper")
BUILDER = CandidateBuilder(SPACE, "quick", 0, None)
DISTRIBUTIONS = SPACE.distributions("quick")


class Table:
    def __init__(self, file: Path) -> None:
        self.rows = [json.loads(line) for line in file.read_text().splitlines()]
        self.folds = np.array([row["fold_f1"] for row in self.rows])
        self.f1 = self.folds.mean(1)
        # The median leaves out filling the cache, which falls on whichever candidate comes first.
        self.fold_seconds = np.median([row["fold_seconds"] for row in self.rows], axis=1)
        self.points = np.array([position(row["params"]) for row in self.rows])

    def folds_trained(self, row: int, complete: list[int]) -> int:
        if len(complete) < BLIND_TRIALS:
            return self.folds.shape[1]
        rivals, scores = self.folds[complete].tolist(), self.folds[row].tolist()
        stops = (k for k in range(1, len(scores)) if should_prune(scores[:k], rivals))
        return next(stops, len(scores))

    def trial(self, number: int, row: int, folds: int) -> Trial:
        found = self.rows[row]
        params = found["params"]
        candidate = BUILDER.candidate(params.get)
        stored = optuna.trial.create_trial(
            state=TrialState.COMPLETE if folds == self.folds.shape[1] else TrialState.PRUNED,
            value=0,
            params=params,
            distributions={name: DISTRIBUTIONS[name] for name in params},
            user_attrs={"gflop": found["gflop"], "blind": number < BLIND_TRIALS},
            system_attrs={CANDIDATE_KEY: candidate.model_dump(mode="json")},
        )
        stored.number = number
        pairs = list(zip(found["fold_f1"], found["fold_log_loss"], strict=True))[:folds]
        # The table has no MCC, so every candidate is taken to have some skill.
        metrics = ({"f1": f1, "log_loss": loss, "mcc": 1} for f1, loss in pairs)
        results = (FoldResult(0, np.eye(2), own, 0, 0) for own in metrics)
        return Trial(stored, Scores(results))


def position(params: dict) -> list[float]:
    """Each dimension from 0 to 1, an unused one at 0.5, and different stages far apart."""
    point = []
    for name, distribution in DISTRIBUTIONS.items():
        value = params.get(name)
        if name in ("stage2", "stage3"):
            point += [2.0 * (value == block) for block in "DMT"]
        elif value is None:
            point.append(0.5)
        elif hasattr(distribution, "choices"):
            point.append(distribution.choices.index(value) / (len(distribution.choices) - 1))
        else:
            scale = np.log if distribution.log else float
            low, high = scale(distribution.low), scale(distribution.high)
            point.append((scale(value) - low) / (high - low))
    return point


def random_search(table: Table, seed: int) -> dict:
    drawn = np.random.default_rng(seed).permutation(len(table.rows))[:TRIALS]
    complete, trained = [], []
    for row in drawn:
        trained.append(table.folds_trained(row, complete))
        complete += [row] * (trained[-1] == table.folds.shape[1])
    ranks = np.sort(table.f1[drawn])[::-1]
    return {
        "best": ranks[0],
        "kept a top 3": table.f1[complete].max() >= ranks[2],
        "kept the best": table.f1[complete].max() == ranks[0],
        "complete": len(complete),
        "folds": np.mean(trained),
        "seconds": table.fold_seconds[drawn].sum() * table.folds.shape[1],
        "pruned seconds": table.fold_seconds[drawn] @ trained,
    }


def seconds_to_reach(table: Table, target: float, seed: int) -> float:
    """The real sampler and pruner. Each proposal becomes the nearest row that is not yet used."""
    sampler = Sampler(SPACE, effort="quick", seed=seed, classes=2)
    trials, used, complete, seconds = [], [], [], 0.0
    for number in range(TRIALS):
        distance = np.abs(table.points - position(sampler.propose(trials)[1])).sum(1)
        distance[used] = np.inf
        used.append(row := int(distance.argmin()))
        folds = table.folds_trained(row, complete)
        seconds += folds * table.fold_seconds[row]
        trials.append(table.trial(number, row, folds))
        if trials[-1].complete:
            complete.append(row)
            if table.f1[row] >= target:
                return seconds
    return np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--searches", type=int, default=21)
    arguments = parser.parse_args()
    table = Table(arguments.table)
    runs = [random_search(table, seed) for seed in range(1000)]
    mean = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
    print(f"{len(table.rows)} candidates; 1,000 replays of {TRIALS} in random order")
    print(
        f"Pruning keeps a top 3 in {mean['kept a top 3']:.1%}, "
        f"the best in {mean['kept the best']:.1%}"
    )
    print(
        f"It trains {mean['folds']:.2f} folds a trial and completes {mean['complete']:.0f} trials"
    )
    target = np.quantile([run["best"] for run in runs], 0.5, method="higher")
    times = np.array([seconds_to_reach(table, target, seed) for seed in range(arguments.searches)])
    print(f"Random search's median best is {target:.4f}, after {mean['seconds']:.0f} s of training")
    print(f"Ours reaches it in {np.isfinite(times).sum()} of {len(times)} searches")
    for name, key in (("random search", "seconds"), ("pruned random search", "pruned seconds")):
        print(
            f"Our median time ÷ that of {name}: {np.median(times) / mean[key]:.2f} "
            f"(at most half in {(times <= mean[key] / 2).sum()})"
        )


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    main()
