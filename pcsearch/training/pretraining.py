"""The 2024 paper's first stage: training a whole network on a larger labelled set."""

import hashlib
import logging
import time
from datetime import timedelta
from pathlib import Path

from pcsearch.config.candidate import Candidate
from pcsearch.config.layers import trained_blocks
from pcsearch.config.preprocessing import Augmentation
from pcsearch.config.recipe import Effort, Phase, Recipe
from pcsearch.data.checks import check
from pcsearch.data.cohort import Cohort
from pcsearch.data.source import DataLike, as_data
from pcsearch.data.splitting.splits import hold_out
from pcsearch.data.training_record import TrainingRecord
from pcsearch.errors import InputError
from pcsearch.evaluation.metrics import overall, score
from pcsearch.features.extractor import Extractor
from pcsearch.files import check_output
from pcsearch.inference.saved import CARD_FILE, ModelCard, read_card, save_model
from pcsearch.models.networks import network_layers
from pcsearch.training.final import model_card
from pcsearch.training.fitting import fit_once
from pcsearch.training.loop import EpochHooks
from pcsearch.training.loop.checkpoints import Checkpoint
from pcsearch.training.starting import Config, as_candidate

SCHEDULES = {
    "full": "50 epochs of Adam at 1e-5 on every layer, as published",
    "quick": "shortened to 2 epochs of Adam at 1e-3 on the new layers",
}
_QUICK_UNFREEZE = 4
_TIMED_IMAGES = 64
logger = logging.getLogger("pcsearch")


def pretrain(
    config: Config,
    data: DataLike,
    output: str | Path,
    *,
    effort: Effort | None = None,
    overwrite: bool = False,
    device: str = "auto",
    weights: str | Path | None = None,
) -> ModelCard:
    """Pre-train a config's network into the folder `output`. The same call again resumes."""
    candidate, output = as_candidate(config), Path(output)
    # Whether it may hold something already depends on whether this resumes.
    check_output(output, overwrite=True, folder=True, inputs=[config, as_data(data).path])
    cohort = check(data, purpose="train").require_usable()
    extractor = Extractor.start(device, weights)
    effort = effort or extractor.runtime.default_effort
    job = Pretraining(extractor, candidate, cohort, effort)
    if not job.is_done(output):
        if not job.checkpoint(output).file.exists():
            check_output(output, overwrite=overwrite, folder=True)
        logger.info(
            f"Pre-training, {SCHEDULES[effort]}, will take {about(job.expected_seconds())}."
        )
    return job.run(output)


def about(seconds: float) -> str:
    return f"about {timedelta(seconds=round(seconds))} (h:mm:ss)"


class Pretraining:
    def __init__(
        self, extractor: Extractor, candidate: Candidate, cohort: Cohort, effort: Effort
    ) -> None:
        if candidate.training is None:
            raise InputError(
                "Only one network with a `training` section can be pre-trained. For deep features, "
                "pre-train DenseNet-201+CLAHE, and pass that folder as --pretrained."
            )
        if cohort.groups.max() < 1:
            raise InputError("Pre-training needs at least two groups, to validate on. Add data.")
        self._extractor, self._cohort = extractor, cohort
        self._recipe = _recipe(candidate, effort)
        self._candidate = Candidate(
            network=candidate.network.changed(dropout=0.35),
            preprocessing=candidate.preprocessing,
            augmentation=Augmentation(rotation=(-90, 90), views=2 if effort == "quick" else None),
            training=self._recipe,
            seed=candidate.seed,
        )
        self._rows, self._held_out = hold_out(cohort.labels, cohort.groups, 0.2, candidate.seed)
        identity = f"{self._candidate.digest()} {cohort.fingerprint()}"
        self.name = f"{candidate.network}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"

    def checkpoint(self, folder: Path) -> Checkpoint:
        return Checkpoint(folder / f"unfinished-{self.name}.safetensors")

    def is_done(self, folder: Path) -> bool:
        if not (folder / CARD_FILE).exists():
            return False
        card = read_card(folder)
        same_data = card.data_fingerprint == self._cohort.fingerprint()
        return same_data and card.candidate == self._candidate

    def expected_seconds(self) -> float:
        """Scaled from the second of two epochs on a few of the images."""
        (phase,) = self._recipe.phases
        short = self._candidate.changed(
            training=self._recipe.changed(phases=[phase.changed(epochs=2)])
        )
        timed = self._cohort.samples.subset(self._rows[:_TIMED_IMAGES])
        ends: list[float] = []
        hooks = EpochHooks(on_epoch=lambda: ends.append(time.perf_counter()))
        fit_once(self._extractor, short, timed, hooks=hooks)
        # Refreshing BatchNorm and validating cost about half an epoch.
        return (ends[1] - ends[0]) / len(timed.bags) * len(self._rows) * (phase.epochs + 0.5)

    def run(self, folder: Path) -> ModelCard:
        if self.is_done(folder):
            logger.info(f"Already pre-trained: {folder}")
            return read_card(folder)
        cohort, checkpoint = self._cohort, self.checkpoint(folder)
        hooks = EpochHooks(checkpoint)
        fitted = fit_once(self._extractor, self._candidate, cohort.samples, self._rows, hooks=hooks)
        probabilities = fitted.probabilities(self._held_out)
        labels = cohort.labels[self._held_out]
        validation = overall(score(labels, probabilities, positive=cohort.positive_index))
        card = model_card(fitted, cohort).changed(validation=validation)
        card = save_model(folder, card, fitted.networks(), TrainingRecord.of(cohort))
        checkpoint.file.unlink()
        logger.info(
            f"Pre-trained {self._candidate.network} on {len(self._rows)} images: macro-F1 "
            f"{validation['macro_f1']:.1%} on {len(labels)} held out."
        )
        return card


def _recipe(candidate: Candidate, effort: Effort) -> Recipe:
    if effort == "full":
        return Recipe(phases=(Phase(epochs=50, learning_rate=1e-5, unfreeze="all"),), batch_size=32)
    # Where only the head is new, nothing would carry over unless some ImageNet layers train.
    only_head = len(trained_blocks(network_layers(candidate.changed(pretrained=None), 2), 0)) == 1
    phase = Phase(epochs=2, learning_rate=1e-3, unfreeze=_QUICK_UNFREEZE if only_head else 0)
    return Recipe(phases=(phase,), batch_size=32, schedule="cosine")
