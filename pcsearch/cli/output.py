"""Results go to standard output, everything else to standard error. Text is never markup."""

import json
import logging
import shlex
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

    from pcsearch.data.source import Data

_PIPED_WIDTH = 200


@cache
def console(*, stderr: bool) -> "Console":
    from rich.console import Console

    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = _PIPED_WIDTH
    return made


def say(message: str, *, style: str | None = None) -> None:
    console(stderr=True).print(message, style=style, soft_wrap=True)


def suggest(*words: object) -> None:
    say("Next: " + shlex.join(["pcsearch", *map(str, words)]), style="bold")


def note_unused_folds(data: "Data", command: str) -> None:
    """Not an error, so that one set of data options serves every command."""
    if data.folds or data.fold_column:
        say(f"`{command}` makes no folds, so the options for folds change nothing here.")


def print_all(parts: "Iterable[RenderableType]") -> None:
    for part in parts:
        console(stderr=False).print(part, soft_wrap=isinstance(part, str))


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def print_scores(scores: dict[str, Any], *, as_json: bool) -> None:
    """A model's scores on labelled images."""
    from pcsearch.reporting.held_out import held_out_tables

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
