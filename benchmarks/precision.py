"""How far a saved model, in float32, is from the probabilities that its folds were scored with.

    python -m benchmarks.precision DATA SCRATCH

Each candidate is fitted to one split of each task, and predicts its scored images both
ways. Where the machine has no fast bfloat16, the two are the same arithmetic.
"""

import argparse
from pathlib import Path

import pcsearch

# isort: split
import numpy as np

from pcsearch.config.points import CandidateBuilder
from pcsearch.config.space import load_space
from pcsearch.data.training_record import TrainingRecord
from pcsearch.evaluation.calibration import calibrated, fit_temperature
from pcsearch.features.extractor import Extractor
from pcsearch.inference.saved import save_model
from pcsearch.training.crossval import score_all_folds
from pcsearch.training.final import model_card
from pcsearch.training.fitting import fit_once

TASKS = ("oral", "grade")
BASELINES = ("I+D+D+M", "I+D+D+T", "DenseNet-201", "DenseNet+KNN", "LeNet-SE")


def candidates() -> dict[str, pcsearch.Candidate]:
    space = load_space("wide")
    builder = CandidateBuilder(space, "quick", 0, None)
    chosen = {}
    heads = {
        "": {},  # the shipped start, and then two that are more easily moved
        ", C 1": {"head": "logistic", "pooling": "pyramid", "logistic_c": 1},
        ", C 30": {"head": "logistic", "pooling": "average", "logistic_c": 30},
    }
    for name in space.networks[1:4]:
        for suffix, head in heads.items():
            candidate = builder.candidate((space.starts[0] | {"network": name} | head).get)
            chosen[f"{candidate.network}{suffix}"] = candidate
    return chosen | {name: pcsearch.baseline(name, effort="quick") for name in BASELINES}


def gaps(extractor: Extractor, candidate: pcsearch.Candidate, cohort, folder: Path) -> list[float]:
    """The largest difference in probability: as fitted, and after calibrating as `export` does."""
    samples, (training, scored) = cohort.samples, cohort.splits[0]
    fitted = fit_once(extractor, candidate, samples, training)
    save_model(folder, model_card(fitted, cohort), fitted.networks(), TrainingRecord.of(cohort))
    served = pcsearch.load_model(folder).predict([cohort.images[row].path for row in scored])
    both = fitted.probabilities(scored), served.probabilities
    temperature = 1.0
    if candidate.is_solved:
        scores = score_all_folds(extractor, candidate, samples, cohort.splits)
        labels = np.concatenate([samples.labels[rows] for _, rows in cohort.splits])
        out_of_fold = np.concatenate([fold.probabilities for fold in scores])
        temperature = fit_temperature(labels, out_of_fold).temperature
    return [np.ptp([calibrated(one, t) for one in both], axis=0).max() for t in (1, temperature)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    arguments = parser.parse_args()
    extractor = Extractor.start()
    tables = (arguments.data / "suite" / f"{task}.csv" for task in TASKS)
    cohorts = [
        pcsearch.check(pcsearch.Data(path=table, where={"draw0": "search"}, folds=2)).cohort
        for table in tables
    ]
    print(f"On {extractor.runtime}: the largest gap, and with a solved head's calibration")
    for name, candidate in candidates().items():
        each = [gaps(extractor, candidate, one, arguments.scratch / "model") for one in cohorts]
        raw, with_calibration = np.max(each, axis=0)
        print(f"{name}: {raw:.4f}, {with_calibration:.4f}", flush=True)


if __name__ == "__main__":
    main()
