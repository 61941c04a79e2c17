"""The recommended model beside a DINOv2 probe and AutoGluon, on the test sets. It resumes.

    python -m benchmarks.rivals DATA SCRATCH [CONTENDER ...] [--autogluon PYTHON]

DATA holds oral/ and colorectal/. Our time covers search and training, from a cold cache.
A paper's baseline, by name, is trained once at its published recipe.
"""

import argparse
import json
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.processes import python
from pcsearch import Data, check
from pcsearch.files import write_csv

TASKS = {"oral": {"magnification": "400x"}, "colorectal": {}}
# The options of `run`.
OURS = {"short": ["--trials", 1], "timed": ["--timeout", 90], "200-trials": []}
PRESETS = ["medium_quality", "high_quality"]


def ours(arguments, contender: str, task: str, seed: int) -> dict:
    folder = arguments.scratch / f"{task}-{contender}-{seed}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    data = Data(path=arguments.data / task / "search", where=TASKS[task]).arguments()
    steps = [["train", contender, *data]]
    if contender in OURS:
        steps = [["run", *data, "--baselines", "none", "--seed", seed, *OURS[contender]], ["train"]]
    seconds = sum(python("pcsearch", *step, folder=folder).seconds for step in steps)
    test = ("--data", arguments.data / task / "test", "--json")
    scores = python("pcsearch", "evaluate", "model", *test, folder=folder).json()
    return {"macro_f1": scores["macro_f1"], "f1": scores["f1"], "seconds": seconds}


def theirs(arguments, contender: str, task: str, seed: int) -> dict:
    tables = []
    for part, where in (("search", TASKS[task]), ("test", {})):
        found = check(Data(path=arguments.data / task / part, where=where), purpose="train").cohort
        labels = [found.classes[label] for label in found.labels]
        rows = zip((image.path for image in found.images), labels, strict=True)
        tables.append(arguments.scratch / f"{task}-{part}.csv")
        write_csv(tables[-1], [("image", "label"), *rows])
    began = time.perf_counter()
    if contender == "probe":
        result = python("benchmarks.probe", *tables, folder=arguments.scratch).json()
    else:
        script = Path(__file__).with_name("autogluon_fit.py")
        command = [arguments.autogluon, script, *tables, contender, str(seed)]
        output = subprocess.check_output(command, cwd=arguments.scratch, text=True)
        result = json.loads(output.splitlines()[-1])
    seconds = result.get("seconds", time.perf_counter() - began)
    return {"macro_f1": f1_score(labels, result["answers"], average="macro"), "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("scratch", type=lambda path: Path(path).resolve())
    parser.add_argument("contenders", nargs="*", default=["probe", *OURS, *PRESETS])
    parser.add_argument("--autogluon", help="the Python of a venv that has autogluon.multimodal")
    parser.add_argument("--tasks", nargs="+", default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_intermixed_args()
    if set(PRESETS) & set(arguments.contenders) and not arguments.autogluon:
        parser.error("AutoGluon's presets need --autogluon")
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    for contender in arguments.contenders:
        for task in arguments.tasks:
            results = []
            for seed in range(arguments.seeds if contender in (*OURS, *PRESETS) else 1):
                saved = arguments.scratch / f"{task}-{contender}-{seed}.json"
                if not saved.exists():
                    measure = theirs if contender in ("probe", *PRESETS) else ours
                    saved.write_text(json.dumps(measure(arguments, contender, task, seed)))
                results.append(json.loads(saved.read_text()))
            scores, seconds = ([one[key] for one in results] for key in ("macro_f1", "seconds"))
            print(
                f"{contender}, {task}: test macro-F1 {np.mean(scores):.3f} "
                f"({', '.join(f'{score:.3f}' for score in scores)}), at most {max(seconds):.0f} s"
            )


if __name__ == "__main__":
    main()
