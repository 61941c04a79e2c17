"""The score within each site, and on each site when it is left out of training."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from pcsearch.analysis.audit.refitting import Refitter
from pcsearch.evaluation.metrics import score

_MOST_SITES = 30  # each costs a fit

Figures = dict[str, float | None]  # F1, balanced accuracy and AUC need two classes


@dataclass(frozen=True)
class Site:
    """`left_out` is None if the other sites hold only one class."""

    site: str
    samples: int
    classes: dict[str, int]
    within: Figures
    left_out: Figures | None


@dataclass(frozen=True)
class Sites:
    """`left_out` pools the sites, each scored by the model that never saw it."""

    source: str
    sites: list[Site]
    left_out: Figures | None


def sites_of(refitter: Refitter, column: str) -> Sites:
    cohort, samples = refitter.cohort, refitter.cohort.samples
    cells = cohort.of_samples(column)
    largest = dict(Counter(cells).most_common(_MOST_SITES))
    named = [cell if cell in largest else "the smaller sites" for cell in cells]
    names, site_of = np.unique(named, return_inverse=True)
    training_rows = {}
    for number in range(len(names)):
        # A patient who was seen at two sites must not help to score either.
        others = np.flatnonzero(~np.isin(samples.groups, samples.groups[site_of == number]))
        if len(set(samples.labels[others].tolist())) > 1:
            training_rows[number] = others
    unseen = np.full(refitter.blend.probabilities.shape, np.nan)
    for fitted in refitter.fit(training_rows) if training_rows else ():
        unseen[site_of == fitted.fold] = fitted.probabilities(
            np.flatnonzero(site_of == fitted.fold)
        )

    def figures(probabilities: np.ndarray, rows: np.ndarray) -> Figures:
        metrics = score(samples.labels[rows], probabilities[rows], positive=samples.positive_index)
        defined = metrics["mcc"] is not None
        needing_two = ("f1", "balanced_accuracy", "auc")
        result = {key: metrics[key] if defined else None for key in needing_two}
        return result | {"accuracy": metrics["accuracy"]}

    sites = []
    for number, name in enumerate(names.tolist()):
        rows = site_of == number
        counts = np.bincount(samples.labels[rows], minlength=len(samples.classes)).tolist()
        sites.append(
            Site(
                site=name or "not given",
                samples=int(rows.sum()),
                classes=dict(zip(samples.classes, counts, strict=True)),
                within=figures(refitter.blend.probabilities, rows),
                left_out=figures(unseen, rows) if number in training_rows else None,
            )
        )
    scored = np.isin(site_of, list(training_rows))
    return Sites(column, sites, figures(unseen, scored) if scored.any() else None)
