"""From a feature map to class scores."""

from torch import Tensor, nn


class FeatureMap(nn.Identity):
    """Marks a map that Grad-CAM explains.

    A `relative` one is not zero where there is nothing, so it is taken from its own average.
    """

    def __init__(self, *, relative: bool = False) -> None:
        super().__init__()
        self.relative = relative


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
