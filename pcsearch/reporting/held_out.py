"""A model's scores on labelled images that it had not seen, as tables."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from pcsearch.reporting.tables import NO_PATIENT_IDS, Grid, class_table

_TITLES = {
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
_OF_A_CLASS = ("precision", "recall", "specificity", "auc")


def held_out_tables(scores: dict[str, Any]) -> Iterator[RenderableType]:
    """From what `evaluate` and `unlock` return."""
    class_means = scores.get("class_means", scores["metric"] == "macro-F1")
    rows = []
    if scores["metric"] != "macro-F1":
        rows.append([scores["metric"], _decimal(scores["f1"])])
    for key, title in _TITLES.items():
        if class_means and key in _OF_A_CLASS:
            title += ", mean of classes"
        rows.append([title, _decimal(scores[key])])

    interval = f"95% interval of {scores['metric']}: {scores['low']:.3f} to {scores['high']:.3f}"
    if not scores["reliable"]:
        interval += ", unreliable with fewer than ten groups"
    notes = [f"{interval}."]
    if scores.get("patient_ids") is False:
        notes.append(NO_PATIENT_IDS)
    kind = "synthetic images" if scores["synthetic"] else "images"
    yield from Grid([f"On {scores['images']} {kind}", ">Score"], rows, notes).for_terminal()
    if class_means and "by_class" in scores:
        yield ""
        yield from class_table("Class", scores["by_class"], _decimal).for_terminal()


def _decimal(score: float | None) -> str:
    return "n/a" if score is None else f"{score:.3f}"
