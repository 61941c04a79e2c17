"""From a Candidate to its layers, their cost, and the network that they make."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from pcsearch.config.candidate import Backbone, Candidate, DeepFeatures, Ensemble, Hybrid
from pcsearch.models import attention_networks, densenet
from pcsearch.models.backbones import Extractor
from pcsearch.models.classical import Neighbours, Trees
from pcsearch.models.heads import POOL, dense_head
from pcsearch.models.hybrid import hybrid_layers
from pcsearch.models.layers import Layer, Origin, trained_layers
from pcsearch.models.transfer import transfer_layers


def network_layers(candidate: Candidate, classes: int) -> list[Layer]:
    """Of one network. An ensemble has none of its own: ask for its members'."""
    network, size = candidate.network, candidate.preprocessing.size
    assert not isinstance(network, Ensemble)
    if isinstance(network, Backbone):
        layers = transfer_layers(network, candidate.preprocessing, classes)
    elif isinstance(network, Hybrid):
        layers = hybrid_layers(network, size=size, classes=classes)
    elif isinstance(network, DeepFeatures):
        make = Neighbours if network.classifier == "knn" else Trees
        layers = [*densenet.whole(), POOL, Layer("head", make, (classes,), head=True)]
    elif network.kind == "densenet201":
        head = (densenet.block_width(4), 256, network.dropout, classes)
        layers = [*densenet.whole(), POOL, Layer("head", dense_head, head, head=True)]
    else:
        build = getattr(attention_networks, network.kind)
        layers = build(size=size, dropout=network.dropout, classes=classes)
    if candidate.pretrained is None:
        return layers
    return [
        layer
        if layer.head or layer.weightless
        else replace(
            layer, origin=Origin(candidate.pretrained.sha256, f"{layer.name}."), frozen=True
        )
        for layer in layers
    ]


def assemble(layers: Sequence[Layer], modules: Iterable[nn.Module]) -> nn.Sequential:
    return nn.Sequential(OrderedDict(zip((layer.name for layer in layers), modules, strict=True)))


def parameter_count(candidate: Candidate, classes: int) -> int:
    layers = (layer for one in candidate.members for layer in network_layers(one, classes))
    return sum(map(_parameters, map(_shape_only, layers)))


def training_gflop(candidate: Candidate, classes: int) -> float:
    """Multiply-add arithmetic for one image over the whole recipe, cached layers apart."""
    if candidate.training is None:
        return 0.0
    layers = network_layers(candidate, classes)
    flops, total = [facts.flops for facts in layer_facts(layers, candidate)], 0
    for phase in candidate.training.phases:
        trained = trained_layers(layers, phase.unfreeze)
        # Forward and the input's gradient everywhere; the weights' gradient where they train.
        total += phase.epochs * (2 * sum(flops[trained[0] :]) + sum(flops[at] for at in trained))
    return total / 1e9


def inference_gflop(candidate: Candidate, classes: int) -> float:
    """For one image with no empty tile. A scikit-learn head counts as nothing."""
    layers = network_layers(candidate, classes)
    counted = layers if candidate.training else layers[:-1]
    flops = sum(facts.flops for facts in layer_facts(counted, candidate))
    return flops * (4 if candidate.test_flips else 1) / 1e9


@dataclass(frozen=True)
class LayerFacts:
    """For one image. `shape` is the output's."""

    flops: int
    shape: tuple[int, ...]
    parameters: int


def layer_facts(layers: Sequence[Layer], candidate: Candidate) -> list[LayerFacts]:
    side = candidate.preprocessing.side
    found = [LayerFacts(0, (3, side, side), 0)]
    for layer in layers:
        found.append(_forward_cost(_shape_only(layer), found[-1].shape))
    return found[1:]


@lru_cache(maxsize=4096)
def _shape_only(layer: Layer) -> Layer:
    """Without what does not change the cost, so that equal layers are counted once."""
    arguments = tuple(0.0 if isinstance(value, float) else value for value in layer.arguments)
    return Layer("", layer.make, arguments)


@lru_cache(maxsize=4096)
def _parameters(layer: Layer) -> int:
    with torch.device("meta"):
        return sum(parameter.numel() for parameter in layer.build().parameters())


@lru_cache(maxsize=4096)
def _forward_cost(layer: Layer, shape: tuple[int, ...]) -> LayerFacts:
    # Running on the meta device is slow to start, and pays only for a whole backbone.
    device = torch.device("meta" if layer.make is Extractor else "cpu")
    with torch.random.fork_rng(devices=[]), device, torch.set_grad_enabled(device.type == "meta"):
        module = layer.build().eval().requires_grad_(False)
        with FlopCounterMode(display=False) as counter:
            output = module(torch.ones(1, *shape))
    return LayerFacts(counter.get_total_flops(), tuple(output.shape[1:]), _parameters(layer))
