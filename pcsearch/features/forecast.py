"""How long a pass through a large encoder will take, before it begins."""

import time
from collections.abc import Sequence
from functools import cache

import torch

from pcsearch.config.layers import Layer
from pcsearch.features.devices import Runtime

_LARGE_PARAMETERS = 50e6
# Of the speed of a bare matrix product, which a transformer's other operators fall short of.
_SHARE_OF_LIMIT = 0.75
_SIDE = 1024


def is_large(layers: Sequence[Layer]) -> bool:
    return sum(layer.cost.parameters for layer in layers if layer.cost) >= _LARGE_PARAMETERS


def expected_seconds(runtime: Runtime, layers: Sequence[Layer], tiles: int) -> float:
    flops = tiles * sum(layer.cost.flops for layer in layers if layer.cost)
    return flops / (_SHARE_OF_LIMIT * _flops_a_second(runtime))


def in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{max(10, round(seconds, -1)):.0f} seconds"
    if seconds < 5400:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:.1f} hours"


@cache
def _flops_a_second(runtime: Runtime) -> float:
    side = _SIDE if runtime.is_cpu else 4 * _SIDE
    dtype = torch.bfloat16 if runtime.bfloat16 else torch.float32
    matrix = torch.full((side, side), 1 / side, dtype=dtype, device=runtime.device)
    seconds = []
    for _ in range(5):
        began = time.perf_counter()
        torch.nn.functional.linear(matrix, matrix)[0, 0].item()
        seconds.append(time.perf_counter() - began)
    return 2 * side**3 / min(seconds)
