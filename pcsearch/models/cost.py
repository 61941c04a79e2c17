"""A candidate's size and arithmetic, counted from its layers."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from pcsearch.config.candidate import Candidate
from pcsearch.config.layers import MAIN, Cost, Layer, trained_blocks
from pcsearch.models.networks import network_layers


def parameter_count(candidate: Candidate, classes: int) -> int:
    return sum(
        layer.cost.parameters if layer.cost else _parameters(layer.make, _shaping_arguments(layer))
        for member in candidate.members
        for layer in network_layers(member, classes)
    )


def training_gflop(candidate: Candidate, classes: int) -> float:
    """Multiply-add arithmetic for one image over the whole recipe, stored features apart."""
    if candidate.training is None:
        return 0.0
    layers = network_layers(candidate, classes)
    flops = _flops_of_an_image(layers, candidate)
    total = 0.0
    for phase in candidate.training.phases:
        trained = trained_blocks(layers, phase.unfreeze)
        # Forward and the input's gradient everywhere; the weights' gradient where they train.
        total += phase.epochs * (2 * sum(flops[min(trained) :]) + sum(flops[at] for at in trained))
    total *= candidate.crop**2
    if candidate.network.solver:
        # The head is solved on crops at the start, and on whole maps at the end.
        total += (candidate.crop**2 + 1) * sum(flops[min(trained) :])
    return total / 1e9


def inference_gflop(candidate: Candidate, classes: int) -> float:
    """The arithmetic of predicting one image with no empty tile."""
    flops = _flops_of_an_image(network_layers(candidate, classes), candidate)
    return sum(flops) * candidate.scored_flips / 1e9


def layer_costs(layers: Sequence[Layer], size: int) -> list[Cost]:
    """Each layer's cost for one tile of `size` pixels."""
    shapes: dict[str, tuple[int, ...]] = {MAIN: (3, size, size)}
    costs = []
    for layer in layers:
        inputs = tuple(shapes[name] for name in layer.reads)
        costs.append(layer.cost or _measured(layer.make, _shaping_arguments(layer), inputs))
        shapes[layer.writes] = costs[-1].shape
    return costs


def _flops_of_an_image(layers: Sequence[Layer], candidate: Candidate) -> list[int]:
    tiles = candidate.preprocessing.tiles**2
    flops = []
    for layer, cost in zip(layers, layer_costs(layers, candidate.preprocessing.size), strict=True):
        flops.append(cost.flops * tiles)
        if layer.pools_bag:
            tiles = 1
    return flops


def _shaping_arguments(layer: Layer) -> tuple[Hashable, ...]:
    """A layer's arguments, less rates such as dropout's, so that one shape is measured once."""
    return tuple(0.0 if isinstance(value, float) else value for value in layer.arguments)


@lru_cache(maxsize=4096)
def _parameters(make: Callable[..., nn.Module], arguments: tuple[Hashable, ...]) -> int:
    with torch.device("meta"):
        return sum(weight.numel() for weight in make(*arguments).parameters())


@lru_cache(maxsize=4096)
def _measured(
    make: Callable[..., nn.Module],
    arguments: tuple[Hashable, ...],
    inputs: tuple[tuple[int, ...], ...],
) -> Cost:
    # On the CPU, because running on the meta device takes a second or two to start.
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        module = make(*arguments).eval().requires_grad_(False)
        with FlopCounterMode(display=False) as counter:
            output = module(*(torch.ones(1, *shape) for shape in inputs))
    parameters = sum(weight.numel() for weight in module.parameters())
    return Cost(counter.get_total_flops(), tuple(output.shape[1:]), parameters)
