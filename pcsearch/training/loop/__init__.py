"""The one training loop, for `run`, `cv`, `train` and `pretrain`, on any device."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from pcsearch.config.candidate import Candidate
from pcsearch.config.layers import frozen_depth, trained_blocks
from pcsearch.config.recipe import Phase
from pcsearch.data.samples import Samples
from pcsearch.data.transforms.augmentation import training_view
from pcsearch.errors import TrainingError
from pcsearch.features.extractor import Extractor, even_spans
from pcsearch.models.networks import Batch
from pcsearch.training.loop.checkpoints import Checkpoint
from pcsearch.training.loop.crops import random_crop
from pcsearch.training.loop.epochs import Epochs, FoldRows
from pcsearch.training.loop.folds import EarlyStop, Fold
from pcsearch.training.loop.stack import Stack
from pcsearch.training.trained import DIVERGED, Trained

_WARM_UP = 0.15


@dataclass(frozen=True)
class EpochHooks:
    """A `checkpoint` is for a lone fold."""

    checkpoint: Checkpoint | None = None
    on_epoch: Callable[[], None] = lambda: None


def train_networks(
    extractor: Extractor,
    candidate: Candidate,
    samples: Samples,
    folds: Sequence[FoldRows],
    *,
    epoch_size: int,
    hooks: EpochHooks,
) -> list[Trained]:
    """A network for each fold, all in the same steps."""
    return _Loop(extractor, candidate, samples, folds, epoch_size, hooks).run()


class _Loop:
    """Each phase runs the layers after the features that it can use."""

    def __init__(
        self,
        extractor: Extractor,
        candidate: Candidate,
        samples: Samples,
        folds: Sequence[FoldRows],
        epoch_size: int,
        hooks: EpochHooks,
    ) -> None:
        assert candidate.training is not None
        self._extractor = extractor
        self._runtime = extractor.runtime
        self._candidate = candidate
        self._recipe = candidate.training
        self._samples = samples
        self._hooks = hooks
        self._spans = even_spans(epoch_size, self._recipe.batch_size)
        self._layers = extractor.modules.layers(candidate, len(samples.classes))
        self._folds = [Fold(extractor, candidate, samples, rows) for rows in folds]
        phases = self._recipe.phases
        # Once a layer has trained, no later phase can start from features that it made.
        depths = np.minimum.accumulate([frozen_depth(self._layers, p.unfreeze) for p in phases])
        self._stages = [self._from_depth(depth) for depth in depths.tolist()]  # phases × folds
        tails = [stage.tail for stage in self._stages[-1]]
        self._stack = Stack(tails, own=list(self._folds[0].modules))

    def run(self) -> list[Trained]:
        phases, stages = self._recipe.phases, self._stages
        # The shallowest features first, so that the deeper ones go on from them.
        stages[-1][0].features.whole()
        for fold, stage in zip(self._folds, stages[0], strict=True):
            fold.begin(stage, self._seed(0))
        epochs_before = 0
        for phase, by_fold in zip(phases, stages, strict=True):
            self._run_phase(by_fold, phase, epochs_before)
            epochs_before += phase.epochs
        for fold, stage in zip(self._folds, stages[-1], strict=True):
            fold.finish(stage, self._seed(0))
        return stages[-1]

    def _from_depth(self, depth: int) -> list[Trained]:
        bags, preprocessing = self._samples.bags, self._candidate.preprocessing
        features = self._extractor.features(bags, preprocessing, self._layers, depth)
        return [fold.on(features, depth) for fold in self._folds]

    def _run_phase(self, stages: Sequence[Trained], phase: Phase, epochs_before: int) -> None:
        optimiser = torch.optim.Adam(self._unfreeze(phase), phase.learning_rate, fused=True)
        checkpoint, first = self._hooks.checkpoint, stages[0]
        stops = [
            EarlyStop(fold, stage, self._recipe.patience)
            for fold, stage in zip(self._folds, stages, strict=True)
        ]
        numbers = range(epochs_before + 1, epochs_before + 1 + phase.epochs)
        epochs = Epochs.draw(
            [fold.rows for fold in self._folds],
            self._samples.labels,
            numbers,
            self._spans,
            seed=self._candidate.seed,
            balanced=self._candidate.class_weights,
            device=self._runtime.device,
        )
        done = checkpoint.restore(first.tail, optimiser) if checkpoint else 0
        # The first view brings the frozen layers, the pixels and their changes to the device.
        augmentation = self._candidate.augmentation
        first.features.whole(training_view(augmentation, epoch=done, epochs_before=epochs_before))
        for epoch in range(done, phase.epochs):
            losses = self._run_epoch(first, phase, optimiser, epochs, epoch, epochs_before)
            # The epoch's only wait for the device.
            for loss, stop in zip(losses.tolist(), stops, strict=True):
                if not math.isfinite(loss) and not stop.stopped:
                    fault = f"the loss is not finite in epoch {numbers[epoch]}"
                    raise TrainingError(DIVERGED.format(fault))
            if checkpoint:
                checkpoint.save(first.tail, optimiser, epoch + 1)
            self._hooks.on_epoch()
            for stop in stops:
                stop.watch(epoch)
            if all(stop.stopped for stop in stops):
                break
        for stop in stops:
            stop.restore_best()

    def _run_epoch(
        self,
        stage: Trained,
        phase: Phase,
        optimiser: torch.optim.Optimizer,
        epochs: Epochs,
        epoch: int,
        epochs_before: int,
    ) -> Tensor:
        """Each fold's summed loss. `stage` is the first fold's, whose modules stand for all."""
        view = training_view(self._candidate.augmentation, epoch=epoch, epochs_before=epochs_before)
        batches = stage.features.steps(
            epochs.rows[epoch], epochs.rows_on_device[epoch], epochs.spans, view
        )
        rng = self._seed(1 + epochs_before + epoch)
        self._stack.set_training_mode()
        losses = []
        for (span, labels, shares), batch in zip(epochs.steps(epoch), batches, strict=True):
            progress = (epoch + (span.start + span.stop) / 2 / epochs.spans[-1].stop) / phase.epochs
            optimiser.param_groups[0]["lr"] = phase.learning_rate * self._rate_factor(progress)
            batch = random_crop(self._candidate, rng, batch)
            loss = self._loss(stage, batch, labels, shares)
            loss.sum().backward()
            optimiser.step()
            optimiser.zero_grad()
            losses.append(loss.detach())
        return torch.cat(losses).sum(0)

    def _loss(self, stage: Trained, batch: Batch, labels: Tensor, shares: Tensor) -> Tensor:
        """Each sample's part of its fold's loss. Like `labels` and `shares`, places × folds."""
        with self._runtime.autocast():
            scores = self._stack.scores(stage.tail, batch)
        losses = nn.functional.cross_entropy(scores, labels.flatten(), reduction="none")
        return shares * losses.view_as(shares)

    def _unfreeze(self, phase: Phase) -> list[Tensor]:
        """Leave just this phase's weights with gradients."""
        trained = trained_blocks(self._layers, phase.unfreeze)
        weights = []
        for at, layer in enumerate(self._layers):
            if layer.name not in self._folds[0].modules:
                continue
            for name, weight in self._stack.weights(layer).items():
                blocks = trained.get(at, [])
                trains = any(block.weights is None or name in block.weights for block in blocks)
                if weight.requires_grad_(trains).requires_grad:
                    weights.append(weight)
        return weights

    def _rate_factor(self, progress: float) -> float:
        if self._recipe.schedule == "constant":
            return 1.0
        if progress < _WARM_UP:
            return progress / _WARM_UP
        return (1 + math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))) / 2

    def _seed(self, epoch: int) -> np.random.Generator:
        """Seed dropout and crops, which the folds share, afresh so that a resumed run repeats."""
        rng = np.random.default_rng([self._candidate.seed, epoch, 0, 1])
        self._runtime.seed(int(rng.integers(2**62)))
        return rng
