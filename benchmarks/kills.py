"""Kill a real search at random moments, and compare the study with an unbroken one.

python -m benchmarks.kills IMAGES SCRATCH [--where COLUMN=VALUE] [--kills 50]
"""

import argparse
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pcsearch

SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)


def trials(scratch: Path, name: str) -> list:
    try:
        return pcsearch.open_study(name, root=scratch / "studies").trials()
    except pcsearch.InputError:
        return []


def saved(found: list) -> set:
    """A fold's time tells it from the same fold trained again."""
    return {(trial.number, fold.fold, fold.seconds) for trial in found for fold in trial.scores}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=lambda path: Path(path).resolve())
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--where", action="append", default=[])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--longest", type=float, default=4, help="seconds until the kill")
    arguments = parser.parse_args()
    scratch, rng = arguments.scratch, random.Random(0)
    shutil.rmtree(scratch / "studies", ignore_errors=True)
    scratch.mkdir(parents=True, exist_ok=True)
    # Small images, so that a run gets through its frozen features before the next kill.
    cheap = Path(__file__).with_name("cheap.yaml").read_text()
    (scratch / "space.yaml").write_text(f"{cheap}image_size: 64\n")
    command = [sys.executable, "-m", "pcsearch", "run", "--data", arguments.images]
    command += [word for condition in arguments.where for word in ("--where", condition)]
    command += ["--space", "space.yaml", "--trials", str(arguments.trials)]
    command += ["--baselines", "I+D+D+M,LeNet-SE,DenseNet+KNN", "--study"]
    quiet = {"cwd": scratch, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    kept, moments, stops, lost, tracebacks = set(), Counter(), [0.0], 0, 0
    for _ in range(arguments.kills):
        process, number = subprocess.Popen([*command, "killed"], **quiet), rng.choice(SIGNALS)
        # Most runs are let through their imports first, where a kill proves little.
        if rng.random() < 0.9:
            next((line for line in process.stderr if "the study" in line), None)
        time.sleep(rng.uniform(0.3, arguments.longest))
        sent, alive = time.perf_counter(), process.poll() is None
        process.send_signal(number)
        tracebacks += "Traceback" in process.communicate()[1]
        stops += [time.perf_counter() - sent] * (number != signal.SIGKILL)
        found = trials(scratch, "killed")
        lost += len(kept - saved(found))
        moment = "in a trial" if saved(found) != kept else "starting, or in its first fold"
        if found and found[-1].running and found[-1].baseline:
            moment = "with a baseline unfinished"
        moments[moment if alive else "already finished"] += 1
        kept = saved(found)
    for name in ("killed", "unbroken"):
        subprocess.run([*command, name], check=True, **quiet)
    killed, unbroken = trials(scratch, "killed"), trials(scratch, "unbroken")
    same = [(t.candidate, t.state, t.scores.fold_f1, t.scores.log_loss) for t in killed] == [
        (t.candidate, t.state, t.scores.fold_f1, t.scores.log_loss) for t in unbroken
    ]
    print(f"{arguments.kills} kills: {dict(moments)}; {len(kept)} folds were saved among them")
    print(f"Folds lost or trained again: {lost + len(kept - saved(killed))}")
    print(f"Slowest stop on Ctrl-C or SIGTERM: {max(stops):.2f} s; tracebacks: {tracebacks}")
    print(f"States: {dict(Counter(trial.state.name for trial in killed))}")
    print(f"Searched: {sum(t.counted for t in killed)}; the same as the unbroken study: {same}")


if __name__ == "__main__":
    main()
