"""An earlier release's default search and its winner, on the suite's tasks. It resumes.

    git worktree add ../release 8a0c360
    python -m benchmarks.suite_release DATA SCRATCH ../release [--draws 5]

`python -m benchmarks.suite DATA SCRATCH --against release-200` then compares with it.
"""

import argparse
import json
from pathlib import Path

from benchmarks.release import Contender
from benchmarks.suite import TASKS, Draw


def winners_score(release: Contender, table: Path, number: int, trials: int) -> float:
    draw = Draw(table, number)
    searched = ["--data", table, "--where", f"draw{number}=search"]
    options = ["--trials", trials, "--folds", draw.source.folds, "--baselines", "none"]
    release("run", *searched, "--study", draw.name, *options)
    release("export", "--study", draw.name, "--force")
    release("train", "best.yaml", *searched, "--force")
    tested = ["--data", table, "--where", f"draw{number}=test"]
    return release("evaluate", "model", *tested, "--json").json()["macro_f1"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "scratch", "release"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--draws", nargs="+", type=int, default=[5])
    parser.add_argument("--trials", type=int, default=200)
    arguments = parser.parse_args()
    folder = arguments.scratch / f"release-{arguments.trials}"
    folder.mkdir(parents=True, exist_ok=True)
    release = Contender("release", arguments.release, folder)
    for task in arguments.tasks:
        for number in arguments.draws:
            if not (saved := folder / f"{task}-{number}.json").exists():
                table = arguments.data / "suite" / f"{task}.csv"
                score = winners_score(release, table, number, arguments.trials)
                saved.write_text(json.dumps({"macro_f1": score}))
            print(f"{saved.stem} is done.")


if __name__ == "__main__":
    main()
