"""Training the recommended model again on other rows, quickly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from pcsearch.config.candidate import Candidate
from pcsearch.data.cohort import Cohort
from pcsearch.features.extractor import Extractor
from pcsearch.study.cohorts import searched_cohort
from pcsearch.study.recommending import Blend, Recommender
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial
from pcsearch.training.fitting import Fitted, fit


@dataclass(frozen=True)
class Refitter:
    """`blend` is the recommended model, and `part` is what is trained in its place."""

    study: Study
    cohort: Cohort
    blend: Blend
    extractor: Extractor

    @classmethod
    def of(
        cls, study: Study, trials: Sequence[Trial], device: str, weights: str | Path | None
    ) -> "Refitter":
        blend = Recommender(study, trials).blend()
        cohort = searched_cohort(study)
        return cls(study, cohort, blend, Extractor.start(device, weights or study.settings.weights))

    @cached_property
    def part(self) -> Blend:
        return self.blend.main_part()

    @cached_property
    def candidate(self) -> Candidate:
        return self.part.candidate()

    @cached_property
    def folds(self) -> list[Fitted]:
        """The models that are each trained without one of the study's folds."""
        return list(self.fit(dict(enumerate(training for training, _ in self.cohort.splits))))

    def fit(self, training_rows: Mapping[int, np.ndarray]) -> Iterator[Fitted]:
        stacks = fit(self.extractor, self.candidate, self.cohort.samples, training_rows)
        return chain.from_iterable(stacks)
