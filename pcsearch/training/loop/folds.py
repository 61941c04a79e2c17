"""One fold's network while it trains, and all that is done to it alone."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from pcsearch.config.candidate import Candidate
from pcsearch.config.layers import trained_blocks
from pcsearch.data.samples import Samples
from pcsearch.errors import TrainingError
from pcsearch.evaluation.metrics import log_loss
from pcsearch.features.extractor import Extractor, Features
from pcsearch.inference.predictor import Predictor
from pcsearch.models.networks import Batch, NetworkModule
from pcsearch.training.loop.batch_norm import refresh_batch_norm
from pcsearch.training.loop.crops import random_crop
from pcsearch.training.loop.epochs import FoldRows
from pcsearch.training.solvers.heads import solve_linear_heads
from pcsearch.training.trained import DIVERGED, Trained, finite

TrainingRecord = Callable[[Batch], Batch]  # the part of a batch's maps that a pass is given


def _whole(batch: Batch) -> Batch:
    return batch


class Fold:
    """`modules` holds its own copy of each layer that any phase trains, by the layer's name."""

    def __init__(
        self, extractor: Extractor, candidate: Candidate, samples: Samples, rows: FoldRows
    ) -> None:
        assert candidate.training is not None
        self.rows = rows
        self._extractor = extractor
        self._candidate = candidate
        self._samples = samples
        self._batch_size = candidate.training.batch_size
        self._layers = layers = extractor.modules.layers(candidate, len(samples.classes))
        phases = candidate.training.phases
        trained = {at for phase in phases for at in trained_blocks(layers, phase.unfreeze)}
        rng = np.random.default_rng([candidate.seed, rows.number, 0])
        extractor.runtime.seed(int(rng.integers(2**62)))
        self.modules: dict[str, nn.Module] = {
            layers[at].name: extractor.modules.trainable(layers[at]) for at in sorted(trained)
        }

    def on(self, features: Features, depth: int) -> Trained:
        """Its layers from `depth` on, which read those features."""
        layers, frozen = self._layers[depth:], self._extractor.modules.frozen
        modules = [
            self.modules[one.name] if one.name in self.modules else frozen(one) for one in layers
        ]
        tail = NetworkModule(layers, modules, self._candidate.preprocessing).eval()
        return Trained(self._layers, features, tail, self.rows.training)

    def begin(self, stage: Trained, rng: np.random.Generator) -> None:
        """A head with a solver starts from its solution, for the crops and modes of training."""
        for layer in stage.tail.layers:
            stage.tail.module_of(layer).train(layer.is_new)
        self._solve_head(stage, partial(random_crop, self._candidate, rng))

    def finish(self, stage: Trained, rng: np.random.Generator) -> None:
        if self._candidate.network.solver:
            # Crops will do, since the head is then solved for whatever the layers give.
            self._refresh_batch_norm(stage, partial(random_crop, self._candidate, rng))
        else:
            self._refresh_batch_norm(stage)
        for layer in self._layers:
            if layer.name in self.modules and not layer.exact:
                self._extractor.runtime.round_weights(self.modules[layer.name])
        self._solve_head(stage)

    @torch.no_grad()
    def _solve_head(self, stage: Trained, seen: TrainingRecord = _whole) -> None:
        """If it has a solver: for what the layers below it make of the training rows now."""
        if self._candidate.network.solver is None:
            return
        rows = self._mixed_rows()
        batches = stage.features.batches(rows, self._batch_size)
        with self._extractor.runtime.autocast():
            each = [stage.tail.run(seen(batch), stop=-1) for _, batch in batches]
        vectors = torch.cat(each).float()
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

    def validation_loss(self, stage: Trained) -> float:
        self._refresh_batch_norm(stage)
        rows = self.rows.validation
        predictor = Predictor(self._candidate.changed(decision=None), [stage.tail])
        probabilities = predictor.from_features([stage.features], rows, self._extractor.runtime)
        return log_loss(self._samples.labels[rows], finite(probabilities))

    def _refresh_batch_norm(self, stage: Trained, seen: TrainingRecord = _whole) -> None:
        batches = stage.features.batches(self._mixed_rows(), self._batch_size)
        refresh_batch_norm(
            stage.tail, ((span, seen(batch)) for span, batch in batches), self._extractor.runtime
        )

    def _mixed_rows(self) -> np.ndarray:
        """Shuffled, or a batch of one class would hide from BatchNorm how the classes differ."""
        return np.random.default_rng(self._candidate.seed).permutation(self.rows.training)


class EarlyStop:
    """One fold's early stopping in one phase. Once stopped, it goes on with its stack in vain."""

    def __init__(self, fold: Fold, stage: Trained, patience: int | None) -> None:
        self.stopped = False
        self._fold = fold
        self._stage = stage
        self._patience = patience
        self._best_loss = math.inf
        self._best_epoch = 0
        self._best_state: dict[str, Tensor] = {}

    def watch(self, epoch: int) -> None:
        if self.stopped or not self._patience or not len(self._fold.rows.validation):
            return
        loss = self._fold.validation_loss(self._stage)
        if loss < self._best_loss:
            self._best_loss, self._best_epoch = loss, epoch
            state = self._stage.tail.state_dict()
            self._best_state = {name: tensor.clone() for name, tensor in state.items()}
        elif epoch - self._best_epoch >= self._patience:
            self.stopped = True

    def restore_best(self) -> None:
        if self._best_state:
            self._stage.tail.load_state_dict(self._best_state)
