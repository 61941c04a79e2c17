"""Fitting a pooling that finds the telling tiles of a bag, from the bags' labels alone."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from pcsearch.config.recipe import RidgeSolver
from pcsearch.models.pooling import ProjectedAttentionPool, TopPool
from pcsearch.training.solvers.linear import class_shares, standardising
from pcsearch.training.solvers.ridge import fit_ridge

_ROUNDS = 2
# A tile's label is only guessed, and tiles are many, so their scorer is held back more than a head.
_TILE_PENALTY = 30
_MOST_TILES = 1500  # on each side of one regression
_TILES_FOR_DIRECTIONS = 4000
_STEPS, _LEARNING_RATE, _WEIGHT_DECAY = 80, 0.02, 0.01


def fit_top_pool(
    pool: TopPool, bags: Sequence[Tensor], labels: np.ndarray, solver: RidgeSolver, seed: int
) -> None:
    """Each bag is tiles × channels. As in MI-SVM (Andrews et al. 2002), with ridge regressions.

    For each class, the bags' means give a first scorer. The best tiles of that class's bags are
    then set against any tiles of the other bags, which gives a better one.
    """
    rng = np.random.default_rng(seed)
    means = torch.stack([bag.mean(0) for bag in bags])
    for_tiles = solver.changed(penalty=_TILE_PENALTY * solver.penalty)
    weights = torch.zeros_like(pool.score.weight)
    for target in np.unique(labels).tolist():
        own = labels == target
        direction = _direction(means, own, solver)
        others = _some_tiles([bags[at] for at in np.flatnonzero(~own).tolist()], _MOST_TILES, rng)
        for _ in range(_ROUNDS):
            best = [
                bags[at][(bags[at] @ direction).topk(pool.count_of(len(bags[at]))).indices]
                for at in np.flatnonzero(own).tolist()
            ]
            tiles = torch.cat([others, _some_tiles(best, _MOST_TILES, rng)])
            direction = _direction(tiles, np.arange(len(tiles)) >= len(others), for_tiles)
        weights[target] = direction
    pool.score.load_state_dict({"weight": weights, "bias": -weights @ means.mean(0)})


def fit_gated_pool(
    pool: ProjectedAttentionPool, bags: Sequence[Tensor], labels: np.ndarray, seed: int
) -> None:
    """The gates train with a head of their own, which is then dropped."""
    _set_main_directions(pool.project, _some_tiles(bags, _TILES_FOR_DIRECTIONS, seed))
    with torch.no_grad():
        tiles = torch.cat([pool.project(bag) for bag in bags])
        pool.score.weight.mul_(0.1)  # so that attention starts out nearly even
    device = tiles.device
    owners = np.repeat(np.arange(len(bags)), [len(bag) for bag in bags])
    bag_of_tile = torch.as_tensor(owners, device=device)
    head = nn.Linear(tiles.shape[1], int(labels.max()) + 1, device=device)
    nn.init.zeros_(head.weight)
    truth = torch.as_tensor(labels, device=device)
    importance = tiles.new_tensor(class_shares(labels, balanced=True))
    with_ones = nn.functional.pad(tiles, (0, 1), value=1)
    trained = [*pool.gates.parameters(), *pool.score.parameters(), *head.parameters()]
    optimiser = torch.optim.Adam(trained, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY)
    for _ in range(_STEPS):
        # A softmax within each bag, without padding all of them to the largest.
        weighted = pool.attention(tiles).exp() * with_ones
        sums = weighted.new_zeros(len(bags), weighted.shape[1]).index_add(0, bag_of_tile, weighted)
        scores = head(sums[:, :-1] / sums[:, -1:])
        losses = nn.functional.cross_entropy(scores, truth, reduction="none")
        (importance * losses).mean().backward()
        optimiser.step()
        optimiser.zero_grad()


def _direction(vectors: Tensor, own: np.ndarray, solver: RidgeSolver) -> Tensor:
    every_row = [np.arange(len(own))]
    weights, _ = fit_ridge(
        vectors[None], own.astype(int), every_row, solver, classes=2, balanced=True
    )
    return weights[0, 1] - weights[0, 0]


def _some_tiles(bags: Sequence[Tensor], most: int, seed: int | np.random.Generator) -> Tensor:
    """About equally many from each bag, so that a large slide does not speak for all."""
    rng, each = np.random.default_rng(seed), -(-most // len(bags))
    return torch.cat([bag[torch.as_tensor(rng.permutation(len(bag))[:each])] for bag in bags])


@torch.no_grad()
def _set_main_directions(project: nn.Linear, tiles: Tensor) -> None:
    """The tiles' principal components. A few dozen labels cannot train gates on every channel."""
    mean, scale = standardising(tiles.clone())
    even = (tiles - mean) / scale
    rank = min(project.out_features, *even.shape)
    # MPS lacks the decompositions that this takes.
    factors = torch.svd_lowrank(even.cpu(), min(rank + 8, *even.shape))
    _, strengths, directions = (factor.to(even.device) for factor in factors)
    # Half whitened: the weak directions are heard, and the strong ones stay stronger.
    directions = directions[:, :rank] / (strengths[:rank].sqrt() + 1e-6)
    directions /= (even @ directions).std() + 1e-6
    project.weight.zero_()[:rank] = directions.T / scale
    project.bias.copy_(-project.weight @ mean)
