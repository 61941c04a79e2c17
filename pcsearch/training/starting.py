"""Where training starts from: a config, and any weights that it was pre-trained to."""

from itertools import compress
from pathlib import Path

from pcsearch.config.candidate import Candidate
from pcsearch.data.cohort import Cohort
from pcsearch.data.source import Data
from pcsearch.data.training_record import TrainingRecord
from pcsearch.errors import InputError, listing
from pcsearch.features.extractor import Extractor
from pcsearch.inference.saved import require_fit, starting_from

Config = Candidate | str | Path


def as_candidate(config: Config, pretrained: str | Path | None = None) -> Candidate:
    candidate = config if isinstance(config, Candidate) else Candidate.load(config)
    return starting_from(candidate, Path(pretrained)) if pretrained else candidate


def refuse_overlap(pretraining: TrainingRecord, cohort: Cohort, data: Data) -> None:
    if names := list(compress(cohort.names, pretraining.rows_in(cohort, data.same_as_trained))):
        raise InputError(
            f"{len(names)} of the images to be scored, or their patients, are in the pre-training "
            f"data, so their scores would be too high: {listing(names)}. Pre-train on other images."
        )


def seen_in_pretraining(extractor: Extractor, candidate: Candidate) -> list[TrainingRecord]:
    seen = []
    for member in candidate.members:
        if member.pretrained:
            extractor.weights.add(member.pretrained)
            require_fit(Path(member.pretrained.path), member)
            seen.append(TrainingRecord.load(Path(member.pretrained.path)))
    return seen
