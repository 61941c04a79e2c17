"""Progress: a live bar on a terminal, and a line for each finished trial."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar

from pcsearch.cli.output import console, say

if TYPE_CHECKING:
    from pcsearch.search.workers.progress import Progress


@contextmanager
def progress_display() -> "Iterator[Callable[[Progress], None]]":
    screen = console(stderr=True)
    with _live() as live:

        def show(progress: "Progress") -> None:
            trial, standing = progress.trial, _standing(progress)
            if trial.state.is_finished():
                line = f"[{progress.done}/{progress.total}] {trial}: {_outcome(progress)}"
                say(line if screen.is_terminal else f"{line} | {standing}")
            now = f"Training {trial}, fold {len(trial.scores) + 1}"
            bar = ProgressBar(progress.total, progress.done, width=60)
            idle = trial.state.is_finished()
            live.update(Group("" if idle else now, bar, "", standing), refresh=True)

        yield show


@contextmanager
def tiling_display() -> Iterator[Callable[[str, int, int], None]]:
    with _live() as live:

        def show(slide: str, done: int, total: int) -> None:
            bar = ProgressBar(total, done, width=60)
            live.update(Group(f"{slide}: {done:,} of {total:,} tiles", bar), refresh=True)

        yield show


def _live() -> Live:
    screen = console(stderr=True)
    return Live("", console=screen, transient=True, auto_refresh=False, redirect_stdout=False)


def _outcome(progress: "Progress") -> str:
    trial = progress.trial
    if failure := trial.failure:
        return f"failed. {failure}"
    if trial.complete:
        return f"F1 {100 * trial.scores.f1:.1f} in {trial.scores.seconds:.0f} s"
    return f"pruned after fold {len(trial.scores)}"


def _standing(progress: "Progress") -> str:
    best, left = progress.best, progress.seconds_left
    leader = f"{100 * best.scores.f1:.1f} (trial {best.number})" if best else "none yet"
    time = "" if left is None else f", about {timedelta(seconds=round(left))} left"
    return f"best F1 {leader}{time}"
