"""Ridge regression on one-hot labels, in closed form, on the features' device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pcsearch.config.recipe import RidgeSolver
from pcsearch.training.solvers.linear import NEVER, class_shares, standardising

# Fitted values lie near 0 and 1. Times this, their softmax is about calibrated.
_SHARPNESS = 6.0


def fit_ridge(
    vectors: Tensor,
    labels: np.ndarray,
    splits: Sequence[np.ndarray],
    solver: RidgeSolver,
    *,
    classes: int,
    balanced: bool,
) -> tuple[Tensor, Tensor]:
    """Weights, splits × classes × channels, and biases, with the standardising folded in.

    `vectors` is views × samples × channels. The first view is fitted to the labels. The others show
    the directions in which a change of stain or angle moves a sample, and those are penalised.
    """
    heads = []
    for rows in splits:
        training = vectors.index_select(1, torch.as_tensor(rows, device=vectors.device))
        heads.append(_solve(training, labels[rows], solver, classes, balanced))
    return torch.stack([weights for weights, _ in heads]), torch.stack([bias for _, bias in heads])


def _solve(
    vectors: Tensor, labels: np.ndarray, solver: RidgeSolver, classes: int, balanced: bool
) -> tuple[Tensor, Tensor]:
    plain, others = vectors[0], vectors[1:]
    importance = plain.new_tensor(class_shares(labels, balanced=balanced))[:, None]
    truth = plain.new_tensor(np.eye(classes)[labels])
    # To a mean squared length of one, so that a penalty means the same for any number of channels.
    scale = standardising(plain.clone())[1] * plain.shape[1] ** 0.5
    # About the weighted means, which leaves the bias unpenalised.
    mean = (importance * plain).mean(0)
    mean_truth = (importance * truth).mean(0)
    design = importance.sqrt() * (plain - mean) / scale
    targets = importance.sqrt() * (truth - mean_truth)
    if len(others):
        shifts = (others - plain).flatten(0, 1) / scale
        design = torch.cat([design, shifts * (solver.invariance / len(others)) ** 0.5])
        targets = torch.cat([targets, targets.new_zeros(len(shifts), classes)])

    # The same solution either way; the smaller matrix is the cheaper.
    if len(design) < design.shape[1]:
        coefficients = design.T @ _solve_penalised(design @ design.T, targets, solver.penalty)
    else:
        coefficients = _solve_penalised(design.T @ design, design.T @ targets, solver.penalty)
    weights = coefficients.T / scale
    biases = _SHARPNESS * (mean_truth - weights @ mean)
    return _SHARPNESS * weights, torch.where(mean_truth > 0, biases, NEVER)


def _solve_penalised(gram: Tensor, right_side: Tensor, penalty: float) -> Tensor:
    gram.diagonal().add_(penalty)
    return torch.linalg.solve(gram, right_side)
