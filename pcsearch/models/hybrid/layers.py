"""A hybrid's layers."""

from torch import nn

from pcsearch.config.layers import Layer
from pcsearch.models import densenet
from pcsearch.models.blocks import new_stage
from pcsearch.models.heads import dense_head, standardising_head
from pcsearch.models.hybrid.config import Hybrid
from pcsearch.models.pooling import GLOBAL_POOL


def hybrid_layers(network: Hybrid, *, size: int, classes: int) -> list[Layer]:
    layers = [densenet.STEM, *densenet.block_and_transition(1)]
    second, third = network.stage2, network.stage3
    dense_inputs = densenet.BLOCK_INPUTS[3]
    if second.block == "D":
        layers += densenet.block_and_transition(2)
    else:
        layers += new_stage("stage2", second, densenet.BLOCK_INPUTS[2], side=size // 16)
    width = second.width or dense_inputs
    if third.block == "D":
        if second.block != "D":
            layers.append(Layer("adapter", _adapter, (width, dense_inputs)))
        layers += densenet.last_block(3, third.depth)
    else:
        layers += new_stage("stage3", third, width, side=size // 32)
    width = third.width or densenet.block_width(3, third.depth)
    head = (width, network.head_width, network.dropout, classes)
    make = standardising_head if third.block == "D" else dense_head
    return [*layers, GLOBAL_POOL, Layer("head", make, head, head=True)]


def _adapter(inputs: int, outputs: int) -> nn.Module:
    """Brings an M or T stage to the width that the third dense block was trained on."""
    norm = nn.BatchNorm2d(outputs)
    # The block's fixed statistics expect the small values that DenseNet's own transition gives.
    nn.init.constant_(norm.weight, 0.125)
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), norm)
