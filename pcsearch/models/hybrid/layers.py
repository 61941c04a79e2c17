"""A hybrid's layers."""

from dataclasses import replace
from functools import partial

from torch import nn

from pcsearch.config.layers import MAIN, Layer
from pcsearch.models import densenet
from pcsearch.models.blocks import new_stage
from pcsearch.models.heads import SolvedHead, dense_head, standardising_head
from pcsearch.models.hybrid.config import Hybrid
from pcsearch.models.pooling import BAG_MEAN, GLOBAL_POOL, Summary

_SKIP = "skip"


def hybrid_layers(network: Hybrid, *, size: int, classes: int) -> list[Layer]:
    second, third = network.stage2, network.stage3
    pretrained = [densenet.STEM, *densenet.block_and_transition(1)]
    if second.block == "D":
        pretrained += densenet.block_and_transition(2)
    upper = _upper_layers(network, size)
    width = third.width or densenet.block_width(3, third.depth)
    if network.ridge is None:
        head = (width, network.head_width, network.dropout, classes)
        make = standardising_head if third.block == "D" else dense_head
        return [*pretrained, *upper, GLOBAL_POOL, Layer("head", make, head, head=True)]

    skipped_width = densenet.BLOCK_INPUTS[3 if second.block == "D" else 2]
    return [
        *pretrained,
        Layer(_SKIP, Summary, writes=_SKIP, weightless=True),
        *upper,
        Layer("pool", Summary, weightless=True),
        replace(BAG_MEAN, reads=(_SKIP, MAIN)),
        Layer(
            "head", SolvedHead, (2 * (skipped_width + width), network.dropout, classes), head=True
        ),
    ]


def _upper_layers(network: Hybrid, size: int) -> list[Layer]:
    """The third stage, and the second unless it is DenseNet's own."""
    second, third = network.stage2, network.stage3
    stage = partial(new_stage, start_near_identity=network.ridge is not None)
    layers = []
    if second.block != "D":
        layers += stage("stage2", second, densenet.BLOCK_INPUTS[2], side=size // 16)
    dense_inputs = densenet.BLOCK_INPUTS[3]
    width = second.width or dense_inputs
    if third.block != "D":
        return layers + stage("stage3", third, width, side=size // 32)
    if second.block != "D":
        layers.append(Layer("adapter", _adapter, (width, dense_inputs)))
    return layers + densenet.last_block(3, third.depth)


def _adapter(inputs: int, outputs: int) -> nn.Module:
    """Brings an M or T stage to the width that the third dense block was trained on."""
    norm = nn.BatchNorm2d(outputs)
    # The block's fixed statistics expect the small values that DenseNet's own transition gives.
    nn.init.constant_(norm.weight, 0.125)
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), norm)
