"""Tables of results, for a terminal, a page, a spreadsheet or a manuscript."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from rich import box
from rich.console import RenderableType
from rich.table import Table

from pcsearch.evaluation.metrics import CLASS_METRICS, ByClass, class_key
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
MEAN_OF_CLASSES = "mean of classes"
NO_PATIENT_IDS = (
    "Patient ids are missing, so the scores are for images that may share a patient with the "
    "training images."
)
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
        name = self.name
        if self.shortened:
            name += " *"
        if self.pretrained:
            name += " (pre-trained)"
        return name


def percent(score: float | None) -> str:
    return "n/a" if score is None else f"{100 * score:.1f}"


def with_interval(score: float | None, interval: Sequence[float] | None) -> str:
    if score is None or interval is None:
        return percent(score)
    return f"{percent(score)} ({percent(interval[0])} to {percent(interval[1])})"


def mean_and_sd(scores: Scores, metric: str) -> str:
    mean, sd = scores.mean(metric), scores.sd(metric)
    if mean is None or sd is None:
        return percent(mean)
    return f"{percent(mean)} ({percent(sd)})"


def published_cell(published: dict[str, float]) -> str:
    return " / ".join(f"{100 * f1:.4g}" for f1 in published.values())


def paper_table(rows: Sequence[PaperRow], *, by_class: bool) -> Grid:
    """`by_class` is for data with no disease class: each system then has a row for each class."""
    headings = ["System", ">Train", *(f">{title}" for title in PAPER_METRICS.values())]
    notes = ["Train: images trained on in a split. Balanced: balanced accuracy.", *marks(rows)]
    if by_class:
        headings.insert(1, "Class")
        notes.append(
            "A class's row sets it against all the others. In a system's first row, recall, "
            "specificity, precision, F1 and AUC are means over the classes."
        )
    if any(row.published for row in rows):
        headings.append(">Published F1")
        notes.append(
            "Published F1: the paper's own, on PCPAm at 40x / 100x / both. Not measured here."
        )
    lines = []
    for row in rows:
        lines.append(_system_cells(row))
        if by_class:
            lines += [_class_cells(row, index) for index in range(len(row.scores.classes))]
    cells = [[line.get(heading.removeprefix(">"), "") for heading in headings] for line in lines]
    return Grid(headings, cells, notes)


def _system_cells(row: PaperRow) -> dict[str, str]:
    return {
        "System": row.marked_name,
        "Class": MEAN_OF_CLASSES,
        "Train": str(row.scores.training_images),
        **{title: mean_and_sd(row.scores, metric) for metric, title in PAPER_METRICS.items()},
        "Published F1": published_cell(row.published),
    }


def _class_cells(row: PaperRow, index: int) -> dict[str, str]:
    cells = {"System": row.marked_name, "Class": row.scores.classes[index]}
    for metric in CLASS_METRICS:
        cells[PAPER_METRICS[metric]] = mean_and_sd(row.scores, class_key(metric, index))
    return cells


def class_table(title: str, by_class: ByClass, shown: Callable[[float | None], str]) -> Grid:
    headings = [title, *(f">{PAPER_METRICS[metric]}" for metric in CLASS_METRICS)]
    rows = [
        [name, *(shown(scores[metric]) for metric in CLASS_METRICS)]
        for name, scores in by_class.items()
    ]
    return Grid(headings, rows)


def marks(rows: Sequence[PaperRow]) -> Iterator[str]:
    yield "Unless marked, not pre-trained on histopathology."
    if any(row.shortened for row in rows):
        yield "* Shortened: less than the published recipe, which --effort full runs."


def difference_interval(low: float, high: float) -> str:
    return f"{100 * low:+.1f} to {100 * high:+.1f}"
