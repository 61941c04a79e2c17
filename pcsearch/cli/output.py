"""Results go to standard output, everything else to standard error. Text is never markup."""

import json
import logging
import shlex
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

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


def print_all(parts: "Iterable[RenderableType]") -> None:
    for part in parts:
        console(stderr=False).print(part, soft_wrap=isinstance(part, str))


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


class MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            say(f"Warning: {record.getMessage()}", style="yellow")
        else:
            say(record.getMessage())
