"""The one way in which a Candidate is scored."""

import time
from collections.abc import Iterator, Sequence

from pcsearch.config.candidate import Candidate
from pcsearch.data.samples import Samples
from pcsearch.data.splitting.splits import Split
from pcsearch.evaluation.metrics import score
from pcsearch.evaluation.scores import FoldResult, Scores
from pcsearch.features.extractor import Extractor
from pcsearch.training.fitting import fit


def score_folds(
    extractor: Extractor,
    candidate: Candidate,
    samples: Samples,
    splits: Sequence[Split],
    *,
    start: int = 0,
) -> Iterator[list[FoldResult]]:
    """The folds that were fitted together, as they finish. The caller can store them, or stop."""
    if candidate.decision:  # it was fitted to the very folds that are scored here
        candidate = candidate.changed(decision=None)
    training_rows = {fold: training for fold, (training, _) in enumerate(splits)}
    began = time.perf_counter()
    for together in fit(
        extractor, candidate, samples, training_rows, only=range(start, len(splits))
    ):
        probabilities = [fitted.probabilities(splits[fitted.fold][1]) for fitted in together]
        seconds = (time.perf_counter() - began) / len(together)
        results = []
        for fitted, predicted in zip(together, probabilities, strict=True):
            labels = samples.labels[splits[fitted.fold][1]]
            metrics = score(labels, predicted, positive=samples.positive_index)
            results.append(
                FoldResult(fitted.fold, predicted, metrics, fitted.training_samples, seconds)
            )
        del together, fitted  # or these networks would take memory while the next ones train
        yield results
        began = time.perf_counter()


def score_all_folds(
    extractor: Extractor, candidate: Candidate, samples: Samples, splits: Sequence[Split]
) -> Scores:
    each = score_folds(extractor, candidate, samples, splits)
    return Scores(result for together in each for result in together)
