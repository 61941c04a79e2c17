"""A 95% interval for each score on a test set, from resamples of whole patients."""

import numpy as np

from pcsearch.evaluation.metrics import CLASS_METRICS, Metrics, class_key
from pcsearch.evaluation.resampling import Interval, Resampler


def intervals(
    resampler: Resampler, metrics: Metrics, answers: np.ndarray, probabilities: np.ndarray
) -> dict[str, Interval | None]:
    """Under the keys of `metrics`. A score that is undefined has none."""
    labels, positive = resampler.labels, resampler.positive
    weights = resampler.draw(seed=0)
    tally = resampler.tally_each(answers, weights)
    reported = np.unique(labels).tolist() if positive is None else [positive]
    resampled = {
        "f1": tally.f1(positive),
        "macro_f1": tally.f1(None),
        "accuracy": tally.right.sum(-1) / tally.true.sum(-1),
        "balanced_accuracy": tally.balanced_accuracy(),
        "auc": _mean_of_defined(
            [_areas(weights, labels == c, probabilities[:, c]) for c in reported]
        ),
    }
    # A score without an error is only as sure as the patients whom it rests on are many.
    patients: dict[str, int] = {}
    each_class = tally.of_each_class()
    for metric in CLASS_METRICS:
        for index, values in enumerate(each_class[metric].T):
            rests_on = (labels == index) != (metric == "specificity")
            resampled[class_key(metric, index)] = values
            patients[class_key(metric, index)] = len(np.unique(resampler.groups[rests_on]))
        if metric != "f1":
            resampled[metric] = _mean_of_defined(list(each_class[metric].T[reported]))
        if positive is not None:
            patients[metric] = patients[class_key(metric, positive)]
    bounds: dict[str, Interval | None] = {}
    for key, values in resampled.items():
        value, defined = metrics[key], values[np.isfinite(values)]
        bounds[key] = None
        if value is not None and len(defined):
            bounds[key] = resampler.interval(value, defined, patients=patients.get(key))
    mcc = metrics["mcc"]
    bounds["mcc"] = (
        None if mcc is None else _about_a_correlation(resampler, mcc, tally.defined_mcc())
    )
    return bounds


def kappa_with_interval(
    resampler: Resampler, true: np.ndarray, given: np.ndarray
) -> tuple[float | None, float | None, float | None]:
    """Cohen's kappa with quadratic weights, for grades that count from 0. None for one grade."""
    if np.ptp(true) == 0:
        return None, None, None
    weights = np.vstack([np.ones(len(true)), resampler.draw(seed=0)])
    shares = weights / weights.sum(axis=1, keepdims=True)
    observed = shares @ (true - given) ** 2
    by_chance = shares @ (true**2 + given**2) - 2 * (shares @ true) * (shares @ given)
    kappas = 1 - observed[by_chance > 1e-9] / by_chance[by_chance > 1e-9]
    kappa = float(kappas[0])
    return kappa, *_about_a_correlation(resampler, kappa, kappas[1:])


def _about_a_correlation(resampler: Resampler, value: float, resampled: np.ndarray) -> Interval:
    """It runs from -1 to 1, where Wilson's interval is for 0 to 1."""
    low, high = resampler.interval(float(np.clip((value + 1) / 2, 0, 1)), (resampled + 1) / 2)
    return 2 * low - 1, 2 * high - 1


def _areas(weights: np.ndarray, is_member: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The AUC of each resample, or NaN where it lacks one side. Ties count half."""
    order = np.argsort(scores)
    starts = np.unique(scores[order], return_index=True)[1]
    members, others = (
        np.add.reduceat((weights * side)[:, order].astype(float), starts, axis=1)
        for side in (is_member, ~is_member)
    )
    pairs = members.sum(axis=1) * others.sum(axis=1)
    in_order = (members * (others.cumsum(axis=1) - others / 2)).sum(axis=1)
    return np.where(pairs > 0, in_order / pairs.clip(1), np.nan)


def _mean_of_defined(by_class: list[np.ndarray]) -> np.ndarray:
    defined = np.isfinite(by_class).sum(axis=0)
    return np.where(defined > 0, np.nansum(by_class, axis=0) / defined.clip(1), np.nan)
