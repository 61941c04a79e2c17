"""The one way in which a Candidate is scored."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from pcsearch.config.candidate import Candidate
from pcsearch.data.dataset import Dataset
from pcsearch.data.splits import Split, fold_splits
from pcsearch.evaluation.metrics import score
from pcsearch.evaluation.scores import FoldResult
from pcsearch.training.engine import Engine
from pcsearch.training.loop import Trainer


def score_folds(
    engine: Engine,
    candidate: Candidate,
    dataset: Dataset,
    *,
    splits: Sequence[Split] | None = None,
    start: int = 0,
) -> Iterator[FoldResult]:
    """Each fold as it finishes, so that the caller can store it, or stop."""
    if splits is None:
        assert dataset.folds is not None
        splits = fold_splits(dataset.folds)
    for fold in range(start, len(splits)):
        began = time.perf_counter()
        training_rows, scored_rows = splits[fold]
        each = []
        for member in candidate.members:
            trainer = Trainer(engine, member, dataset, training_rows, fold=fold).fit()
            each.append(trainer.probabilities(scored_rows))
        probabilities = np.mean(each, axis=0)
        metrics = score(dataset.labels[scored_rows], probabilities, positive=dataset.positive_index)
        seconds = time.perf_counter() - began
        yield FoldResult(fold, probabilities, metrics, len(trainer.rows), seconds)
