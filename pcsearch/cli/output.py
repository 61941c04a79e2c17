"""Results go to standard output, everything else to standard error. Text is never markup."""

import json
import logging
import os
import shlex
import textwrap
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

from pcsearch.data.problems import shortened

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.style import Style

    from pcsearch.data.source import Data
    from pcsearch.study.storage import Study

_PIPED_WIDTH = 200


@cache
def console(*, stderr: bool) -> "Console":
    from rich.console import Console

    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not _has_a_width(made):
        made.width = _PIPED_WIDTH
    return made


def _has_a_width(screen: "Console") -> bool:
    if screen.is_terminal:
        return True
    # Messages in a log stay on one line each, so that a search finds them.
    return "COLUMNS" in os.environ and not screen.stderr


def _print_words(screen: "Console", text: str, style: "str | Style | None" = None) -> None:
    """A line breaks only at a space, and keeps its indent."""
    lines = text.split("\n")
    if _has_a_width(screen):
        for at, line in enumerate(lines):
            indent = line[: len(line) - len(line.lstrip())]
            lines[at] = textwrap.fill(
                line,
                screen.width,
                subsequent_indent=indent,
                break_long_words=False,
                break_on_hyphens=False,
            )
    screen.print("\n".join(lines), style=style, soft_wrap=True)


def say(message: str, *, style: str | None = None) -> None:
    _print_words(console(stderr=True), shortened(message), style)


def suggest(*words: object) -> None:
    say_next(shlex.join(["pcsearch", *map(str, words)]))


def say_next(command: str) -> None:
    """Print a command on one line, so that it can be copied."""
    console(stderr=True).print(f"Next: {command}", style="bold", soft_wrap=True)


def note_unused_folds(data: "Data", command: str) -> None:
    """Not an error, so that one set of data options serves every command."""
    if data.folds or data.fold_column:
        say(f"`{command}` makes no folds, so the options for folds change nothing here.")


def print_all(parts: "Iterable[RenderableType]") -> None:
    from rich.text import Text

    screen = console(stderr=False)
    for part in parts:
        if isinstance(part, str):
            _print_words(screen, part)
        elif isinstance(part, Text):
            _print_words(screen, part.plain, part.style)
        else:
            screen.print(part, crop=False)


def print_verdict(study: "Study", *, in_storage: bool) -> None:
    """Print the verdict and the commands that follow, in at most 30 lines of 80 columns."""
    from pcsearch.analysis.estimate import estimate
    from pcsearch.reporting.wording.brief import WIDTH, brief
    from pcsearch.reporting.wording.verdict import next_command, verdict
    from pcsearch.study.locations import STUDIES, StudyLocation

    trials, screen = study.trials(), console(stderr=False)
    estimated = estimate(study, trials)
    found = (estimated, verdict(study, estimated)) if estimated else None
    lines = brief(study, trials, found, min(WIDTH, screen.width))
    for number, line in enumerate(lines):
        is_the_judgement = "" not in lines[:number]
        screen.print(line, style="bold" if is_the_judgement else None, soft_wrap=True)
    if found is None:
        return
    where = ["--study", study.name]
    if in_storage:
        # Without its password, which PGPASSWORD or the user can supply.
        where += ["--storage", str(study.database)]
    elif StudyLocation(STUDIES).names() == [study.name]:
        where = []
    suggest("report", *where)
    said = found[1]
    say_next(next_command(said, where))
    if said.kind != "no_skill" and said.command[0] in ("audit", "unlock"):
        suggest("train", *where, "-o", "model")


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def print_scores(scores: dict[str, Any], *, as_json: bool) -> None:
    """A model's scores on labelled images."""
    from pcsearch.reporting.tables.held_out import held_out_tables

    if as_json:
        print_json(scores)
    else:
        print_all(held_out_tables(scores))


class MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            say(f"Warning: {record.getMessage()}", style="yellow")
        else:
            say(record.getMessage())
