"""A study on one screen: the verdict, and as much more as there is room for."""

import io
import textwrap

from rich.console import Console

from pcsearch.analysis.estimate import Estimate
from pcsearch.reporting.tables.estimate import estimate_table
from pcsearch.reporting.tables.leaderboard import state_counts
from pcsearch.reporting.tables.text_table import TextTable
from pcsearch.reporting.wording.verdict import Verdict, against_baselines, nested_sentence
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial

WIDTH = 80
LINES = 26  # of 30, which also hold the next commands

Block = list[str]


def brief(
    study: Study, trials: list[Trial], found: tuple[Estimate, Verdict] | None, width: int = WIDTH
) -> list[str]:
    """The screen's lines. `found` is None until a searched trial has finished."""

    def wrapped(*sentences: str | None, start: str = "") -> Block:
        return textwrap.wrap(
            " ".join(filter(None, sentences)),
            width,
            initial_indent=start,
            subsequent_indent=" " * len(start),
            break_long_words=False,
            break_on_hyphens=False,
        )

    lost = {trial.baseline for trial in trials if trial.baseline and trial.failure}
    lost -= {trial.baseline for trial in trials if trial.complete}
    about = wrapped(
        f"Study {study.name}: {study.settings.description}.",
        f"Trials: {state_counts(trials) or 'none'}.",
        f"Failed baselines: {len(lost)}." if lost else None,
        "`pcsearch show --all` has the rest.",
    )
    if found is None:
        failed = [f"Failed: {trial}. {trial.failure}" for trial in trials if trial.failure]
        return [
            *wrapped("No searched trial has finished, so there is no verdict.", *failed[-1:]),
            "",
            *about,
        ]
    estimate, verdict = found
    cautions = [line for one in verdict.cautions for line in wrapped(one, start="- ")]
    shown = [
        wrapped(verdict.judgement),
        wrapped(verdict.figure) + cautions,
        wrapped(verdict.advice),
    ]
    table = _lines_of(estimate_table(study, estimate, with_raw=False), width)
    rivals = wrapped(*against_baselines(estimate, named=1), nested_sentence(estimate))
    # The least needed goes first, where there is no room for all.
    for more in ([table, rivals, about], [table, about], [about], []):
        blocks = [block for block in (*shown, *more) if block]
        if sum(map(len, blocks)) + len(blocks) - 1 <= LINES:
            break
    return [line for block in blocks for line in ("", *block)][1:]


def _lines_of(table: TextTable, width: int) -> Block:
    text = io.StringIO()
    Console(file=text, width=width, markup=False, highlight=False, color_system=None).print(table)
    return [line.rstrip() for line in text.getvalue().splitlines()]
