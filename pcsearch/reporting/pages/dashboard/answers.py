"""The JSON that optuna-dashboard's page reads, made to agree with the leaderboard."""

from typing import Any

from pcsearch.analysis.importances import importances
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, cheapest_for_their_f1, leaders_of, ranked

Json = dict[str, Any]
_NETWORK = "network or baseline"
_DIGITS = 9


def corrected_detail(detail: Json, study: Study, trials: list[Trial]) -> Json:
    """`detail` is optuna-dashboard's account of the study. `trials` were read no earlier."""
    shown = detail["trials"]
    trials = trials[: len(shown)]
    labels = [_label(trial) for trial in trials]
    # By first appearance, so that the trials that the page has already keep their positions.
    networks = list(dict.fromkeys(labels))
    distribution = _categorical(networks)
    for entry, trial, label in zip(shown, trials, labels, strict=True):
        entry["constraints"] = list(trial.stored.constraints.values())
        if "values" in entry:  # the stored F1 holds a trace of log-loss, to break ties
            entry["values"] = [round(value, _DIGITS) for value in entry["values"]]
        # As the first parameter, because the grid puts a trial's attributes after all of those.
        network = {
            "name": _NETWORK,
            "param_internal_value": networks.index(label),
            "param_external_value": label,
            "param_external_pytyp": str(str),
            "distribution": distribution,
        }
        entry["params"] = [network, *entry["params"]]
    if shown:
        axis = {"name": _NETWORK, "distribution": distribution}
        detail["union_search_space"] = [axis, *detail["union_search_space"]]

    complete = [trial for trial in trials if shown[trial.number]["state"] == "Complete"]
    if len(detail["directions"]) == 1:
        best = leaders_of(complete)[:1]
    else:
        best = cheapest_for_their_f1(complete)
    detail["best_trials"] = [shown[trial.number] for trial in best]
    detail["name"] = _title(study, complete)
    return detail


def searched_importances(study: Study, trials: list[Trial]) -> Json:
    """optuna-dashboard's own count the baselines as if the search had drawn them."""
    distributions = study.settings.distributions()
    rows = [
        {"name": name, "importance": share, "distribution": type(distributions[name]).__name__}
        for name, share in importances(study, trials).items()
    ]
    return {"param_importances": [rows]}


def _label(trial: Trial) -> str:
    if trial.baseline:
        return f"{trial.baseline} (baseline)"
    return str(trial.stored.user_attrs["network"])


def _title(study: Study, trials: list[Trial]) -> str:
    """The bar that stays at the top of every page shows it."""
    parts = [study.key]
    if leaders := leaders_of(trials):
        winner = leaders[0]
        parts.append(f"winner: trial {winner.number}, {_label(winner)}, {_score(winner)}")
    if baselines := ranked(trial for trial in trials if trial.baseline):
        parts.append(f"best baseline: {baselines[0].baseline}, {_score(baselines[0])}")
    return "  |  ".join(parts)


def _score(trial: Trial) -> str:
    return f"fold F1 {trial.scores.f1:.3f}"


def _categorical(choices: list[str]) -> Json:
    described = [{"pytype": str(str), "value": choice} for choice in choices]
    return {"type": "CategoricalDistribution", "choices": described}
