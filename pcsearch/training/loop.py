"""The one training loop, for `run`, `cv`, `train` and `pretrain`."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from pcsearch.config.candidate import Candidate
from pcsearch.config.layers import frozen_depth, trained_blocks
from pcsearch.config.recipe import Phase, Recipe
from pcsearch.data.samples import Samples
from pcsearch.data.splits import hold_out
from pcsearch.data.transforms.augmentation import View, training_view
from pcsearch.errors import InputError, TrainingError
from pcsearch.evaluation.metrics import log_loss
from pcsearch.features.extractor import Extractor
from pcsearch.inference.predictor import Predictor
from pcsearch.models.networks import Batch, NetworkModule
from pcsearch.training.batch_norm import refresh_batch_norm
from pcsearch.training.checkpoints import Checkpoint
from pcsearch.training.crops import random_crop
from pcsearch.training.heads import solve_linear_heads
from pcsearch.training.trained import DIVERGED, Trained, finite

_WARM_UP = 0.15


@dataclass(frozen=True)
class EpochHooks:
    checkpoint: Checkpoint | None = None
    on_epoch: Callable[[], None] = lambda: None


def train_network(
    extractor: Extractor,
    candidate: Candidate,
    samples: Samples,
    rows: np.ndarray,
    *,
    fold: int,
    hooks: EpochHooks,
) -> Trained:
    assert candidate.training is not None
    loop = _Loop(extractor, candidate, candidate.training, samples, rows, fold, hooks)
    return loop.run()


class _Loop:
    """One network on one split. Each phase runs the layers after the features that it can use."""

    def __init__(
        self,
        extractor: Extractor,
        candidate: Candidate,
        recipe: Recipe,
        samples: Samples,
        rows: np.ndarray,
        fold: int,
        hooks: EpochHooks,
    ) -> None:
        self._extractor = extractor
        self._runtime = extractor.runtime
        self._candidate = candidate
        self._recipe = recipe
        self._samples = samples
        self._fold = fold
        self._hooks = hooks
        self._layers = extractor.modules.layers(candidate, len(samples.classes))
        self._rows, self._validation_rows = _set_aside(samples, rows, recipe, candidate.seed)
        self._trainable: dict[int, nn.Module] = {}

    def run(self) -> Trained:
        rng = self._seed(0)
        phases, layers = self._recipe.phases, self._layers
        for at in sorted({at for phase in phases for at in trained_blocks(layers, phase.unfreeze)}):
            self._trainable[at] = self._extractor.modules.trainable(layers[at])
        # Once a layer has trained, no later phase can start from features that it made.
        depths = np.minimum.accumulate([frozen_depth(layers, phase.unfreeze) for phase in phases])
        stages = [self._from_depth(depth) for depth in depths.tolist()]
        # The shallowest features first, so that the deeper ones go on from them.
        stages[-1].features.whole()
        self._set_training_mode()
        self._solve_head(stages[0], lambda batch: random_crop(batch, self._candidate, rng))
        epochs_before = 0
        for phase, stage in zip(phases, stages, strict=True):
            self._run_phase(stage, phase, epochs_before)
            epochs_before += phase.epochs
        self._refresh_batch_norm(stages[-1])
        for at, module in self._trainable.items():
            if not layers[at].exact:
                self._runtime.round_weights(module)
        self._solve_head(stages[-1])
        return stages[-1]

    def _from_depth(self, depth: int) -> Trained:
        extractor, layers = self._extractor, self._layers
        preprocessing = self._candidate.preprocessing
        modules = [
            self._trainable[at] if at in self._trainable else extractor.modules.frozen(layers[at])
            for at in range(depth, len(layers))
        ]
        features = extractor.features(self._samples.bags, preprocessing, layers, depth)
        tail = NetworkModule(layers[depth:], modules, preprocessing).eval()
        return Trained(layers, features, tail, self._rows)

    def _run_phase(self, stage: Trained, phase: Phase, epochs_before: int) -> None:
        optimiser = torch.optim.Adam(self._unfreeze(phase), phase.learning_rate, fused=True)
        checkpoint, patience = self._hooks.checkpoint, self._recipe.patience
        best_loss, best_epoch, best_state = math.inf, 0, None
        first = checkpoint.restore(stage.tail, optimiser) if checkpoint else 0
        for epoch in range(first, phase.epochs):
            view = training_view(
                self._candidate.augmentation, epoch=epoch, epochs_before=epochs_before
            )
            rng = self._seed(1 + epochs_before + epoch)
            total_loss = self._run_epoch(stage, phase, optimiser, epoch, rng, view)
            if not math.isfinite(total_loss.item()):  # the epoch's only wait for the device
                number = epochs_before + epoch + 1
                raise TrainingError(DIVERGED.format(f"the loss is not finite in epoch {number}"))
            if checkpoint:
                checkpoint.save(stage.tail, optimiser, epoch + 1)
            self._hooks.on_epoch()
            if patience and len(self._validation_rows):
                loss = self._validation_loss(stage)
                if loss < best_loss:
                    best_loss, best_epoch = loss, epoch
                    best_state = deepcopy(stage.tail.state_dict())
                elif epoch - best_epoch >= patience:
                    break
        if best_state:
            stage.tail.load_state_dict(best_state)

    def _run_epoch(
        self,
        stage: Trained,
        phase: Phase,
        optimiser: torch.optim.Optimizer,
        epoch: int,
        rng: np.random.Generator,
        view: View,
    ) -> Tensor:
        rows = rng.permutation(self._rows)
        labels = torch.as_tensor(self._samples.labels[rows], device=self._runtime.device)
        class_weights = self._class_weights()
        self._set_training_mode()
        total_loss = torch.zeros((), device=self._runtime.device)
        for span, batch in stage.features.batches(rows, self._recipe.batch_size, view):
            progress = (epoch + (span.start + span.stop) / 2 / len(rows)) / phase.epochs
            optimiser.param_groups[0]["lr"] = phase.learning_rate * self._rate_factor(progress)
            with self._runtime.autocast():
                scores = stage.tail.run(random_crop(batch, self._candidate, rng))
            loss = nn.functional.cross_entropy(scores, labels[span], class_weights)
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            total_loss += loss.detach()
        return total_loss

    def _set_training_mode(self) -> None:
        # Pre-trained layers stay in eval mode, and so keep their BatchNorm statistics.
        for at, module in self._trainable.items():
            module.train(self._layers[at].is_new)

    @torch.no_grad()
    def _solve_head(self, stage: Trained, seen: Callable[[Batch], Batch] = lambda b: b) -> None:
        """If it has a solver: for what the layers below it make of the training rows now."""
        if self._candidate.network.solver is None:
            return
        rows = self._mixed_rows()
        with self._runtime.autocast():
            batches = stage.features.batches(rows, self._recipe.batch_size)
            vectors = torch.cat(
                [stage.tail.run(seen(batch), stop=-1) for _, batch in batches]
            ).float()
        if not vectors.sum().isfinite():
            raise TrainingError(DIVERGED.format("its features are not finite"))
        solve_linear_heads(
            [stage.tail.module_of(self._layers[-1])],
            self._candidate,
            vectors[None],
            self._samples.labels[rows],
            [np.arange(len(rows))],
            len(self._samples.classes),
        )

    def _unfreeze(self, phase: Phase) -> list[nn.Parameter]:
        """Leave just this phase's weights with gradients."""
        trained = trained_blocks(self._layers, phase.unfreeze)
        weights = []
        for at, module in self._trainable.items():
            for name, weight in module.named_parameters():
                blocks = trained.get(at, [])
                trains = any(block.weights is None or name in block.weights for block in blocks)
                if weight.requires_grad_(trains).requires_grad:
                    weights.append(weight)
        return weights

    def _validation_loss(self, stage: Trained) -> float:
        self._refresh_batch_norm(stage)
        rows = self._validation_rows
        predictor = Predictor(self._candidate.changed(decision=None), [stage.tail])
        probabilities = predictor.from_features([stage.features], rows, self._runtime)
        return log_loss(self._samples.labels[rows], finite(probabilities))

    def _refresh_batch_norm(self, stage: Trained) -> None:
        batches = stage.features.batches(self._mixed_rows(), self._recipe.batch_size)
        refresh_batch_norm(stage.tail, batches, self._runtime)

    def _mixed_rows(self) -> np.ndarray:
        """Shuffled, or a batch of one class would hide from BatchNorm how the classes differ."""
        return np.random.default_rng(self._candidate.seed).permutation(self._rows)

    def _class_weights(self) -> Tensor | None:
        if not self._candidate.class_weights:
            return None
        counts = np.bincount(self._samples.labels[self._rows], minlength=len(self._samples.classes))
        return torch.tensor(1 / counts.clip(1), dtype=torch.float32).to(self._runtime.device)

    def _rate_factor(self, progress: float) -> float:
        if self._recipe.schedule == "constant":
            return 1.0
        if progress < _WARM_UP:
            return progress / _WARM_UP
        return (1 + math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))) / 2

    def _seed(self, step: int) -> np.random.Generator:
        """Seeded afresh each epoch, so that a resumed run repeats an unbroken one."""
        rng = np.random.default_rng([self._candidate.seed, self._fold, step])
        self._runtime.seed(int(rng.integers(2**62)))
        return rng


def _set_aside(
    samples: Samples, rows: np.ndarray, recipe: Recipe, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on, and those to validate on."""
    training, validation = rows, rows[:0]
    if recipe.validation_fraction:
        labels = samples.labels[rows]
        kept, aside = hold_out(labels, samples.groups[rows], recipe.validation_fraction, seed)
        # With very few groups, a validation set could take a whole class away from training.
        if set(labels[kept]) == set(labels):
            training, validation = rows[kept], rows[aside]
    if len(training) < 2:
        raise InputError("A fold has fewer than two training images. Add images.")
    return training, validation
