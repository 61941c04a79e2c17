"""A model's scores on labelled images that it had not seen, as sentences and tables."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from pcsearch.data.headings import noun_for
from pcsearch.errors import count_of, listing
from pcsearch.evaluation.metrics import CLASS_METRICS
from pcsearch.reporting.tables.papers import NO_PATIENT_IDS, PAPER_METRICS, percent, with_interval
from pcsearch.reporting.tables.text_table import TextTable

Scores = dict[str, Any]  # what `evaluate` and `unlock` return

_TITLES = {
    "macro_f1": "Macro-F1",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "recall": "Recall (sensitivity)",
    "specificity": "Specificity",
    "mcc": "MCC",
    "auc": "AUC",
}
_OF_A_CLASS = {
    "precision": "Precision",
    "recall": "Recall",
    "specificity": "Specificity",
    "auc": "AUC",
}


def held_out_tables(scores: Scores) -> Iterator[RenderableType]:
    yield from (result_sentence(scores), *warnings_of(scores), "")
    yield from scores_table(scores).for_terminal()
    if scores["class_means"] and scores["by_class"]:
        yield from ("", *classes_table(scores, intervals=False).for_terminal())
    for column in scores.get("subgroups", {}):
        yield from ("", *subgroups_table(scores, column, ["f1"]).for_terminal())
    if sentence := ordinal_sentence(scores):
        yield from ("", sentence)


def result_sentence(scores: Scores) -> str:
    noun = noun_for(scores["unit"])
    tested = count_of(scores["images"], f"synthetic {noun}" if scores["synthetic"] else noun)
    return (
        f"On {tested}, {scores['metric']} is {percent(scores['f1'])} (95% interval "
        f"{percent(scores['low'])} to {percent(scores['high'])}). The floor, from one fixed "
        f"answer, is {percent(scores['no_skill_f1'])}."
    )


def warnings_of(scores: Scores) -> Iterator[str]:
    """What must be read with the result."""
    if scores["mcc"] is None:
        yield "All of them are of one class, so these scores cannot show that the model has skill."
    elif scores["f1"] <= scores["no_skill_f1"] + 1e-9:
        side = "at" if scores["f1"] >= scores["no_skill_f1"] - 1e-9 else "below"
        yield f"The score is {side} the floor: one fixed answer for everyone does at least as well."
    elif scores["low"] <= scores["no_skill_f1"]:
        yield "The interval reaches the floor, so this test does not show that the model beats it."
    elif not is_clearly_skilled(scores):
        yield "The interval of MCC reaches zero, so this test does not show that it beats guessing."
    if scores["rule"]:
        yield scores["rule"]
    if not scores["reliable"]:
        yield "The intervals are unreliable with fewer than ten patients or groups."
    if scores["patient_ids"] is False:
        yield NO_PATIENT_IDS
    if flags := scores.get("flags"):
        counted = listing(f"{count} {flag}" for flag, count in flags.items())
        yield f"The model flags {sum(flags.values())} of them ({counted}). All are scored."


def is_clearly_skilled(scores: Scores) -> bool:
    """Guessing gets a macro-F1 above the floor, so MCC is asked too."""
    mcc_low, _ = scores["intervals"].get("mcc") or (scores["mcc"] or 0, None)
    return scores["low"] > scores["no_skill_f1"] and mcc_low > 0


def scores_table(scores: Scores) -> TextTable:
    titles = {} if scores["metric"] == "macro-F1" else {"f1": scores["metric"]}
    for key, title in _TITLES.items():
        is_mean = scores["class_means"] and key in _OF_A_CLASS
        titles[key] = f"{_OF_A_CLASS[key]}, mean of classes" if is_mean else title
    columns, notes = [scores], []
    if patients := scores["by_patient"]:
        noun = noun_for(patients["column"])
        if patients["patients"]:
            columns.append(patients)
            notes.append(f"A {noun}'s answer is from the mean of its images' probabilities.")
            if scores["rule"]:
                notes.append(f"The threshold was set on images, and is not applied to a {noun}.")
            if not scores["class_means"]:
                notes.append(f"A {noun} has the disease if any of its images has.")
        notes += mixed_note(patients["mixed"], noun)
    headings = [f">{count_of(one['images'], noun_for(one.get('unit')))}" for one in columns]
    rows = [[title, *(_cell(one, key) for one in columns)] for key, title in titles.items()]
    rows.append(["The floor of F1", *(percent(one["no_skill_f1"]) for one in columns)])
    return TextTable(["Percent (95% interval)", *headings], rows, notes)


def mixed_note(mixed: int, noun: str) -> Iterator[str]:
    if mixed:
        yield (
            f"{count_of(mixed, noun)} {'has' if mixed == 1 else 'have'} several labels, and so "
            f"no one right answer. Such a {noun} counts only in the scores by image."
        )


def classes_table(scores: Scores, *, intervals: bool) -> TextTable:
    rows = []
    for name, own in scores["by_class"].items():
        bounds = scores["intervals"]["by_class"][name] if intervals else {}
        rows.append([name, *(with_interval(own[key], bounds.get(key)) for key in CLASS_METRICS)])
    return TextTable(["Class", *(f">{PAPER_METRICS[key]}" for key in CLASS_METRICS)], rows)


def confusion_table(scores: Scores) -> TextTable:
    classes = scores["classes"]
    rows = [[name, *map(str, row)] for name, row in zip(classes, scores["confusion"], strict=True)]
    return TextTable(["True class \\ answer", *(f">{name}" for name in classes)], rows)


def subgroups_table(scores: Scores, column: str, keys: list[str]) -> TextTable:
    titles = _TITLES | {"f1": scores["metric"]}
    rows = []
    for value, own in scores["subgroups"][column].items():
        remarks = [] if own["above_floor"] else ["not above its floor"]
        if own["mcc"] is None:
            remarks = ["one class only"]
        cells = [_cell(own, key) for key in keys]
        if not own["reliable"]:
            remarks.append(f"too few patients ({own['groups']}) for an interval")
            cells = [percent(own[key]) for key in keys]
        if own["metric"] != scores["metric"]:
            cells[0] = "n/a"  # without the disease class, its F1 is undefined
        rows.append(
            [
                value,
                str(own["images"]),
                *cells,
                percent(own["no_skill_f1"]),
                "; ".join(remarks),
            ]
        )
    counted = f">{noun_for(scores['unit']).capitalize()}s"
    return TextTable([column, counted, *(f">{titles[key]}" for key in keys), ">Floor", ""], rows)


def ordinal_sentence(scores: Scores) -> str | None:
    if not (ordinal := scores.get("ordinal")):
        return None
    kappa = with_interval(ordinal["quadratic_kappa"], (ordinal["low"], ordinal["high"]))
    return (
        f"With the grades in the order {', '.join(ordinal['order'])}, quadratic kappa is {kappa} "
        f"in percent. {ordinal['off_by_two_or_more']} of the {scores['images']} answers are wrong "
        "by two grades or more."
    )


def _cell(scores: Scores, key: str) -> str:
    return with_interval(scores[key], scores["intervals"].get(key))
