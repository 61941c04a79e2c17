"""Workers and bookkeeping, with the real sampler and storage and folds that only sleep.

    python -m benchmarks.scale IMAGES SCRATCH --storage URL [workers] [bookkeeping]

The scores are random. A study is added to the database for each measurement.
"""

import argparse
import math
import multiprocessing
import time
import uuid
from pathlib import Path

import pcsearch

# isort: split
import numpy as np
import torch
import torch._dynamo  # torch imports it on first use; here it is part of starting up

from pcsearch.evaluation.metrics import score
from pcsearch.evaluation.scores import FoldResult
from pcsearch.features.extractor import Extractor
from pcsearch.search.agenda import Agenda
from pcsearch.search.pretraining_plan import PretrainingPlan
from pcsearch.search.workers import runner


def sleeping(seconds: float):
    def score_folds(extractor, candidate, samples, splits, *, start):
        rng = np.random.default_rng(int(candidate.digest(), 16))
        for fold in range(start, len(splits)):
            labels = samples.labels[splits[fold][1]]
            guesses = rng.dirichlet(np.ones(len(samples.classes)), len(labels))
            probabilities = 0.8 * guesses + 0.2 * np.eye(len(samples.classes))[labels]
            time.sleep(seconds / len(splits))
            metrics = score(labels, probabilities, positive=samples.positive_index)
            yield [FoldResult(fold, probabilities, metrics, len(labels), seconds)]

    return score_folds


def work(place: dict, name: str, trials: int, seconds: float, barrier=None) -> None:
    torch.set_num_threads(1)
    # Never pruned, so that every trial sleeps as long and writes as much.
    runner.score_folds, runner.should_prune = sleeping(seconds), lambda *_: False
    study, extractor = pcsearch.open_study(name, **place), Extractor.start("cpu")
    settings = study.settings
    starts, agenda = (
        PretrainingPlan(extractor, settings, place["root"]),
        Agenda(settings, trials, 0),
    )
    worker = runner.Runner(study, pcsearch.check(settings.data).cohort, extractor, starts, agenda)
    if barrier:
        barrier.wait()
    worker.run(math.inf)


def new_study(images: Path, place: dict) -> str:
    name = f"scale-{uuid.uuid4().hex[:8]}"
    pcsearch.run(images, study=name, trials=0, baselines="none", effort="quick", **place)
    return name


def workers(arguments, place: dict) -> None:
    name, count = new_study(arguments.images, place), arguments.workers
    trials, context = count * arguments.rounds, multiprocessing.get_context("spawn")
    barrier = context.Barrier(count + 1)
    task = (place, name, trials, arguments.seconds, barrier)
    processes = [context.Process(target=work, args=task) for _ in range(count)]
    for process in processes:
        process.start()
    barrier.wait()
    began = time.time()
    for process in processes:
        process.join()
    found = pcsearch.open_study(name, **place).trials()
    seconds = max(trial.stored.datetime_complete.timestamp() for trial in found) - began
    ideal = trials * arguments.seconds / count
    print(
        f"{count} workers, {sum(t.complete for t in found)} of {trials} trials of "
        f"{arguments.seconds:g} s: {seconds:.1f} s from when all had started, "
        f"{ideal / seconds:.0%} of linear"
    )


def bookkeeping(arguments, place: dict) -> None:
    name = new_study(arguments.images, place)
    work(place, name, arguments.trials, 0)
    ends = [t.stored.datetime_complete for t in pcsearch.open_study(name, **place).trials()]
    for mark in sorted({n for n in (200, 1000, arguments.trials) if 50 < n <= len(ends)}):
        each = (ends[mark - 1] - ends[mark - 51]).total_seconds() / 50
        print(f"Bookkeeping over the 50 trials up to {mark}: {each:.3f} s a trial")
    began = time.perf_counter()
    pcsearch.estimate(pcsearch.open_study(name, **place))
    print(f"Opening that study and estimating: {time.perf_counter() - began:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="*", default=["workers", "bookkeeping"])
    parser.add_argument("--storage")
    parser.add_argument("--workers", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=20, help="trials for each worker")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--trials", type=int, default=2000)
    arguments = parser.parse_intermixed_args()
    for part in arguments.parts:
        measure = {"workers": workers, "bookkeeping": bookkeeping}[part]
        measure(arguments, {"root": arguments.scratch, "storage": arguments.storage})


if __name__ == "__main__":
    main()
