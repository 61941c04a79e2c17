"""Tables of results, for a terminal, a page, a spreadsheet or a manuscript."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from rich import box
from rich.console import RenderableType
from rich.table import Table

from pcsearch.evaluation.scores import Scores
from pcsearch.files import csv_text

Format = Literal["csv", "markdown", "latex"]
PAPER_METRICS = {
    "accuracy": "Accuracy",
    "recall": "Recall",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
    "balanced_accuracy": "Balanced",
    "mcc": "MCC",
    "auc": "AUC",
}
_LATEX_WORDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}
_LATEX = str.maketrans(
    {mark: f"\\{word}{{}}" for mark, word in _LATEX_WORDS.items()}
    | {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}
)


@dataclass(frozen=True)
class Grid:
    """Cells are plain text. A heading that starts with '>' marks a column of numbers."""

    headings: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)

    @property
    def titles(self) -> list[str]:
        return [heading.removeprefix(">") for heading in self.headings]

    @property
    def numeric(self) -> list[bool]:
        return [heading.startswith(">") for heading in self.headings]

    def for_terminal(self) -> Iterator[RenderableType]:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for title, numeric in zip(self.titles, self.numeric, strict=True):
            table.add_column(title, justify="right" if numeric else "left", overflow="fold")
        for row in self.rows:
            table.add_row(*row)
        yield table
        yield from self.notes

    def as_text(self, kind: Format) -> str:
        if kind == "csv":
            return csv_text([self.titles, *self.rows, [], *([note] for note in self.notes)])
        return "\n".join(self._markdown() if kind == "markdown" else self._latex()) + "\n"

    def _markdown(self) -> Iterator[str]:
        def plain(text: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", text)

        rule = ["---:" if numeric else "---" for numeric in self.numeric]
        for row in (map(plain, self.titles), rule, *(map(plain, row) for row in self.rows)):
            yield f"| {' | '.join(row)} |"
        yield from (f"\n{plain(note)}" for note in self.notes)

    def _latex(self) -> Iterator[str]:
        def line(row: Sequence[str]) -> str:
            return " & ".join(cell.translate(_LATEX) for cell in row) + r" \\"

        yield rf"\begin{{tabular}}{{{''.join('r' if n else 'l' for n in self.numeric)}}}"
        yield from (r"\hline", line(self.titles), r"\hline", *map(line, self.rows), r"\hline")
        yield r"\end{tabular}"
        yield from (f"\n{note.translate(_LATEX)}" for note in self.notes)


@dataclass(frozen=True)
class PaperRow:
    name: str
    scores: Scores
    pretrained: bool
    shortened: bool = False
    published: dict[str, float] = field(default_factory=dict)

    @property
    def marked_name(self) -> str:
        return self.name + " *" * self.shortened + " (pre-trained)" * self.pretrained


def percent(score: float) -> str:
    return f"{100 * score:.1f}"


def mean_and_sd(scores: Scores, metric: str) -> str:
    mean, sd = scores.mean(metric), scores.sd(metric)
    if mean is None:
        return "n/a"
    return percent(mean) + ("" if sd is None else f" ({percent(sd)})")


def published_cell(published: dict[str, float]) -> str:
    return " / ".join(f"{100 * f1:.4g}" for f1 in published.values())


def paper_table(rows: Sequence[PaperRow]) -> Grid:
    published = any(row.published for row in rows)
    headings = [f">{title}" for title in PAPER_METRICS.values()]
    cells = [
        [
            row.marked_name,
            str(row.scores.training_images),
            *(mean_and_sd(row.scores, metric) for metric in PAPER_METRICS),
            *[published_cell(row.published)] * published,
        ]
        for row in rows
    ]
    notes = ["Train: images trained on in a split. Balanced: balanced accuracy.", *marks(rows)]
    if published:
        notes.append(
            "Published F1: the paper's own, on PCPAm at 40x / 100x / both. Not measured here."
        )
    return Grid(["System", ">Train", *headings, *[">Published F1"] * published], cells, notes)


def marks(rows: Sequence[PaperRow]) -> Iterator[str]:
    yield "Unless marked, not pre-trained on histopathology."
    if any(row.shortened for row in rows):
        yield "* Shortened: less than the published recipe, which --effort full runs."
