"""The recommended model beside a DINOv2 probe, on the suite's tasks. It resumes.

    python -m benchmarks.suite DATA SCRATCH [--trials 200] [--space default] [--draws 0 1 2 3 4]

Each draw is a real search on its `search` rows, and the model that it recommends is scored on its
`test` rows. Features are stored, so only the first design pays for them. `--against NAME` compares
with an earlier design, by the name that it printed, in place of the probe.

Design on draws 0 to 4. Draws 5 to 9 are for final figures, and nothing may be chosen by them.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import pcsearch

# isort: split
import numpy as np
from sklearn.metrics import f1_score

from benchmarks import probe
from pcsearch.config.space import load_space
from pcsearch.data.cohort import Cohort
from pcsearch.features.extractor import Extractor
from pcsearch.files import write_csv
from pcsearch.reporting.wording.verdict import verdict
from pcsearch.study.recommending import recommended
from pcsearch.training.fitting import fit_once

TASKS = ["oral", "colorectal", "lung", "glands", "biopsies", "grade", "polyp"]


class Draw:
    """One task's images, with the rows that one draw searches and those that it tests."""

    def __init__(self, table: Path, number: int) -> None:
        self.name = f"{table.stem}-{number}"
        source = pcsearch.Data(path=table, where={f"draw{number}": "search"})
        to_search = pcsearch.check(source, purpose="train").cohort
        # Some draws have fewer than five slides, and `run` then asks for fewer folds.
        self.source = source.changed(folds=min(5, len(set(to_search.groups))))
        self.everything: Cohort = pcsearch.check(table, purpose="train").cohort
        searched = np.isin(self.everything.names, to_search.names)
        self.searched, self.tested = np.flatnonzero(searched), np.flatnonzero(~searched)

    def macro_f1(self, answers: np.ndarray) -> float:
        return f1_score(self.everything.labels[self.tested], answers, average="macro")

    def shuffled(self, table: Path) -> pcsearch.Data:
        """The searched rows, with labels that mean nothing."""
        cohort, rows = self.everything, self.searched
        labels = np.random.default_rng(list(self.name.encode())).permutation(cohort.labels[rows])
        lines = [
            (cohort.images[row].path.resolve(), cohort.classes[label], cohort.groups[row])
            for row, label in zip(rows, labels, strict=True)
        ]
        write_csv(table, [("image", "label", "group"), *lines])
        return pcsearch.Data(path=table, group="group", folds=self.source.folds)


def probe_score(draw: Draw, table: Path, scratch: Path) -> float:
    stored = scratch / f"probe-{table.stem}.npy"
    if not stored.exists():
        np.save(stored, probe.features([image.path for image in draw.everything.images]))
    features, labels = np.load(stored), draw.everything.labels
    head = probe.head().fit(features[draw.searched], labels[draw.searched])
    return draw.macro_f1(head.predict(features[draw.tested]))


def our_scores(draw: Draw, folder: Path, arguments: argparse.Namespace) -> dict:
    """The test scores and the headline. With shuffled labels, the truth is chance."""
    source = draw.shuffled(folder / f"{draw.name}.csv") if arguments.shuffled else draw.source
    study = pcsearch.run(
        source,
        study=draw.name,
        root=folder,
        trials=arguments.trials,
        space=arguments.space,
        baselines="none",
    )
    estimate = pcsearch.estimate(study)
    headline, low, high = estimate.with_interval
    if arguments.shuffled:
        chance = estimate.no_skill["balanced_accuracy"]
        above = estimate.corrected["balanced_accuracy"] - chance
        return {"above_chance": above, "verdict": verdict(study, estimate).kind}
    candidate, cohort = recommended(study).candidate(), draw.everything
    fitted = fit_once(Extractor.start(), candidate, cohort.samples, draw.searched)
    answers = fitted.probabilities(draw.tested).argmax(1)
    truth = macro_f1 = draw.macro_f1(answers)
    if (positive := study.settings.positive_index) is not None:
        truth = f1_score(cohort.labels[draw.tested] == positive, answers == positive)
    return {"macro_f1": macro_f1, "bias": headline - truth, "holds": float(low <= truth <= high)}


def with_error(values: np.ndarray) -> str:
    """The mean of tasks × draws, and its standard error from how each task's draws vary."""
    values = np.atleast_2d(values)
    if values.shape[1] < 2:
        return f"{values.mean():+.3f}"
    error = np.sqrt((values.var(axis=1, ddof=1) / values.shape[1]).sum()) / len(values)
    return f"{values.mean():+.3f} ± {error:.3f}"


def report(tasks: list[str], results: list[list[dict]], rival: str) -> None:
    def table(key: str) -> np.ndarray:
        return np.array([[result[key] for result in draws] for draws in results])

    if "above_chance" in results[0][0]:
        print(f"Corrected balanced accuracy, less chance: {with_error(table('above_chance'))}")
        print(f"Verdicts: {dict(Counter(table('verdict').ravel().tolist()))}")
        return
    ours, theirs = table("macro_f1"), table("rival")
    print(f"| Task | Ours | {rival} | Paired difference |\n|---|---|---|---|")
    for name, one, other in [*zip(tasks, ours, theirs, strict=True), ("all", ours, theirs)]:
        print(f"| {name} | {one.mean():.3f} | {other.mean():.3f} | {with_error(one - other)} |")
    print(f"Our error is {(1 - ours.mean()) / (1 - theirs.mean()):.2f} of theirs.")
    print(
        f"The headline's bias is {with_error(table('bias'))}, and its interval holds the test "
        f"score in {table('holds').mean():.0%} of {ours.size} draws."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--draws", nargs="+", type=int, default=range(5))
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--space", default="default")
    parser.add_argument("--against", help="an earlier design's name")
    parser.add_argument("--shuffled", action="store_true", help="score the headline on noise")
    arguments = parser.parse_args()
    digest = load_space(arguments.space).digest()[:6]
    design = f"{Path(arguments.space).stem}-{digest}-{arguments.trials}"
    if arguments.shuffled:
        design += "-shuffled"
    folder = arguments.scratch / design
    folder.mkdir(parents=True, exist_ok=True)
    print(f"The design {design}, by test macro-F1")

    results = []
    for task in arguments.tasks:
        table = arguments.data / "suite" / f"{task}.csv"
        results.append([])
        for number in arguments.draws:
            draw = Draw(table, number)
            if not (saved := folder / f"{draw.name}.json").exists():
                saved.write_text(json.dumps(our_scores(draw, folder, arguments)))
            result = json.loads(saved.read_text())
            if arguments.against:
                other = arguments.scratch / arguments.against / saved.name
                result["rival"] = json.loads(other.read_text())["macro_f1"]
            elif not arguments.shuffled:
                result["rival"] = probe_score(draw, table, arguments.scratch)
            results[-1].append(result)
    report(arguments.tasks, results, arguments.against or "The probe")


if __name__ == "__main__":
    main()
