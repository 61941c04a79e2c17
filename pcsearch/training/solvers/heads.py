"""Fitting a head alone, by its solver, to the pooled features of each split's training rows."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from pcsearch.config.candidate import Candidate
from pcsearch.config.layers import Layer, frozen_depth
from pcsearch.config.recipe import GridSolver, LogisticSolver, RidgeSolver
from pcsearch.data.samples import Samples
from pcsearch.data.transforms.augmentation import View, training_view
from pcsearch.errors import TrainingError
from pcsearch.features.extractor import Extractor, Features
from pcsearch.models.heads import SolvedHead
from pcsearch.models.networks import NetworkModule
from pcsearch.models.pooling import MeanPool, ProjectedAttentionPool, TopPool
from pcsearch.training.solvers.bags import fit_gated_pool, fit_top_pool
from pcsearch.training.solvers.classical import fit_by_grid
from pcsearch.training.solvers.logistic import fit_logistic
from pcsearch.training.solvers.ridge import fit_ridge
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
    if not layers[depth].weightless:
        return _fit_with_pooling(extractor, candidate, samples, splits, layers, features)
    pooling = [modules.frozen(layer) for layer in layers[depth:-1]]
    pooler = NetworkModule(layers[depth:-1], pooling, candidate.preprocessing)
    vectors = _finite(_pooled_views(pooler, features, candidate, len(samples.bags)))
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


def _fit_with_pooling(
    extractor: Extractor,
    candidate: Candidate,
    samples: Samples,
    splits: Sequence[np.ndarray],
    layers: Sequence[Layer],
    features: Features,
) -> list[Trained]:
    """The pooling has weights too. Each split fits its own, and then a head for what that gives."""
    modules, solver = extractor.modules, candidate.network.solver
    assert isinstance(solver, RidgeSolver)
    first, *between, last = tail_layers = layers[frozen_depth(layers) :]
    by_view: list[list[Tensor]] = []  # views × bags, each of tiles × channels
    results = []
    for rows in splits:
        extractor.runtime.seed(candidate.seed)
        pool, head = modules.trainable(first), modules.trainable(last)
        assert isinstance(pool, TopPool | ProjectedAttentionPool)
        by_view = by_view or [
            _tiles_by_bag(pool, first, features, view, len(samples.bags))
            for view in _views(candidate)
        ]
        bags, labels = [by_view[0][row] for row in rows], samples.labels[rows]
        if isinstance(pool, TopPool):
            fit_top_pool(pool, bags, labels, solver, candidate.seed)
        else:
            fit_gated_pool(pool, bags, labels, candidate.seed)
        after_pooling = nn.Sequential(*map(modules.frozen, between))
        with torch.no_grad():
            pooled = [torch.cat([pool.of_one_bag(view[row]) for row in rows]) for view in by_view]
            vectors = torch.stack([after_pooling(view) for view in pooled])
        every_row = [np.arange(len(rows))]
        solve_linear_heads([head], candidate, vectors, labels, every_row, len(samples.classes))
        tail = NetworkModule(tail_layers, [pool, *after_pooling, head], candidate.preprocessing)
        results.append(Trained(layers, features, tail, rows))
    return results


def _tiles_by_bag(
    pool: MeanPool, layer: Layer, features: Features, view: View, count: int
) -> list[Tensor]:
    """The channels that the pooling reads."""
    bags: list[Tensor] = []
    for batch in features.bounded_batches(np.arange(count), _BAGS_AT_ONCE, view):
        tiles = _finite(pool.join(*(batch.values[name] for name in layer.reads)).float().clone())
        bags += tiles.split(batch.layout.present.sum(1).tolist() if batch.layout else 1)
    return bags


def _finite(vectors: Tensor) -> Tensor:
    if not vectors.sum().isfinite():
        raise TrainingError("Some features are not finite. Check the backbone's weights.")
    return vectors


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
    views = []
    for view in _views(candidate):
        if (whole := features.whole(view)) and whole.is_one_tile_each:
            views.append(pooler.run(whole.as_batch()))
        else:
            batches = features.bounded_batches(np.arange(count), _BAGS_AT_ONCE, view)
            views.append(torch.cat([pooler.run(batch) for batch in batches]))
    return torch.stack(views).float()


def _views(candidate: Candidate) -> list[View]:
    augmentation = candidate.augmentation
    count = augmentation.views if augmentation and augmentation.views else 1
    return [training_view(augmentation, epoch=number, epochs_before=0) for number in range(count)]
