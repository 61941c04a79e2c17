"""What a study found, in the sentences that `run`, `show`, `export` and the report share."""

from collections.abc import Iterator, Sequence

from pcsearch.errors import count_of, listing
from pcsearch.evaluation.metrics import metric_name
from pcsearch.evaluation.resampling import ENOUGH_GROUPS
from pcsearch.reporting.estimate import Difference, Estimate
from pcsearch.reporting.tables import Grid, class_table, difference_interval, percent
from pcsearch.study.rescoring import rescoring_note, unlocked_model, unlocked_scores
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, ranked

_MEASURES = {
    "f1": "F1",
    "macro_f1": "Macro-F1",
    "balanced_accuracy": "Balanced accuracy",
    "mcc": "MCC",
    "auc": "AUC",
}


def headline(study: Study, f1: float, low: float, high: float) -> str:
    settings = study.settings
    subject = "new patients"
    if not settings.has_patient_ids:
        subject = "more images that may come from the same patients"
    interval = f"95% interval {percent(low)} to {percent(high)}"
    if settings.check["groups"] < ENOUGH_GROUPS:
        interval = f"unreliable {interval}"
    return (
        f"Expected {metric_name(settings.positive)} on {subject}: {percent(f1)} ({interval}), "
        "corrected for selection."
    )


def verdict(study: Study, best: Trial, estimate: Estimate) -> Iterator[str]:
    """What must be read with the headline."""
    yield (
        f"That is for the recommended model, {estimate.recommended}. Its raw pooled score, "
        f"{percent(estimate.raw['f1'])}, is optimistic. One fixed answer scores "
        f"{percent(estimate.no_skill['f1'])}."
    )
    if note := rescoring_note(study):
        yield note
    yield "The estimate is for images like these. Other stains or scanners can score far lower."
    if estimate.low <= estimate.no_skill["f1"] and estimate.corrected["mcc"] <= 0:
        yield "Nothing shows that it does better than guessing."
    elif estimate.low <= estimate.no_skill["f1"]:
        yield "The interval reaches down to that floor: read it with balanced accuracy and MCC."
    if not estimate.reliable:
        yield f"With only {estimate.groups} groups the interval is unreliable. It needs ten."
    if not study.settings.has_patient_ids:
        yield (
            "No column says which images share a patient or slide. If some do, every score here "
            "is too high, the corrected one included. Add a patient column."
        )
    if estimate.complete > 1:
        yield (
            f"The best single trial is {best}. Of the other "
            f"{count_of(estimate.complete - 1, 'complete trial')}, {estimate.indistinguishable} "
            "cannot be told apart from it."
        )
    yield from _against_baselines(estimate)
    if nested := estimate.nested:
        yield (
            f"Nested cross-validation, with the search repeated without each fold: "
            f"{percent(nested.f1)} ({percent(nested.low)} to {percent(nested.high)})."
        )
    if test := unlocked_scores(study):
        yield (
            f"On the {test['images']} images of the locked test set, {unlocked_model(test)}, "
            "scored once: "
            f"{test['metric']} {percent(test['f1'])} ({percent(test['low'])} to "
            f"{percent(test['high'])})."
        )
    elif locked := study.settings.check["locked"]:
        yield f"{locked} images are locked away. When you are done, `pcsearch unlock` scores them."


def cautions(trial: Trial, trials: Sequence[Trial]) -> Iterator[str]:
    """About one trial's own fold scores."""
    if not trial.complete:
        yield f"Trial {trial.number} is {trial.state.name}: it finished {len(trial.scores)} folds."
        return
    rival = next(iter(ranked(other for other in trials if other.baseline)), None)
    if rival and rival.rank < trial.rank:
        yield (
            f"The baseline {rival} beats it on the folds, with F1 {percent(rival.scores.f1)}. "
            f"Export that one with --trial {rival.number}."
        )
    if not trial.skilled:
        yield "It does no better than giving every image the same answer."


def estimate_grid(study: Study, estimate: Estimate) -> Grid:
    measures = dict(_MEASURES)
    if study.settings.positive is None:
        del measures["f1"]
        measures["auc"] = "AUC, mean of classes"
    rows = {
        "Recommended, corrected": estimate.corrected,
        "Recommended, raw (optimistic)": estimate.raw,
        "One fixed answer": estimate.no_skill,
    }
    notes = []
    if patients := estimate.by_patient:
        unit = study.settings.check["group_column"]
        if "f1" in patients["raw"]:
            rows[f"Each {unit} as one case, corrected"] = patients["corrected"]
            rows[f"Each {unit} as one case, raw"] = patients["raw"]
        notes.append(
            f"Accuracy within each {unit}, averaged over all {estimate.groups}: "
            f"{percent(patients['corrected']['image_accuracy'])} corrected, "
            f"{percent(patients['raw']['image_accuracy'])} raw."
        )
    return Grid(
        ["Folds pooled, in percent", *(f">{title}" for title in measures.values())],
        [[name, *(percent(scores[key]) for key in measures)] for name, scores in rows.items()],
        notes,
    )


def classes_grid(estimate: Estimate) -> Grid:
    return class_table("By class, corrected, in percent", estimate.by_class, percent)


def differences_grid(estimate: Estimate) -> Grid:
    rows = [
        [
            difference.baseline,
            percent(difference.baseline_f1),
            f"{100 * difference.difference:+.1f}",
            difference_interval(difference.low, difference.high),
            _outcome(difference),
        ]
        for difference in estimate.differences
    ]
    return Grid(
        ["Baseline", ">Pooled F1", ">Our lead", ">95% interval", "Verdict"],
        rows,
        ["The recommended model's lead, paired on the same images and corrected for selection."],
    )


def _outcome(difference: Difference) -> str:
    if not difference.clear:
        return "cannot tell"
    return "ours better" if difference.low > 0 else "baseline better"


def _against_baselines(estimate: Estimate) -> Iterator[str]:
    for outcome, sentence, every in (
        ("ours better", "The recommended model is better than", "each"),
        ("baseline better", "The recommended model is worse than", "each"),
        ("cannot tell", "These data cannot tell the recommended model from", "any"),
    ):
        names = [one.baseline for one in estimate.differences if _outcome(one) == outcome]
        if len(names) == len(estimate.differences) > 1:
            yield f"{sentence} {every} of the baselines."
        elif names:
            yield f"{sentence} {listing(names, 4)}."
