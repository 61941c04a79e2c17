"""pcsearch beside its opponents, each in a fresh process with a cold cache. Linux only.

    python -m benchmarks.speed DATA SCRATCH [PART ...]

DATA holds oral/, colorectal/ and lc25000/. A GPU is used if there is one, at full effort.
"""

import argparse
import re
import shutil
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path

from benchmarks import made_images
from benchmarks.processes import Run, peak_gb_so_far, python
from pcsearch import Data, check
from pcsearch.files import write_csv

HYBRIDS = ["I+D+D+M", "I+D+D+T", "I+D+T+T", "I+D+M+T", "I+D+T+M", "I+D+M+M"]
PARTS = [
    "search",
    "recipe",
    "predict",
    "first",
    "recommended",
    "audit",
    "quality",
    "commands",
    "reading",
    "large",
    "pretrain",
]


class Benchmark:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.data, self.scratch = arguments.data.resolve(), arguments.scratch.resolve()
        self.trials = arguments.trials
        self.size = ("--trials", arguments.trials, "--baselines", arguments.baselines)
        self.oral = [self.data / "oral/search", "--where", "magnification=400x"]

    def run(self, module: str, *arguments: object, **options) -> Run:
        return python(module, *arguments, folder=self.scratch, **options)

    def pcsearch(self, *arguments: object, **options) -> Run:
        return self.run("pcsearch", *arguments, **options)

    def new_study(self, name: str, *arguments: object, **options) -> tuple[Run, dict]:
        shutil.rmtree(self.scratch / "studies" / name, ignore_errors=True)
        run = self.pcsearch("run", "--study", name, *arguments, **options)
        return run, self.pcsearch("show", "--study", name, "--json").json()

    @cached_property
    def camera(self) -> Path:
        return made_images.camera_jpegs(self.oral[0], self.scratch / "camera")

    def search(self) -> None:
        peaks = {}

        def watch(line: str, process_id: int) -> None:
            if found := re.match(r"\[(\d+)/", line):
                peaks[int(found[1])] = peak_gb_so_far(process_id)

        ours, study = self.new_study("oral", *self.size, "--data", *self.oral, on_line=watch)
        print(self.pcsearch("show", "--study", "oral", "--all").output)
        searched = [t for t in study["trials"] if not t["baseline"] and t["state"] != "FAIL"]
        hybrids = [t["params"] for t in searched if "stage2" in t["params"]]
        pairs = Counter(f"{params['stage2']}+{params['stage3']}" for params in hybrids)
        complete = sum(t["state"] == "COMPLETE" for t in searched)
        print(f"{len(searched)} trials, {complete} complete, by stage pair: {dict(pairs)}")
        marks = ", ".join(f"{peaks[n]:.2f} at {n}" for n in (20, 50, 100, 200) if n in peaks)
        print(f"Peak GB: {ours.peak_gb:.2f} in all; by trials and baselines done: {marks}")

        plain = self.run("benchmarks.plain_loop", *self.oral, "--timed-epochs", 2).json()
        trial = plain["training_seconds"] + plain["validation_seconds"]
        print(f"One plain-loop trial, scaled from timed epochs: {trial:.0f} s")
        print(f"Our whole run: {ours.seconds:.0f} s, {ours.seconds / trial:.2f} of that")

    def recipe(self) -> None:
        print("The published recipe; both are scaled from timed epochs, without validation passes")
        totals = [0.0, 0.0]
        for name in HYBRIDS:
            arguments = (*self.oral, "--network", name)
            plain = self.run("benchmarks.plain_loop", *arguments).json()["training_seconds"]
            ours = self.run("benchmarks.our_recipe", *arguments).json()["seconds"]
            totals = [totals[0] + plain, totals[1] + ours]
            print(f"{name}: plain {plain:.0f} s, ours {ours:.0f} s, {plain / ours:.1f}×")
        print(f"All: plain {totals[0]:.0f} s, ours {totals[1]:.0f} s, {totals[0] / totals[1]:.1f}×")

    def predict(self) -> None:
        training = ("--effort", "quick", "--data", *self.oral)
        self.pcsearch("train", "I+D+D+M", *training, "-o", "timed", "--force")
        plain, ours = (
            self.run("benchmarks.predicting", who, "timed", self.camera).json()["images_a_second"]
            for who in ("plain", "ours")
        )
        print(f"predict, images a second: plain {plain:.1f}, ours {ours:.1f}, {ours / plain:.1f}×")

    def first(self) -> None:
        """The shortest way to a model, beside the probe. Each figure is the best of three."""
        tables = {}
        test = self.data / "oral/test"
        for name, folder, where in (("97", self.oral[0], "400x"), ("243", test, None)):
            found = check(Data(path=folder, where={"magnification": where} if where else {})).cohort
            rows = [(i.path, label) for i, label in zip(found.images, found.labels, strict=True)]
            tables[name] = self.scratch / f"probe-{name}.csv"
            write_csv(tables[name], [("image", "label"), *rows])
        tables["1"] = self.scratch / "probe-1.csv"
        write_csv(tables["1"], [("image", "label"), rows[0]])

        cache, seconds = self.scratch / "first-cache", defaultdict(list)
        for _ in range(3):
            shutil.rmtree(cache, ignore_errors=True)
            options = ("--trials", 1, "--baselines", "none", "--data", *self.oral)
            runs = {
                "run": self.new_study("first", *options, cache=cache)[0],
                "train": self.pcsearch("train", "--study", "first", "--force", cache=cache),
                "predict": self.pcsearch("predict", "model", test, "--force", cache=cache),
                "probe, fitting": self.run("benchmarks.probe", tables["97"], tables["1"]),
                "probe, and answering": self.run("benchmarks.probe", tables["97"], tables["243"]),
            }
            for name, run in runs.items():
                seconds[name].append(run.seconds)
        best = {name: min(times) for name, times in seconds.items()}
        print(", ".join(f"{name} {time:.1f} s" for name, time in best.items()))
        ours = best["run"] + best["train"]
        print(f"To a model: {ours / best['probe, fitting']:.2f} of the probe's time")
        ours += best["predict"]
        print(f"To 243 answers: {ours / best['probe, and answering']:.2f} of the probe's time")

    def recommended(self) -> None:
        """Prediction beside the probe's. It needs the study that `search` made."""
        self.pcsearch("train", "--study", "oral", "-o", "timed", "--force")
        test = self.data / "oral/test"
        probe, ours = (
            self.run("benchmarks.predicting", who, "timed", test).json()["images_a_second"]
            for who in ("probe", "ours")
        )
        print(f"Images a second: probe {probe:.1f}, ours {ours:.1f}; {probe / ours:.2f}× its time")

    def audit(self) -> None:
        """And the flags' cost, on the default model and a cheap one. Each is the best of three."""
        cache, data = self.scratch / "audit-cache", ("--data", self.data / "colorectal/search")
        shutil.rmtree(cache, ignore_errors=True)
        self.new_study("audited", "--trials", 3, "--baselines", "none", *data, cache=cache)
        for turn in ("first", "again"):
            run = self.pcsearch("audit", "--study", "audited", cache=cache)
            print(f"audit of 200 images, {turn}: {run.seconds:.1f} s")
        for model in (("--study", "audited"), ("I+D+D+M", "--effort", "quick", *data)):
            self.pcsearch("train", *model, "-o", "timed", "--force", cache=cache)
            rates = defaultdict(list)
            for who in ("ours", "unflagged") * 3:
                run = self.run("benchmarks.predicting", who, "timed", self.data / "lc25000-768")
                rates[who].append(run.json()["images_a_second"])
            print(
                f"{model[0]}: the flags cost "
                f"{max(rates['unflagged']) / max(rates['ours']) - 1:+.1%}"
            )

    def quality(self) -> None:
        """The only part that touches the test sets. It needs the study that `search` made."""
        colorectal = [self.data / "colorectal/search"]
        print(
            self.pcsearch("run", "--study", "colorectal", *self.size, "--data", *colorectal).output
        )
        for name, data in (("oral", self.oral), ("colorectal", colorectal)):
            found = self.pcsearch("show", "--study", name, "--json").json()["estimate"]
            interval = f"{found['f1']:.3f} ({found['low']:.3f} to {found['high']:.3f})"
            print(f"{name}: corrected F1 {interval}, raw {found['raw']['f1']:.3f}")
            self.pcsearch("export", "--study", name, "--ensemble", "-o", f"{name}.yaml", "--force")
            for config in (f"{name}.yaml", "I+D+D+M"):
                model = f"{name}-{'recommended' if config.endswith('yaml') else 'published'}"
                self.pcsearch("train", config, "--data", *data, "-o", model, "--force")
                test = self.data / name / "test"
                scores = self.pcsearch("evaluate", model, "--data", test, "--json").json()
                print(f"{model}: test macro-F1 {scores['macro_f1']:.3f}, F1 {scores['f1']:.3f}")

    def commands(self) -> None:
        """It needs the study that `search` made."""
        small, large = self.oral, [self.data / "lc25000"]
        for arguments in (
            ["--help"],
            ["baselines"],
            ["show", "--study", "oral"],
            ["report", "--study", "oral", "--force"],
            ["export", "--study", "oral", "-o", "best.yaml", "--force"],
            ["run", "--study", "oral", "--trials", self.trials],
            *(
                command
                for data in (small, large)
                for command in (
                    ["check", "--data", *data],
                    ["cv", "best.yaml", "--data", *data],
                    [
                        "train",
                        "best.yaml",
                        "--data",
                        *data,
                        "--label",
                        "label",
                        "-o",
                        "timed",
                        "--force",
                    ],
                    ["predict", "timed", data[0], "--force"],
                )
            ),
            ["explain", "timed", self.data / "lc25000-768", "--force"],
        ):
            run = self.pcsearch(*arguments)
            words = " ".join(map(str, arguments)).replace(f"{self.data}/", "")
            print(f"{run.seconds:6.2f} s {run.peak_gb:5.2f} GB  {words}")

    def reading(self) -> None:
        sets = {"194 JPEGs of 2048×1536": self.camera} | {
            f"{count:,} synthetic tiles": self.tiles(count) for count in (250, 2_500, 25_000)
        }
        cache = self.scratch / "warm"
        for name, folder in sets.items():
            shutil.rmtree(cache, ignore_errors=True)
            cold, warm = (self.pcsearch("check", "--data", folder, cache=cache) for _ in range(2))
            print(
                f"check, {name}: {cold.seconds:.2f} s, {cold.peak_gb:.2f} GB; "
                f"again {warm.seconds:.2f} s"
            )
        huge = made_images.huge_png(self.scratch / "huge")
        run = self.pcsearch("check", "--data", huge, may_fail=True)
        refused = "megapixels" in run.output
        print(f"A 144-megapixel PNG: refused {refused}, {run.seconds:.2f} s, {run.peak_gb:.2f} GB")

    def large(self) -> None:
        """The same first trials, which do not depend on the data, on 97 and on 2,300 images."""
        options = ("--trials", 3, "--baselines", "none", "--data")
        small, _ = self.new_study("small", *options, *self.oral)
        large, _ = self.new_study("large", *options, self.data / "lc25000")
        print(f"3 trials: 97 images {small.seconds:.0f} s, {small.peak_gb:.2f} GB")
        print(f"3 trials: 2,300 images {large.seconds:.0f} s, {large.peak_gb:.2f} GB")
        print(f"{2300 / 97:.1f}× the images, {large.seconds / small.seconds:.1f}× the time")

    def pretrain(self) -> None:
        """A small network, to get through the images."""
        options = ("--space", "paper", "--trials", 5, "--baselines", "none")
        self.new_study("paper", *options, "--data", *self.oral)
        self.pcsearch("export", "--study", "paper", "--trial", 4, "-o", "small.yaml", "--force")
        shutil.rmtree(self.scratch / "weights", ignore_errors=True)
        run = self.pcsearch(
            "pretrain", "small.yaml", "--effort", "quick", "--data", self.tiles(25_000)
        )
        print(f"pretrain, 25,000 synthetic tiles: {run.seconds:.0f} s, {run.peak_gb:.2f} GB")

    def tiles(self, count: int) -> Path:
        return made_images.synthetic_tiles(self.scratch / f"tiles{count}", count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS[:3], help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--baselines", default="default")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    benchmark = Benchmark(arguments)
    for part in arguments.parts:
        getattr(benchmark, part)()


if __name__ == "__main__":
    main()
