"""The M and T blocks of Lauande et al. 2024, after CoAtNet."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcsearch.config.layers import Layer
from pcsearch.config.stages import MakeBlock, Stage, added_stage

HEADS = 8
HEAD_WIDTH = 32
_QUIET = 0.1  # of its usual size, for a branch that starts near the identity


class Pointwise(nn.Conv2d):
    """A 1×1 convolution as a matrix product, which spares reordering its weights at every step."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, 1, stride=stride, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        if self.groups > 1:
            return super().forward(input)
        places = input.permute(0, 2, 3, 1)
        if (step := self.stride[0]) > 1:
            places = places[:, ::step, ::step].contiguous()
        return functional.linear(places, self.weight.flatten(1)).permute(0, 3, 1, 2)


class Join(nn.Module):
    """Its inputs' channels in turn, from `start` to `stop`."""

    def __init__(self, start: int = 0, stop: int | None = None) -> None:
        super().__init__()
        self.kept = slice(start, stop)

    def forward(self, *parts: Tensor) -> Tensor:
        joined = torch.cat(parts, 1) if len(parts) > 1 else parts[0]
        return joined if self.kept == slice(0, None) else joined[:, self.kept]


class MapGelu(nn.Module):
    """A GELU for maps. On a CPU, the fast kernel needs a tensor that is contiguous as indexed."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.gelu(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _shortcut(inputs: int, outputs: int, downsample: bool) -> nn.Module:
    if not downsample:
        return nn.Identity()
    return nn.Sequential(nn.MaxPool2d(3, 2, 1), Pointwise(inputs, outputs))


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


def average_pool(x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    # Unlike mean((2, 3)), this has a channels-last gradient, which spares the layers below a copy.
    return x.permute(0, 2, 3, 1).sum((1, 2), dtype=dtype) / (x.shape[2] * x.shape[3])


class MBConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, downsample: bool, side: int) -> None:
        super().__init__()
        hidden = 4 * inputs
        self.shortcut = _shortcut(inputs, outputs, downsample)
        self.body = nn.Sequential(
            nn.BatchNorm2d(inputs),
            Pointwise(inputs, hidden, stride=2 if downsample else 1),
            nn.BatchNorm2d(hidden),
            MapGelu(),
            nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden, bias=False),
            nn.BatchNorm2d(hidden),
            MapGelu(),
            SqueezeExcitation(hidden, inputs // 4, nn.GELU, bias=False),
            Pointwise(hidden, outputs),
            nn.BatchNorm2d(outputs),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.body(x)

    def branch_ends(self) -> list[nn.Module]:
        return [self.body[-1]]


class RelativeAttention(nn.Module):
    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__()
        self.side = side
        self.qkv = nn.Linear(inputs, 3 * HEADS * HEAD_WIDTH, bias=False)
        self.offsets = nn.Parameter(torch.zeros(HEADS, 2 * side - 1, 2 * side - 1))
        self.project = nn.Linear(HEADS * HEAD_WIDTH, outputs)

    def position_bias(self, side: int) -> Tensor:
        """The bias for a map of this side, which in a crop is less than the usual one."""
        near = slice(self.side - side, self.side + side - 1)
        # Sliding windows, because the gradient of an index lookup is summed in no fixed order.
        windows = self.offsets[:, near, near].unfold(1, side, 1).unfold(2, side, 1)
        return windows.flip(3, 4).reshape(-1, side**2, side**2)

    def forward(self, tokens: Tensor) -> Tensor:
        # In a grouped module, each copy's heads come after the last one's.
        heads = self.qkv(tokens).unflatten(2, (-1, 3, HEADS, HEAD_WIDTH)).permute(3, 0, 2, 4, 1, 5)
        query, key, value = heads.contiguous().flatten(2, 3).unbind()
        # Written out: with a trained bias, the fused kernel is twice as slow on a CPU.
        scores = (query * HEAD_WIDTH**-0.5) @ key.mT
        bias = self.position_bias(math.isqrt(tokens.shape[1]))
        attended = (scores + bias.to(scores.dtype)).softmax(-1) @ value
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

    def branch_ends(self) -> list[nn.Module]:
        return [self.attend.get_submodule("1.project"), self.feed_forward[-1]]


@torch.no_grad()
def near_identity(make: type[MBConv | Transformer], *arguments: Any) -> nn.Module:
    """A block that at first hands on its input, so that what ImageNet taught is not scrambled."""
    block = make(*arguments)
    for end in block.branch_ends():
        end.get_parameter("weight").mul_(_QUIET)
        end.get_parameter("bias").zero_()
    for weight in block.shortcut.parameters():
        nn.init.orthogonal_(weight)
    return block


def new_stage(
    name: str, stage: Stage, inputs: int, *, side: int, start_near_identity: bool = False
) -> list[Layer]:
    """Its first block halves the map to `side`, and changes its width."""
    built_in: dict[str, MakeBlock] = {"M": MBConv, "T": Transformer}
    make = built_in.get(stage.block) or added_stage(stage.block)
    layers = [Layer(f"{name}_1", make, (inputs, stage.width, True, side))]
    for number in range(2, stage.depth + 1):
        layers.append(Layer(f"{name}_{number}", make, (stage.width, stage.width, False, side)))
    if start_near_identity and stage.block in built_in:
        return [Layer(one.name, near_identity, (make, *one.arguments)) for one in layers]
    return layers
