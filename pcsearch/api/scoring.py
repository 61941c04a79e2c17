"""`cv`: scoring configs and baselines outside a study."""

import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np

from pcsearch.config.candidate import Candidate
from pcsearch.config.recipe import Effort
from pcsearch.data.checks import Checked, check
from pcsearch.data.importing import each_in_turn
from pcsearch.data.source import Data, DataLike
from pcsearch.data.splitting.folds import fresh_folds
from pcsearch.data.splitting.splits import repeated_hold_outs
from pcsearch.errors import InputError, wording_hardware_faults
from pcsearch.evaluation.scores import Scores
from pcsearch.reporting.tables.comparison import Comparison
from pcsearch.search.baselines import candidates_named

Protocol = Literal["folds", "holdout"]
logger = logging.getLogger("pcsearch")


@wording_hardware_faults()
def cross_validate(
    config: Candidate | str | Path,
    data: DataLike,
    *,
    protocol: Protocol = "folds",
    repeats: int | None = None,
    pretrained: str | Path | None = None,
    device: str = "auto",
    weights: str | Path | None = None,
) -> Scores:
    """Score a config as a trial is scored, or on the 2025 paper's nine hold-outs.

    With `repeats`, that many times on fresh splits and seeds, none of which a search has used.
    """
    candidate = config if isinstance(config, Candidate) else Candidate.load(config)
    checked = _usable(data, candidate)
    return _Scorer(protocol, repeats, pretrained, device, weights).score(candidate, checked)[1]


def compare(
    config: str,
    data: Data,
    *,
    protocol: Protocol,
    repeats: int | None,
    effort: Effort | None,
    each: str | None,
    pretrained: Path | None,
    device: str,
    weights: Path | None,
) -> Iterator[Comparison]:
    """The scores of a config file, or of some baselines, for each value of the column `each`."""
    _refuse_unused_folds(data, protocol, repeats)
    candidates = candidates_named(config, effort, pretrained=pretrained is not None)
    first = next(iter(candidates.values()))
    parts = [_usable(part, first) for part in each_in_turn(data, each).values()]
    scorer = _Scorer(protocol, repeats, pretrained, device, weights)
    for checked in parts:
        comparison = Comparison(checked.cohort, checked.data, protocol, repeats)
        for name, candidate in candidates.items():
            comparison.add(name, *scorer.score(candidate, checked))
        yield comparison


class _Scorer:
    """It imports torch only when it is made, so that bad data is refused at once."""

    def __init__(
        self,
        protocol: Protocol,
        repeats: int | None,
        pretrained: str | Path | None,
        device: str,
        weights: str | Path | None,
    ) -> None:
        from pcsearch.features.extractor import Extractor

        self._extractor = Extractor.start(device, weights)
        self._protocol, self._repeats, self._pretrained = protocol, repeats, pretrained

    def score(self, config: Candidate, checked: Checked) -> tuple[Candidate, Scores]:
        from pcsearch.training.crossval import score_folds
        from pcsearch.training.starting import as_candidate, refuse_overlap, seen_in_pretraining

        candidate, cohort = as_candidate(config, self._pretrained), checked.cohort
        for seen in seen_in_pretraining(self._extractor, candidate):
            refuse_overlap(seen, cohort, checked.data)
        samples, seeds = cohort.samples, [candidate.seed]
        if self._repeats:
            seeds = np.random.default_rng(seeds[0]).integers(2**32, size=self._repeats).tolist()
        if self._protocol == "holdout":
            each = [repeated_hold_outs(samples.labels, samples.groups, seed) for seed in seeds]
        else:
            each = [
                one.splits for one in (fresh_folds(cohort, seeds) if self._repeats else [cohort])
            ]
        scores = Scores(classes=cohort.classes)
        for seed, splits in zip(seeds, each, strict=True):
            seeded = candidate.changed(seed=seed)
            for result in chain.from_iterable(
                score_folds(self._extractor, seeded, samples, splits)
            ):
                scores.append(result)
                f1 = scores.fold_f1[-1]
                logger.info(f"{candidate.network}, split {len(scores)}: F1 {100 * f1:.1f}%")
        return candidate, scores


def _usable(data: DataLike, candidate: Candidate) -> Checked:
    checked = check(data, seed=candidate.seed, task=candidate.task)
    checked.require_usable()
    return checked


def _refuse_unused_folds(data: Data, protocol: str, repeats: int | None) -> None:
    given_folds = (data.fold_column or "none").lower() != "none"
    if protocol == "holdout" and (data.folds or given_folds):
        raise InputError(
            "--protocol holdout draws nine splits of its own, from five groups or more. Drop it, "
            "or drop --folds and --fold-column."
        )
    if repeats and given_folds:
        raise InputError("--repeats draws fresh folds. Drop it, or drop --fold-column.")
