"""Does quick effort rank hybrids as a schedule five times as long does? It resumes.

    python -m benchmarks.effort DATA SCRATCH [--draws 0] [--times 5]

A dozen hybrids with a new stage are drawn as a default search draws them, but on the plain images.
Each is trained on a draw's `search` rows and scored by macro-F1 on its `test` rows: at quick
effort, with that many times the epochs, and at quick effort from the papers' random start.
"""

import argparse
import json
from itertools import count, islice
from pathlib import Path

import pcsearch

# isort: split
import numpy as np
import optuna
from scipy.stats import spearmanr

from benchmarks.suite import TASKS, Draw, with_error
from pcsearch.config.space import load_space
from pcsearch.features.extractor import Extractor
from pcsearch.models.cost import training_gflop
from pcsearch.search.sampler import Sampler
from pcsearch.training.fitting import fit_once

HYBRIDS = 12


def drawn_hybrids():
    space = load_space("default")
    sampler = Sampler(space, effort="quick", seed=0, classes=2)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    pairs = [kind for kind in space.kinds() if {"M", "T"} & set(kind.values())]
    for number in count():
        fixed = pairs[number % len(pairs)] | {"clahe": False, "augmentation": "none"}
        draws = (sampler.candidate(study.ask(), fixed)[0] for _ in count())
        yield next(one for one in draws if training_gflop(one, 2) <= space.quick.max_gflop)


def schedules(quick: pcsearch.Candidate, times: int) -> dict[str, pcsearch.Candidate]:
    recipe = quick.training
    longer = [phase.changed(epochs=times * phase.epochs) for phase in recipe.phases]
    return {
        "quick": quick,
        "longer": quick.changed(training=recipe.changed(phases=longer)),
        "random start": quick.changed(
            network=quick.network.changed(ridge=None), training=recipe.changed(crop=1)
        ),
    }


def scores_on(draw: Draw, candidates: list[dict], extractor: Extractor) -> list[list[float]]:
    """Hybrids × schedules."""

    def score(candidate: pcsearch.Candidate) -> float:
        fitted = fit_once(extractor, candidate, draw.everything.samples, draw.searched)
        return draw.macro_f1(fitted.probabilities(draw.tested).argmax(1))

    return [[score(candidate) for candidate in each.values()] for each in candidates]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--draws", nargs="+", type=int, default=[0])
    parser.add_argument("--times", type=int, default=5)
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    folder = arguments.scratch / f"effort-{load_space('default').digest()[:6]}-{arguments.times}"
    folder.mkdir(parents=True, exist_ok=True)
    candidates = [schedules(one, arguments.times) for one in islice(drawn_hybrids(), HYBRIDS)]
    extractor, results = Extractor.start(), []
    for task in TASKS:
        for number in arguments.draws:
            draw = Draw(arguments.data / "suite" / f"{task}.csv", number)
            if not (saved := folder / f"{draw.name}.json").exists():
                saved.write_text(json.dumps(scores_on(draw, candidates, extractor)))
            results.append(json.loads(saved.read_text()))

    quick, longer, random_start = np.array(results).transpose(2, 0, 1)  # each draws × hybrids
    print("| Hybrid | Quick | Longer | Quick, from a random start |\n|---|---|---|---|")
    for at, each in enumerate(candidates):
        means = (f"{scores[:, at].mean():.3f}" for scores in (quick, longer, random_start))
        print(f"| {each['quick'].network} | {' | '.join(means)} |")
    for name, other in (("longer", longer), ("a random start", random_start)):
        within = np.nanmean([spearmanr(*pair)[0] for pair in zip(quick, other, strict=True)])
        print(
            f"Quick less {name}: {with_error((quick - other).mean(1))}. Their rank correlation is "
            f"{spearmanr(quick.mean(0), other.mean(0))[0]:.2f} over all draws, and on average "
            f"{within:.2f} within one."
        )


if __name__ == "__main__":
    main()
