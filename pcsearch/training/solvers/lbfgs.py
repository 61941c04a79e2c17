"""Limited-memory BFGS directions, for several independent problems at once."""

from collections import deque

import torch
from torch import Tensor

_REMEMBERED = 8


class History:
    """The last steps, and how each changed the gradient. The first axis is the problems."""

    def __init__(self) -> None:
        self._pairs: deque[tuple[Tensor, Tensor, Tensor]] = deque(maxlen=_REMEMBERED)

    def add(self, step: Tensor, change: Tensor) -> None:
        step, change = step.flatten(1), change.flatten(1)
        curvature = _dot(step, change)
        # A problem that has stopped takes no step, and its pair then counts for nothing.
        self._pairs.append((step, change, torch.where(curvature > 0, 1 / curvature, 0)))

    def direction(self, gradient: Tensor) -> Tensor:
        """Downhill, by the usual two loops."""
        direction = -gradient.flatten(1)
        shares = []
        for step, change, inverse in reversed(self._pairs):
            shares.append(inverse * _dot(step, direction))
            direction.addcmul_(shares[-1], change, value=-1)
        if self._pairs:
            _, change, inverse = self._pairs[-1]
            direction *= torch.where(inverse > 0, 1 / (inverse * _dot(change, change)), 1)
        for (step, change, inverse), share in zip(self._pairs, reversed(shares), strict=True):
            direction.addcmul_(share - inverse * _dot(change, direction), step)
        return direction.view_as(gradient)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(1, keepdim=True)
