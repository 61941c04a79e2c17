"""From a feature map to class scores."""

import math

import torch
from torch import Tensor, nn


class FeatureMap(nn.Identity):
    """Marks a map that Grad-CAM explains.

    A `relative` one is not zero where there is nothing, so it is taken from its own average.
    """

    def __init__(self, *, relative: bool = False) -> None:
        super().__init__()
        self.relative = relative

    def as_map(self, x: Tensor) -> Tensor:
        return x


class TokenMarker(FeatureMap):
    """Marks the tokens that the next block attends to. All but the first `prefix` form the map."""

    def __init__(self, prefix: int) -> None:
        super().__init__(relative=True)
        self._prefix = prefix

    def as_map(self, x: Tensor) -> Tensor:
        patches = x[:, self._prefix :]
        return patches.unflatten(1, (math.isqrt(patches.shape[1]), -1)).movedim(-1, 1)


class Logits(nn.Linear):
    """With `sigmoid`, two classes share one output, and softmax over (0, it) is its sigmoid."""

    def __init__(self, inputs: int, classes: int, sigmoid: bool = False) -> None:
        super().__init__(inputs, 1 if sigmoid and classes == 2 else classes)

    def forward(self, input: Tensor) -> Tensor:
        scores = super().forward(input)
        return nn.functional.pad(scores, (1, 0)) if self.out_features == 1 else scores


def dense_head(
    inputs: int, width: int, dropout: float, classes: int, sigmoid: bool = False
) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, width), nn.ReLU(), nn.Dropout(dropout), Logits(width, classes, sigmoid)
    )


def standardising_head(inputs: int, width: int, dropout: float, classes: int) -> nn.Module:
    """Frozen layers' averages barely vary, and a short schedule learns nothing from them raw."""
    standardise = nn.BatchNorm1d(inputs, eps=1e-6, affine=False)
    return nn.Sequential(standardise, dense_head(inputs, width, dropout, classes))


class SolvedHead(nn.Module):
    """A linear head that is solved in closed form, and that can be trained on from there."""

    def __init__(self, inputs: int, dropout: float, classes: int) -> None:
        super().__init__()
        # While the layers below it train, their outputs drift further than images differ.
        self.standardise = nn.BatchNorm1d(inputs, eps=1e-8, affine=False)
        self.dropout = nn.Dropout(dropout)
        self.logits = Logits(inputs, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.logits(self.dropout(self.standardise(x)))

    @torch.no_grad()
    def take_solution(self, weight: Tensor, bias: Tensor, vectors: Tensor) -> None:
        """`weight` and `bias` were solved for these training vectors, as they are."""
        variance, mean = torch.var_mean(vectors, 0, correction=0)
        state = self.state_dict()
        state["standardise.running_mean"].copy_(mean)
        state["standardise.running_var"].copy_(variance)
        state["logits.weight"].copy_(weight * (variance + self.standardise.eps).sqrt())
        state["logits.bias"].copy_(bias + weight @ mean)
