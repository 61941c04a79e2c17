"""Penalised logistic regressions for all splits at once, on the features' device.

The splits share one matrix of features, and differ in the weight that each row has: zero, outside
their training rows. Each split has its own standardising, steps and stopping.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pcsearch.training.solvers.lbfgs import History
from pcsearch.training.solvers.linear import NEVER, class_shares, standardising

_USUAL_WIDTH = 384
_MOST_STEPS = 300
_TOLERANCE = 1e-5
# The bias is the weight of one more feature of this value, which is about the others' joint spread.
_BIAS_FEATURE = 6.0
_LINE_STEPS = 2


def fit_logistic(
    vectors: Tensor,
    labels: np.ndarray,
    splits: Sequence[np.ndarray],
    *,
    classes: int,
    c: float,
    balanced: bool,
) -> tuple[Tensor, Tensor]:
    """Weights, splits × classes × channels, and biases, with the standardising folded in.

    `vectors` is views × samples × channels, and `splits` holds each split's training rows. The
    optimum is that of scikit-learn's LogisticRegression with C = c / views.
    """
    views, device = len(vectors), vectors.device
    importance = np.zeros((len(splits), len(labels)), np.float32)
    offsets = np.zeros((len(splits), classes), np.float32)
    for split, rows in enumerate(splits):
        counts = np.bincount(labels[rows], minlength=classes)
        # With two classes scikit-learn fits one row of weights, which is penalised twice as much.
        strength = c / views / (2 if np.count_nonzero(counts) == 2 else 1)
        importance[split, rows] = strength * class_shares(labels[rows], balanced=balanced)
        offsets[split, counts == 0] = NEVER

    design = _Design(vectors, [torch.as_tensor(rows, device=device) for rows in splits])
    truth = torch.as_tensor(np.eye(classes, dtype=np.float32)[np.tile(labels, views)].T.copy())
    row_weights = torch.as_tensor(np.tile(importance, views), device=device)[:, None]
    fixed = torch.as_tensor(offsets, device=device)
    weights, biases = design.unstandardised(_minimise(design, truth.to(device), row_weights, fixed))
    return weights, biases + fixed


class _Design:
    """Each split's standardised features and the bias's, without a copy of them for each split.

    Coefficients are splits × classes × (channels + 1), and scores splits × classes × rows.
    """

    def __init__(self, vectors: Tensor, splits: Sequence[Tensor]) -> None:
        self._x = vectors.flatten(0, 1)
        self.width = vectors.shape[2] + 1
        each = [standardising(vectors.index_select(1, rows).flatten(0, 1)) for rows in splits]
        self._mean = torch.stack([mean for mean, _ in each])[:, None]
        # So that one C means the same for any number of channels.
        widening = (vectors.shape[2] / _USUAL_WIDTH) ** 0.5
        self._scale = torch.stack([scale for _, scale in each])[:, None] * widening

    def unstandardised(self, coefficients: Tensor) -> tuple[Tensor, Tensor]:
        weights = coefficients[..., :-1] / self._scale
        return weights, _BIAS_FEATURE * coefficients[..., -1] - (weights * self._mean).sum(2)

    def scores(self, coefficients: Tensor) -> Tensor:
        weights, biases = self.unstandardised(coefficients)
        return weights @ self._x.T + biases[..., None]

    def gradient(self, slopes: Tensor) -> Tensor:
        """The gradient by the coefficients, from the slopes by the scores."""
        total = slopes.sum(2, keepdim=True)
        by_weights = (slopes @ self._x - total * self._mean) / self._scale
        return torch.cat([by_weights, _BIAS_FEATURE * total], 2)


def _minimise(design: _Design, truth: Tensor, row_weights: Tensor, offsets: Tensor) -> Tensor:
    """`truth` is classes × rows, `row_weights` splits × 1 × rows, `offsets` splits × classes."""
    coefficients = truth.new_zeros(*offsets.shape, design.width)
    penalised = torch.ones_like(coefficients[0, 0])
    penalised[-1] = 0
    scores = offsets[..., None].repeat(1, 1, truth.shape[1])
    probabilities = scores.softmax(1)
    gradient = design.gradient(row_weights * (probabilities - truth))
    # With a large C the loss is nearly flat, and a small gradient is still far from the optimum.
    total_weight = row_weights.sum((1, 2), keepdim=True)
    small_enough = _TOLERANCE * torch.minimum(
        total_weight, (row_weights > 0).sum((1, 2), keepdim=True)
    )
    history = History()
    for _ in range(_MOST_STEPS):
        unfinished = gradient.abs().amax((1, 2), keepdim=True) > small_enough
        if not unfinished.any():
            break
        direction = history.direction(gradient)
        change = design.scores(direction)
        penalty_slope = _dot(coefficients * penalised, direction)
        penalty_curvature = _dot(direction * penalised, direction)
        # Newton's method along the line, where the scores are linear and cost no product.
        length = torch.zeros_like(small_enough)
        for _ in range(_LINE_STEPS):
            slope = _dot(row_weights * (probabilities - truth), change)
            slope += penalty_slope + length * penalty_curvature
            expected = (probabilities * change).sum(1, keepdim=True)
            curvature = _dot(row_weights * probabilities, (change - expected).square())
            length -= slope / (curvature + penalty_curvature).clamp(min=1e-30)
            length = torch.where(unfinished, length.clamp(min=0), 0)
            probabilities = (scores + length * change).softmax(1)
        scores += length * change
        coefficients += length * direction
        previous = gradient
        gradient = design.gradient(row_weights * (probabilities - truth)) + coefficients * penalised
        history.add(length * direction, gradient - previous)
    return coefficients


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum((1, 2), keepdim=True)
