"""Where training starts from: a config, and any weights that it was pre-trained to."""

from pathlib import Path

import numpy as np

from pcsearch.config.candidate import Candidate
from pcsearch.data.dataset import Dataset
from pcsearch.data.overlap import Seen
from pcsearch.errors import InputError, listing
from pcsearch.features.extractor import Extractor
from pcsearch.inference.saved import require_fit, starting_from

Config = Candidate | str | Path


def as_candidate(config: Config, pretrained: str | Path | None = None) -> Candidate:
    candidate = config if isinstance(config, Candidate) else Candidate.load(config)
    return starting_from(candidate, Path(pretrained)) if pretrained else candidate


def refuse_overlap(pretraining: Seen, dataset: Dataset) -> None:
    if names := [dataset.names[row] for row in np.flatnonzero(pretraining.rows_in(dataset))]:
        raise InputError(
            f"{len(names)} of the images to be scored, or their patients, are in the pre-training "
            f"data, so their scores would be too high: {listing(names)}. Pre-train on other images."
        )


def seen_in_pretraining(extractor: Extractor, candidate: Candidate) -> list[Seen]:
    seen = []
    for member in candidate.members:
        if member.pretrained:
            extractor.weights.add(member.pretrained)
            require_fit(Path(member.pretrained.path), member)
            seen.append(Seen.load(Path(member.pretrained.path)))
    return seen
