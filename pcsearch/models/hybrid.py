"""I + D + S2 + S3, with a D, M or T stage in each of S2 and S3."""

from torch import nn

from pcsearch.config.candidate import Hybrid, Stage
from pcsearch.config.stages import MakeBlock, added_stage
from pcsearch.models import densenet
from pcsearch.models.blocks import MBConv, Transformer
from pcsearch.models.heads import POOL, dense_head, standardising_head
from pcsearch.models.layers import Layer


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
    return [*layers, POOL, Layer("head", make, head, head=True)]


def new_stage(name: str, stage: Stage, inputs: int, *, side: int) -> list[Layer]:
    shapes = [(inputs, stage.width, True), *[(stage.width, stage.width, False)] * (stage.depth - 1)]
    built_in: dict[str, MakeBlock] = {"M": MBConv, "T": Transformer}
    make = built_in.get(stage.block) or added_stage(stage.block)
    return [Layer(f"{name}_{n}", make, (*shape, side)) for n, shape in enumerate(shapes, start=1)]


def _adapter(inputs: int, outputs: int) -> nn.Module:
    """Brings an M or T stage to the width that the third dense block was trained on."""
    norm = nn.BatchNorm2d(outputs)
    # The block's fixed statistics expect the small values that DenseNet's own transition gives.
    nn.init.constant_(norm.weight, 0.125)
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), norm)
