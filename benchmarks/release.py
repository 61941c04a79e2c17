"""This pcsearch beside an earlier release, each in a fresh process. Linux only.

    git worktree add ../release 8a0c360
    python -m benchmarks.release DATA SCRATCH ../release [PART ...]

DATA holds oral/, colorectal/, glas/ and lc25000/.
"""

import argparse
import csv
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from benchmarks.processes import ROOT, Run, python

PARTS = ["stored", "heads", "hybrids", "saved"]
DINO = "vit_small_patch14_dinov2.lvd142m"


@dataclass(frozen=True)
class Contender:
    """Its commands share one cache, which `start_cold` empties."""

    name: str
    source: Path
    folder: Path

    def __call__(self, *arguments: object) -> Run:
        cache = self.folder / "cache"
        return python("pcsearch", *arguments, folder=self.folder, cache=cache, source=self.source)

    def start_cold(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)

    def feature_files(self) -> set[Path]:
        return set(self.folder.glob("cache/features/*/*"))

    def write_space(self, name: str, **backbones: object) -> str:
        """A space of backbones alone, in the format that both versions read."""
        space = yaml.safe_load((ROOT / "tests/saved/v1/space.yaml").read_text())
        space["quick"]["max_gflop"] = None
        space |= {"hybrids": False, "class_weights": [False, True]}
        space["backbones"] = {"names": DINO, "size": 224} | backbones
        (self.folder / name).write_text(yaml.safe_dump(space))
        return name


class Benchmark:
    def __init__(self, data: Path, scratch: Path, release: Path) -> None:
        self.data = data
        self.oral = ["--data", data / "oral/search", "--where", "magnification=400x"]
        self.old = Contender("release", release, scratch / "release")
        self.new = Contender("this", ROOT, scratch / "this")

    def stored(self) -> None:
        """A second `cv`, and `train` after `run`, of frozen DINOv2-small on 200 images."""
        data = ["--data", self.data / "colorectal/search"]
        for pcsearch in (self.old, self.new):
            pcsearch.start_cold()
            space = pcsearch.write_space("space.yaml")
            pcsearch("run", *data, "--space", space, "--trials", 1, "--baselines", "none")
            pcsearch("export")
            before = pcsearch.feature_files()
            train = pcsearch("train", "best.yaml", *data)
            # Every pass through the backbone writes to the store.
            passed = not before or pcsearch.feature_files() != before
            print(f"{pcsearch.name}: train after run {train.seconds:.1f} s, passes again: {passed}")
            shutil.rmtree(pcsearch.folder / "cache")
            first, second = (pcsearch("cv", "best.yaml", *data, "--json") for _ in range(2))
            equal = all(first.json()[key] == second.json()[key] for key in ("fold_f1", "log_loss"))
            print(
                f"{pcsearch.name}: cv {first.seconds:.1f} s, again {second.seconds:.1f} s "
                f"({second.seconds / first.seconds:.2f}), equal scores: {equal}"
            )

    def heads(self) -> None:
        """The whole command, for 100 logistic heads, after one trial has stored the features."""
        sets = {
            "97 images": self.oral,
            "2,300 images": ["--data", self.data / "lc25000", "--group", "source_tile"],
        }
        for title, data in sets.items():
            for pcsearch in (self.old, self.new):
                pcsearch.start_cold()
                space = pcsearch.write_space(
                    "space.yaml",
                    cut=[3, 4],
                    pooling=["average", "moments", "pyramid"],
                    logistic_c={"low": 0.03, "high": 30, "log": True},
                )
                options = [*data, "--space", space, "--baselines", "none"]
                if pcsearch is self.new:
                    whole = pcsearch.write_space("whole.yaml")
                    pcsearch("run", *data, "--space", whole, "--baselines", "none", "--trials", 1)
                run = pcsearch("run", *options, "--study", "heads", "--trials", 100)
                trials = pcsearch("show", "--study", "heads", "--json").json()["trials"]
                folds = sum(len(trial["fold_f1"]) for trial in trials)
                print(
                    f"{pcsearch.name}, {title}: {run.seconds:.1f} s, {folds} folds, "
                    f"{run.peak_gb:.2f} GB"
                )

    def hybrids(self) -> None:
        """The 18 random hybrids and the six hybrid baselines, cold. None of them is pruned."""
        runs, work = [], []
        for pcsearch in (self.old, self.new):
            pcsearch.start_cold()
            space = self.old.source / "search_spaces/default.yaml"
            options = ["--space", space, "--trials", 18, "--baselines", "2024", "--effort", "quick"]
            runs.append(pcsearch("run", *self.oral, *options))
            trials = pcsearch("show", "--json").json()["trials"]
            work.append([(t["network"], t["params"], len(t["fold_f1"])) for t in trials])
            baselines = sum(trial["seconds"] for trial in trials if trial["baseline"])
            searched = sum(trial["seconds"] for trial in trials) - baselines
            print(
                f"{pcsearch.name}: {runs[-1].seconds:.0f} s (trials {searched:.0f}, baselines "
                f"{baselines:.0f}), {runs[-1].peak_gb:.2f} GB, "
                f"mean F1 {np.mean([trial['f1'] for trial in trials]):.3f}"
            )
        print(f"{runs[0].seconds / runs[1].seconds:.2f}× as fast; same work: {work[0] == work[1]}")

    def saved(self) -> None:
        """The release searches and trains on real images. This version resumes and predicts."""
        old = self.old
        old.start_cold()
        new = Contender("this", ROOT, old.folder)
        few, others = old.folder / "few", old.folder / "others"
        for label in ("benign", "malignant"):
            files = sorted((self.data / "glas" / label).iterdir())
            for folder, chosen in ((few / label, files[:8]), (others / label, files[8:16])):
                folder.mkdir(parents=True)
                for file in chosen:
                    shutil.copy(file, folder)
        data = ["--data", few, "--folds", 2]
        old("run", *data, "--space", "wide", "--trials", 6, "--baselines", "I+D+D+M,DenseNet+KNN")
        for trial in (0, 2, 5, "I+D+D+M", "DenseNet+KNN"):
            old("export", "--trial", trial, "--force")
            old("train", "best.yaml", "--data", few, "--force")
            tables = []
            for pcsearch in (old, new):
                pcsearch("predict", "model", others, "--force")
                with (old.folder / "predictions.csv").open(encoding="utf-8-sig") as file:
                    tables.append([float(row["p_benign"]) for row in csv.DictReader(file)])
            print(f"Trial {trial}: predictions differ by {np.abs(np.subtract(*tables)).max():.1e}")
        new("run", *data, "--trials", 7)
        print("Resumed:", [trial["state"] for trial in new("show", "--json").json()["trials"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "scratch", "release"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    benchmark = Benchmark(arguments.data, arguments.scratch, arguments.release)
    for part in arguments.parts:
        getattr(benchmark, part)()


if __name__ == "__main__":
    main()
