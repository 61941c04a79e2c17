"""Results go to standard output, everything else to standard error. Text is never markup."""

import json
import logging
import shlex
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_PIPED_WIDTH = 200
_SHOWN = {
    "macro_f1": "Macro-F1",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "specificity": "Specificity",
    "mcc": "MCC",
    "auc": "AUC",
    "no_skill_f1": "F1 of one fixed answer",
}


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


def print_scores(scores: dict[str, Any], *, as_json: bool) -> None:
    """A model's scores on labelled images."""
    from pcsearch.reporting.tables import Grid

    if as_json:
        print_json(scores)
        return
    headline = {} if scores["metric"] == "macro-F1" else {"f1": scores["metric"]}
    rows = [
        [name, "n/a" if scores[key] is None else f"{scores[key]:.3f}"]
        for key, name in (headline | _SHOWN).items()
    ]
    title = f"On {scores['images']} {'synthetic ' * scores['synthetic']}images"
    interval = f"95% interval of {scores['metric']}: {scores['low']:.3f} to {scores['high']:.3f}"
    caveat = "" if scores["reliable"] else ", unreliable with fewer than ten groups"
    print_all(Grid([title, ">Score"], rows, [f"{interval}{caveat}."]).for_terminal())


class MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            say(f"Warning: {record.getMessage()}", style="yellow")
        else:
            say(record.getMessage())
