"""Which of the searched dimensions mattered."""

import warnings
from collections.abc import Sequence

import optuna

from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, searched_study, values_tried


def importances(study: Study, trials: Sequence[Trial]) -> dict[str, float]:
    """Each setting's importance, the largest first. The search drew no baseline, so none counts."""
    if len({trial.scores.f1 for trial in trials if trial.searched and trial.complete}) < 2:
        return {}
    distributions = study.settings.searched_space.distributions(study.settings.effort)
    with warnings.catch_warnings(action="ignore"):
        shares = optuna.importance.get_param_importances(searched_study(trials, distributions))
    # The evaluator measures against the space, and so credits a value for being the only one tried.
    tried = values_tried([trial for trial in trials if trial.searched and trial.complete])
    varied = {name: share for name, share in shares.items() if len(tried.get(name, ())) > 1}
    total = sum(varied.values())
    return {name: float(share / total) for name, share in varied.items()} if total else {}
