"""Fitting a head alone, by its solver, to the pooled features of each split's training rows."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from pcsearch.config.candidate import Candidate
from pcsearch.config.layers import frozen_depth
from pcsearch.config.recipe import GridSolver, LogisticSolver, RidgeSolver
from pcsearch.data.samples import Samples
from pcsearch.data.transforms.augmentation import training_view
from pcsearch.errors import TrainingError
from pcsearch.features.extractor import Extractor, Features
from pcsearch.models.heads import SolvedHead
from pcsearch.models.networks import NetworkModule
from pcsearch.training.grid import fit_by_grid
from pcsearch.training.logistic import fit_logistic
from pcsearch.training.ridge import fit_ridge
from pcsearch.training.trained import Trained

_BAGS_AT_ONCE = 256


def fit_heads(
    extractor: Extractor, candidate: Candidate, samples: Samples, splits: Sequence[np.ndarray]
) -> list[Trained]:
    """`splits` holds each split's training rows."""
    modules, solver = extractor.modules, candidate.network.solver
    layers = modules.layers(candidate, len(samples.classes))
    depth = frozen_depth(layers)
    features = extractor.features(samples.bags, candidate.preprocessing, layers, depth)
    pooling = [modules.frozen(layer) for layer in layers[depth:-1]]
    pooler = NetworkModule(layers[depth:-1], pooling, candidate.preprocessing)
    vectors = _pooled_views(pooler, features, candidate, len(samples.bags))
    if not vectors.sum().isfinite():
        raise TrainingError("Some features are not finite. Check the backbone's weights.")

    heads: list[nn.Module] = [modules.trainable(layers[-1]) for _ in splits]
    if isinstance(solver, GridSolver):
        for head, rows in zip(heads, splits, strict=True):
            fit_by_grid(head, solver, vectors[0].cpu().numpy(), samples, rows, seed=candidate.seed)
            extractor.runtime.place(head)
    else:
        solve_linear_heads(heads, candidate, vectors, samples.labels, splits, len(samples.classes))
    return [
        Trained(
            layers,
            features,
            NetworkModule(layers[depth:], [*pooling, head], candidate.preprocessing),
            rows,
        )
        for head, rows in zip(heads, splits, strict=True)
    ]


def solve_linear_heads(
    heads: Sequence[nn.Module],
    candidate: Candidate,
    vectors: Tensor,
    labels: np.ndarray,
    splits: Sequence[np.ndarray],
    classes: int,
) -> None:
    """One head for each split's training rows. `vectors` is views × samples × channels."""
    solver, balanced = candidate.network.solver, candidate.class_weights
    if isinstance(solver, RidgeSolver):
        solutions = fit_ridge(vectors, labels, splits, solver, classes=classes, balanced=balanced)
    else:
        assert isinstance(solver, LogisticSolver)
        c = solver.c
        solutions = fit_logistic(vectors, labels, splits, classes=classes, c=c, balanced=balanced)
    for head, rows, weight, bias in zip(heads, splits, *solutions, strict=True):
        if isinstance(head, SolvedHead):
            head.take_solution(weight, bias, vectors[0, rows])
        else:
            head.load_state_dict({"weight": weight, "bias": bias})


@torch.no_grad()
def _pooled_views(
    pooler: NetworkModule, features: Features, candidate: Candidate, count: int
) -> Tensor:
    """Views × samples × channels."""
    augmentation = candidate.augmentation
    views = []
    for number in range(augmentation.views if augmentation and augmentation.views else 1):
        view = training_view(augmentation, epoch=number, epochs_before=0)
        if whole := features.whole(view):
            views.append(pooler.run(whole.as_batch()))
        else:
            batches = features.batches(np.arange(count), _BAGS_AT_ONCE, view)
            views.append(torch.cat([pooler.run(batch) for _, batch in batches]))
    return torch.stack(views).float()
