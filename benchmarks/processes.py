"""Running a contender in a fresh process, and watching its time and memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]


@dataclass
class Run:
    seconds: float
    peak_gb: float
    output: str

    def json(self):
        return json.loads(self.output)


def python(
    module: str,
    *arguments: object,
    folder: Path,
    cache: Path | None = None,
    on_line: Callable[[str, int], None] | None = None,
    may_fail: bool = False,
    source: Path = ROOT,
) -> Run:
    """Run `python -m module` in `folder`. pcsearch's cache is empty unless `cache` is given.

    `source` is the checkout whose pcsearch runs.
    """
    with tempfile.TemporaryDirectory(dir=folder) as cold, tempfile.TemporaryFile("w+") as output:
        search_path = os.pathsep.join(filter(None, [str(source), os.environ.get("PYTHONPATH")]))
        environment = os.environ | {"PCSEARCH_CACHE": str(cache or cold), "PYTHONPATH": search_path}
        command = [sys.executable, "-m", module, *map(str, arguments)]
        began = time.perf_counter()
        with (folder / "log.txt").open("a") as log:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdout=output,
                stderr=subprocess.PIPE,
                text=True,
            )
            for line in process.stderr:
                print(line, end="", file=log, flush=True)
                if on_line:
                    on_line(line, process.pid)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        if status and not may_fail:
            sys.exit(f"{' '.join(command)} failed; see {folder / 'log.txt'}")
        output.seek(0)
        return Run(seconds, usage.ru_maxrss * 1024 / 1e9, output.read())


def peak_gb_so_far(process_id: int) -> float:
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9
