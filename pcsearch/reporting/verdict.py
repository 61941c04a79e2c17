"""What a study found, in the sentences that `run`, `show`, `export` and the report share."""

from collections.abc import Iterator, Sequence

from pcsearch.errors import count_of, listing
from pcsearch.evaluation.metrics import metric_name
from pcsearch.evaluation.resampling import ENOUGH_GROUPS
from pcsearch.reporting.estimate import Estimate
from pcsearch.reporting.tables import Grid, percent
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
    kind = "unreliable " * (study.settings.check["groups"] < ENOUGH_GROUPS)
    return (
        f"Expected {metric_name(study.settings.positive)} on new patients: {percent(f1)} "
        f"({kind}95% interval {percent(low)} to {percent(high)}), corrected for selection."
    )


def verdict(study: Study, best: Trial, found: Estimate) -> Iterator[str]:
    """What must be read with the headline."""
    yield (
        f"The winner is {best}. Its raw pooled score, {percent(found.raw['f1'])}, is optimistic. "
        f"One fixed answer scores {percent(found.no_skill['f1'])}."
    )
    yield "The estimate is for images like these. Other stains or scanners can score far lower."
    if found.low <= found.no_skill["f1"] and found.corrected["mcc"] <= 0:
        yield "Nothing shows that it does better than guessing."
    elif found.low <= found.no_skill["f1"]:
        yield "The interval reaches down to that floor: read it with balanced accuracy and MCC."
    if not found.reliable:
        yield f"With only {found.groups} groups the interval is unreliable. It needs at least ten."
    if not study.settings.check["group_column"]:
        yield (
            "No column says which images share a patient or slide. If some do, every score here "
            "is too high, the corrected one included. Add a patient column."
        )
    if found.complete > 1:
        yield (
            f"Of the other {count_of(found.complete - 1, 'complete trial')}, "
            f"{found.indistinguishable} cannot be told apart from the winner."
        )
    yield from _against_baselines(found)
    if nested := found.nested:
        yield (
            f"Nested cross-validation, with the search repeated without each fold: "
            f"{percent(nested.f1)} ({percent(nested.low)} to {percent(nested.high)})."
        )
    if test := study.outcomes().get("test"):
        yield (
            f"On the {test['images']} images of the locked test set, scored once: "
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
    if not trial.scores.skilled:
        yield "It does no better than giving every image the same answer."


def estimate_grid(study: Study, found: Estimate) -> Grid:
    measures = [key for key in _MEASURES if key != "f1" or study.settings.positive]
    rows = {
        "Corrected for selection": found.corrected,
        "The winner, raw (optimistic)": found.raw,
        "One fixed answer": found.no_skill,
    }
    notes = []
    if patients := found.by_patient:
        unit = study.settings.check["group_column"]
        if "f1" in patients["raw"]:
            rows[f"Each {unit} as one case, corrected"] = patients["corrected"]
            rows[f"Each {unit} as one case, raw"] = patients["raw"]
        notes.append(
            f"Accuracy within each {unit}, averaged over all {found.groups}: "
            f"{percent(patients['corrected']['image_accuracy'])} corrected, "
            f"{percent(patients['raw']['image_accuracy'])} raw."
        )
    return Grid(
        ["Folds pooled, in percent", *(f">{_MEASURES[key]}" for key in measures)],
        [[name, *(percent(scores[key]) for key in measures)] for name, scores in rows.items()],
        notes,
    )


def differences_grid(found: Estimate) -> Grid:
    rows = [
        [
            one.baseline,
            percent(one.baseline_f1),
            f"{100 * one.difference:+.1f}",
            f"{100 * one.low:+.1f} to {100 * one.high:+.1f}",
            ("winner better" if one.low > 0 else "baseline better") if one.clear else "cannot tell",
        ]
        for one in found.differences
    ]
    return Grid(
        ["Baseline", ">Pooled F1", ">Winner's lead", ">95% interval", "Verdict"],
        rows,
        ["The lead is paired on the same images, and corrected for the winner's selection."],
    )


def _against_baselines(found: Estimate) -> Iterator[str]:
    for sentence, names in (
        ("It is better than", [d.baseline for d in found.differences if d.low > 0]),
        ("It is worse than", [d.baseline for d in found.differences if d.high < 0]),
        ("These data cannot tell it from", [d.baseline for d in found.differences if not d.clear]),
    ):
        if len(names) == len(found.differences) > 1:
            yield f"{sentence} {'any' if 'cannot' in sentence else 'each'} of the baselines."
        elif names:
            yield f"{sentence} {listing(names, 4)}."
