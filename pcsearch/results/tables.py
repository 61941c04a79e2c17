"""Results in the papers' style of table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rich import box
from rich.console import RenderableType
from rich.table import Table

from pcsearch.training.scores import Scores

PAPER_METRICS = ("accuracy", "recall", "specificity", "precision", "f1")


@dataclass(frozen=True)
class PaperRow:
    name: str
    scores: Scores
    pretrained: bool
    shortened: bool = False
    published: dict[str, float] = field(default_factory=dict)


def new_table(*headings: str) -> Table:
    """A heading that starts with '>' marks a column of numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        justify = "right" if heading.startswith(">") else "left"
        table.add_column(heading.lstrip(">"), justify=justify, overflow="fold")  # type: ignore[arg-type]
    return table


def mean_and_sd(scores: Scores, metric: str) -> str:
    mean, sd = scores.mean(metric), scores.sd(metric)
    if mean is None:
        return "-"
    return f"{100 * mean:.1f}" + ("" if sd is None else f" ({100 * sd:.1f})")


def published_cell(published: dict[str, float]) -> str:
    return " / ".join(f"{100 * f1:.4g}" for f1 in published.values())


def paper_table(rows: Sequence[PaperRow]) -> Iterator[RenderableType]:
    published = any(row.published for row in rows)
    headings = [f">{metric.capitalize()}" for metric in PAPER_METRICS]
    table = new_table("System", ">Train", *headings, *[">Published F1"] * published)
    for row in rows:
        table.add_row(
            row.name + " *" * row.shortened + " (pre-trained)" * row.pretrained,
            str(row.scores.training_images),
            *(mean_and_sd(row.scores, metric) for metric in PAPER_METRICS),
            *[published_cell(row.published)] * published,
        )
    yield table
    yield "Train: images trained on in a split. Unless marked, not pre-trained on histopathology."
    if any(row.shortened for row in rows):
        yield "* Shortened: less than the published recipe, which --effort full runs."
    if published:
        yield "Published F1: the paper's own, on PCPAm at 40x / 100x / both. Not measured here."
