"""The one training loop, for `run`, `cv`, `train` and `pretrain`."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from pcsearch.config.candidate import Candidate, DeepFeatures, Phase, Recipe
from pcsearch.data.dataset import Dataset
from pcsearch.data.splits import hold_out
from pcsearch.data.transforms.augmentation import ALL_FLIPS, PLAIN_VIEW, view_number
from pcsearch.errors import InputError, TrainingError
from pcsearch.evaluation.metrics import log_loss
from pcsearch.features.devices import out_of_memory_as_failure
from pcsearch.models.layers import trained_layers, trained_weights
from pcsearch.models.networks import assemble
from pcsearch.training.checkpoints import Checkpoint
from pcsearch.training.engine import Engine, Prefix
from pcsearch.training.fitted_heads import fit_by_grid, fit_logistic

_WARM_UP = 0.15
_DEFAULT_BATCH = 32
_DIVERGED = "Training diverged: {}. Lower the learning rate."


class Trainer:
    """Trains one network on some rows of a dataset. It reads no other row's label."""

    def __init__(
        self, engine: Engine, candidate: Candidate, dataset: Dataset, rows: np.ndarray, *, fold: int
    ) -> None:
        self._engine, self._candidate, self._dataset, self._fold = engine, candidate, dataset, fold
        self._layers = engine.layers(candidate, len(dataset.classes))
        self.rows, self._validation_rows = rows, rows[:0]
        recipe = candidate.training
        if recipe and recipe.validation_fraction:
            kept, aside = hold_out(
                dataset.labels[rows],
                dataset.groups[rows],
                recipe.validation_fraction,
                candidate.seed,
            )
            # With very few groups, a validation set could take a whole class away from training.
            if set(dataset.labels[rows[kept]]) == set(dataset.labels[rows]):
                self.rows, self._validation_rows = rows[kept], rows[aside]
        if len(self.rows) < 2:
            raise InputError("A fold has fewer than two training images. Add images.")
        self._batch_size = recipe.batch_size if recipe else _DEFAULT_BATCH
        self._flips = 4 if candidate.test_flips else 1
        self.network = nn.Sequential()

    def fit(
        self, *, checkpoint: Checkpoint | None = None, on_epoch: Callable[[], None] | None = None
    ) -> "Trainer":
        candidate, layers = self._candidate, self._layers
        phases = candidate.training.phases if candidate.training else ()
        with self._engine.runtime.private_randomness(), out_of_memory_as_failure():
            self._seed(0)
            own = {at for phase in phases for at in trained_layers(layers, phase.unfreeze)}
            own.add(len(layers) - 1)
            modules = (
                self._engine.new_module(layer) if at in own else self._engine.frozen_module(layer)
                for at, layer in enumerate(layers)
            )
            self.network = assemble(layers, modules).eval()
            self._cut_at(len(layers) - 1)
            if candidate.training is None:
                self._fit_head()
            else:
                done = 0
                for phase in phases:
                    self._run_phase(candidate.training, phase, done, checkpoint, on_epoch)
                    done += phase.epochs
                self._refresh_batch_norm()
        return self

    @torch.no_grad()
    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        self._tail.eval()
        prefix = None
        if self._flips > 1:
            flipping = self._candidate.changed(augmentation=ALL_FLIPS)
            prefix = Prefix(self._engine, flipping, self._layers[: self._cut])
        with out_of_memory_as_failure():
            views = [
                torch.cat([self._logits(x) for _, x in self._batches(rows, view, prefix)])
                for view in range(self._flips)
            ]
        result = torch.stack(views).float().softmax(-1).mean(0).cpu().numpy()
        if not np.isfinite(result).all():
            raise TrainingError(_DIVERGED.format("its predictions are not finite"))
        return result

    def _logits(self, x: Tensor) -> Tensor:
        with self._engine.runtime.autocast():
            return self._tail(x)

    def _fit_head(self) -> None:
        candidate, head, rows = self._candidate, self.network[-1], self.rows
        views = [
            torch.cat([x for _, x in self._batches(rows, view)]).float().cpu().numpy()
            for view in range((candidate.augmentation and candidate.augmentation.views) or 1)
        ]
        if isinstance(candidate.network, DeepFeatures):
            fit_by_grid(head, candidate, views[0], self._dataset, rows)
        else:
            fit_logistic(head, candidate, views, self._dataset.labels[rows])
        self._engine.runtime.place(head)

    def _class_weights(self) -> Tensor | None:
        if not self._candidate.class_weights:
            return None
        counts = np.bincount(self._dataset.labels[self.rows], minlength=len(self._dataset.classes))
        return torch.tensor(1 / counts.clip(1), dtype=torch.float32).to(self._engine.runtime.device)

    def _cut_at(self, cut: int) -> None:
        self._cut = cut
        self._tail = nn.Sequential(*list(self.network)[cut:])
        self._prefix: Prefix | None = None

    def _run_phase(
        self,
        recipe: Recipe,
        phase: Phase,
        epochs_before: int,
        checkpoint: Checkpoint | None,
        on_epoch: Callable[[], None] | None,
    ) -> None:
        trained = trained_layers(self._layers, phase.unfreeze)
        self._cut_at(min(self._cut, trained[0]))
        self._tail.requires_grad_(False)
        modules = list(self.network)
        weights = [
            weight.requires_grad_()
            for at in trained
            for weight in trained_weights(modules[at], phase.unfreeze)
        ]
        optimiser = torch.optim.Adam(weights, phase.learning_rate, fused=True)
        best_loss, best_epoch, best_state = math.inf, 0, None
        first = checkpoint.restore(self.network, optimiser) if checkpoint else 0
        for epoch in range(first, phase.epochs):
            self._run_epoch(recipe, phase, optimiser, epoch, epochs_before)
            if checkpoint:
                checkpoint.save(self.network, optimiser, epoch + 1)
            if on_epoch:
                on_epoch()
            if recipe.patience and len(self._validation_rows):
                self._refresh_batch_norm()
                rows = self._validation_rows
                loss = log_loss(self._dataset.labels[rows], self.probabilities(rows))
                if loss < best_loss:
                    best_loss, best_epoch = loss, epoch
                    best_state = deepcopy(self._tail.state_dict())
                elif epoch - best_epoch >= recipe.patience:
                    break
        if best_state:
            self._tail.load_state_dict(best_state)

    def _run_epoch(
        self,
        recipe: Recipe,
        phase: Phase,
        optimiser: torch.optim.Optimizer,
        epoch: int,
        epochs_before: int,
    ) -> None:
        runtime = self._engine.runtime
        rows = self._seed(1 + epochs_before + epoch).permutation(self.rows)
        labels = torch.as_tensor(self._dataset.labels[rows], device=runtime.device)
        view = view_number(self._candidate.augmentation, epoch=epoch, epochs_before=epochs_before)
        # Pre-trained layers stay in eval mode, and so keep their BatchNorm statistics.
        for module in self._new_modules():
            module.train()
        total, class_weights = torch.zeros((), device=runtime.device), self._class_weights()
        for span, x in self._batches(rows, view):
            progress = (epoch + (span.start + span.stop) / 2 / len(rows)) / phase.epochs
            optimiser.param_groups[0]["lr"] = phase.learning_rate * _rate_factor(recipe, progress)
            loss = nn.functional.cross_entropy(self._logits(x), labels[span], class_weights)
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            total += loss.detach()
        # The epoch's only wait for the device.
        if not math.isfinite(total.item()):
            epoch_number = epochs_before + epoch + 1
            raise TrainingError(_DIVERGED.format(f"the loss is not finite in epoch {epoch_number}"))

    @torch.no_grad()
    def _refresh_batch_norm(self) -> None:
        """After few steps, running statistics lag the weights so far that one class takes all."""
        self._tail.eval()
        last, norms = 0, []
        for at, (layer, module) in enumerate(zip(self._layers, self.network, strict=True)):
            for part in () if layer.frozen else module.modules():
                if isinstance(part, nn.BatchNorm1d | nn.BatchNorm2d):
                    part.reset_running_stats()
                    norms.append(part.train())
                    last = at
        if not norms:
            return
        needed = self._tail[: last + 1 - self._cut]
        # Shuffled, or a batch of one class would hide the variance between classes.
        rows = np.random.default_rng(self._candidate.seed).permutation(self.rows)
        for span, x in self._batches(rows):
            for norm in norms:
                norm.momentum = (span.stop - span.start) / span.stop
            with self._engine.runtime.autocast():
                needed(x)
        self._tail.eval()

    def _new_modules(self) -> list[nn.Module]:
        pairs = zip(self._layers, self.network, strict=True)
        return [module for layer, module in pairs if not layer.frozen and not layer.weightless]

    def _batches(
        self, rows: np.ndarray, view: int = PLAIN_VIEW, prefix: Prefix | None = None
    ) -> Iterator[tuple[slice, Tensor]]:
        """Batches of nearly equal size, so that BatchNorm never meets a lone leftover image."""
        if self._prefix is None:
            self._prefix = Prefix(self._engine, self._candidate, self._layers[: self._cut])
        count = max(1, min(math.ceil(len(rows) / self._batch_size), len(rows) // 2))
        for batch in range(count):
            span = slice(batch * len(rows) // count, (batch + 1) * len(rows) // count)
            images = [self._dataset.images[row] for row in rows[span]]
            yield span, (self._prefix if prefix is None else prefix)(images, view)

    def _seed(self, step: int) -> np.random.Generator:
        """Seeded afresh each epoch, so that a resumed run repeats an unbroken one."""
        rng = np.random.default_rng([self._candidate.seed, self._fold, step])
        self._engine.runtime.seed(int(rng.integers(2**62)))
        return rng


def _rate_factor(recipe: Recipe, progress: float) -> float:
    if recipe.schedule == "constant":
        return 1.0
    if progress < _WARM_UP:
        return progress / _WARM_UP
    return (1 + math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))) / 2
