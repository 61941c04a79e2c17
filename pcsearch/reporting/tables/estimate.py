"""The corrected estimate as tables. Every score in them pools the folds."""

from pcsearch.analysis.estimate import Estimate
from pcsearch.reporting.tables.held_out import mixed_note
from pcsearch.reporting.tables.papers import class_table, percent, signed
from pcsearch.reporting.tables.text_table import TextTable
from pcsearch.study.storage import Study

_MEASURES = {
    "f1": "F1",
    "macro_f1": "Macro-F1",
    "balanced_accuracy": "Balanced accuracy",
    "mcc": "MCC",
    "auc": "AUC",
}


def estimate_table(study: Study, estimate: Estimate, *, with_raw: bool = True) -> TextTable:
    measures = dict(_MEASURES)
    if study.settings.positive is None:
        del measures["f1"]
        measures["auc"] = "AUC, mean of classes" if with_raw else "Mean AUC"
    rows = {"Recommended, corrected": estimate.corrected}
    if with_raw:
        rows["Recommended, raw (optimistic)"] = estimate.raw
    rows["One fixed answer (floor)"] = estimate.no_skill
    notes, census = [], study.settings.census
    if (patients := estimate.by_patient) and census.unit != census.id_column:
        noun, corrected = census.id_noun, patients["corrected"]
        # Without some of them it is no score of the cohort, and needs the note to be read.
        if "no_skill" in patients and (with_raw or not corrected["mixed"]):
            rows[f"Each {noun} as one case"] = corrected
            rows[f"The floor by {noun}"] = patients["no_skill"]
        if with_raw:
            notes.append(
                f"Accuracy within each {noun}, averaged over all "
                f"{corrected['patients'] + corrected['mixed']}: "
                f"{percent(corrected['image_accuracy'])} corrected, "
                f"{percent(patients['raw']['image_accuracy'])} raw."
            )
            notes += mixed_note(int(corrected["mixed"]), noun)
    return TextTable(
        ["In percent", *(f">{title}" for title in measures.values())],
        [[name, *(percent(scores[key]) for key in measures)] for name, scores in rows.items()],
        notes,
    )


def classes_table(estimate: Estimate) -> TextTable:
    return class_table("By class, corrected, in percent", estimate.by_class, percent)


def differences_table(estimate: Estimate) -> TextTable:
    rows = [
        [
            one.baseline,
            percent(one.baseline_f1),
            *map(signed, (one.difference, one.low, one.high)),
            one.outcome,
        ]
        for one in estimate.differences
    ]
    note = (
        "The recommended model's lead in points of F1, on the same images and corrected for "
        "selection. Low and High are its 95% interval."
    )
    return TextTable(
        ["Baseline", ">Pooled F1", ">Our lead", ">Low", ">High", "Outcome"], rows, [note]
    )
