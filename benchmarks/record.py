"""Score random candidates of the `paper` space on every fold, for replay.py. It resumes.

python -m benchmarks.record IMAGES TABLE.jsonl --where magnification=400x --candidates 400
"""

import argparse
import json
from pathlib import Path

import optuna

from pcsearch.config.space import load_space
from pcsearch.data.checks import check
from pcsearch.data.source import Data
from pcsearch.features.extractor import Extractor
from pcsearch.models.cost import training_gflop
from pcsearch.search.sampler import Sampler
from pcsearch.training.crossval import score_all_folds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("table", type=Path)
    parser.add_argument("--where", action="append", default=[])
    parser.add_argument("--candidates", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0, help="another seed draws other candidates")
    arguments = parser.parse_args()
    cohort = check(Data(path=arguments.images, where=dict(w.split("=") for w in arguments.where)))
    space, extractor, classes = load_space("paper"), Extractor.start(), len(cohort.classes)
    sampler = Sampler(space, effort="quick", seed=0, classes=classes)
    arguments.table.touch()
    for number in range(len(arguments.table.read_text().splitlines()), arguments.candidates):
        draws = optuna.create_study(
            sampler=optuna.samplers.RandomSampler(arguments.seed * 10**6 + number)
        )
        while True:
            candidate, params = sampler.candidate(draws.ask(), {})
            if (gflop := training_gflop(candidate, classes)) <= space.quick.max_gflop:
                break
        scores = score_all_folds(extractor, candidate, cohort.samples, cohort.splits)
        row = {
            "params": params,
            "gflop": round(gflop, 4),
            "fold_f1": [round(f1, 5) for f1 in scores.fold_f1],
            "fold_log_loss": [round(fold.metrics["log_loss"], 4) for fold in scores],
            "fold_seconds": [round(fold.seconds, 3) for fold in scores],
        }
        with arguments.table.open("a") as table:
            print(json.dumps(row), file=table)


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    main()
