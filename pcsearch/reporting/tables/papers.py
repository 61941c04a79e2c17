"""How scores are written, and the papers' table of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from pcsearch.evaluation.metrics import CLASS_METRICS, ByClass, class_key
from pcsearch.evaluation.scores import Scores
from pcsearch.reporting.tables.text_table import TextTable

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


def paper_table(rows: Sequence[PaperRow], *, by_class: bool) -> TextTable:
    """`by_class` is for data with no disease class: each system then has a row for each class."""
    headings = ["System", ">Train", *(f">{title}" for title in PAPER_METRICS.values())]
    notes = [
        "Train: how many were trained on in a split. Balanced: balanced accuracy.",
        *marks(rows),
    ]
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
    return TextTable(headings, cells, notes)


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


def class_table(title: str, by_class: ByClass, shown: Callable[[float | None], str]) -> TextTable:
    headings = [title, *(f">{PAPER_METRICS[metric]}" for metric in CLASS_METRICS)]
    rows = [
        [name, *(shown(scores[metric]) for metric in CLASS_METRICS)]
        for name, scores in by_class.items()
    ]
    return TextTable(headings, rows)


def marks(rows: Sequence[PaperRow]) -> Iterator[str]:
    yield "Unless marked, not pre-trained on histopathology."
    if any(row.shortened for row in rows):
        yield "* Shortened: less than the published recipe, which --effort full runs."


def signed(difference: float) -> str:
    return f"{100 * difference:+z.1f}"
