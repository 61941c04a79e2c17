"""The M and T blocks of Lauande et al. 2024, after CoAtNet."""

import torch
from torch import Tensor, nn

HEADS = 8
HEAD_WIDTH = 32


def _shortcut(inputs: int, outputs: int, downsample: bool) -> nn.Module:
    if not downsample:
        return nn.Identity()
    return nn.Sequential(nn.MaxPool2d(3, 2, 1), nn.Conv2d(inputs, outputs, 1, bias=False))


class SqueezeExcitation(nn.Module):
    def __init__(
        self, width: int, squeezed: int, activation: type[nn.Module] = nn.ReLU, bias: bool = True
    ) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.Linear(width, squeezed, bias=bias),
            activation(),
            nn.Linear(squeezed, width, bias=bias),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(average_pool(x))[:, :, None, None]


def average_pool(x: Tensor) -> Tensor:
    # Unlike mean((2, 3)), this has a channels-last gradient, which spares the layers below a copy.
    return x.permute(0, 2, 3, 1).sum((1, 2)) / (x.shape[2] * x.shape[3])


class MBConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, downsample: bool, side: int) -> None:
        super().__init__()
        hidden = 4 * inputs
        self.shortcut = _shortcut(inputs, outputs, downsample)
        self.body = nn.Sequential(
            nn.BatchNorm2d(inputs),
            nn.Conv2d(inputs, hidden, 1, stride=2 if downsample else 1, bias=False),
            nn.BatchNorm2d(hidden),
            nn.GELU(),
            nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden, bias=False),
            nn.BatchNorm2d(hidden),
            nn.GELU(),
            SqueezeExcitation(hidden, inputs // 4, nn.GELU, bias=False),
            nn.Conv2d(hidden, outputs, 1, bias=False),
            nn.BatchNorm2d(outputs),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.body(x)


class RelativeAttention(nn.Module):
    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__()
        self.side = side
        self.qkv = nn.Linear(inputs, 3 * HEADS * HEAD_WIDTH, bias=False)
        self.offsets = nn.Parameter(torch.zeros(HEADS, 2 * side - 1, 2 * side - 1))
        self.project = nn.Linear(HEADS * HEAD_WIDTH, outputs)

    def position_bias(self) -> Tensor:
        # Sliding windows, because the gradient of an index lookup is summed in no fixed order.
        windows = self.offsets.unfold(1, self.side, 1).unfold(2, self.side, 1)
        return windows.flip(3, 4).reshape(HEADS, self.side**2, self.side**2)

    def forward(self, tokens: Tensor) -> Tensor:
        heads = self.qkv(tokens).unflatten(2, (3, HEADS, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        query, key, value = heads.contiguous().unbind()
        # Written out: with a trained bias, the fused kernel is twice as slow on a CPU.
        scores = (query * HEAD_WIDTH**-0.5) @ key.mT
        attended = (scores + self.position_bias().to(scores.dtype)).softmax(-1) @ value
        return self.project(attended.transpose(1, 2).flatten(2))


class Transformer(nn.Module):
    def __init__(self, inputs: int, outputs: int, downsample: bool, side: int) -> None:
        """`side` is the height and width of the output."""
        super().__init__()
        self.pool = nn.MaxPool2d(3, 2, 1) if downsample else nn.Identity()
        self.shortcut = nn.Linear(inputs, outputs, bias=False) if downsample else nn.Identity()
        self.attend = nn.Sequential(nn.LayerNorm(inputs), RelativeAttention(inputs, outputs, side))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(outputs),
            nn.Linear(outputs, 4 * inputs),
            nn.GELU(),
            nn.Linear(4 * inputs, outputs),
        )

    def forward(self, x: Tensor) -> Tensor:
        grid = self.pool(x).permute(0, 2, 3, 1)
        tokens = grid.flatten(1, 2)
        tokens = self.shortcut(tokens) + self.attend(tokens)
        tokens = tokens + self.feed_forward(tokens)
        return tokens.unflatten(1, grid.shape[1:3]).permute(0, 3, 1, 2)
