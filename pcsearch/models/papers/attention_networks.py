"""The three networks of Silva et al. 2025. docs/baselines.md lists what the paper left open."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcsearch.config.layers import Layer, Origin
from pcsearch.models.blocks import SqueezeExcitation
from pcsearch.models.heads import FeatureMap, Logits, dense_head
from pcsearch.models.hub import VGG
from pcsearch.models.pooling import GLOBAL_POOL

_VGG_BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
_VGG_WIDTH = 512
_VGG_STRIDE = 32
_FUSED_WIDTH = 256


class VggConvolution(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int, dilation: int, pool: bool) -> None:
        super().__init__(inputs, outputs, 3, padding=dilation, dilation=dilation)
        self.pool = pool

    def forward(self, input: Tensor) -> Tensor:
        x = super().forward(input).relu_()
        return functional.max_pool2d(x, 2) if self.pool else x


def _vgg_blocks(dilated: tuple[int, ...] = ()) -> list[list[Layer]]:
    """Dilated blocks start from ImageNet weights too, but see other inputs and so must train."""
    blocks, inputs, position = [], 3, 0
    for number, (width, depth) in enumerate(_VGG_BLOCKS, start=1):
        block = []
        for at in range(1, depth + 1):
            # The last map stays 14×14 when dilated, as nothing but an average follows it.
            pool = at == depth and not (number == 5 and dilated)
            block.append(
                Layer(
                    f"vgg{number}_{at}",
                    VggConvolution,
                    (inputs, width, 2 if number in dilated else 1, pool),
                    Origin(VGG, f"features.{position}."),
                    frozen=number not in dilated,
                )
            )
            # In timm's numbering a ReLU follows each convolution, and a pooling each block.
            inputs = width
            position += 3 if at == depth else 2
        blocks.append(block)
    return blocks


def _lenet(size: int, excite: bool) -> nn.Module:
    side = ((size - 4) // 2 - 4) // 2
    return nn.Sequential(
        nn.Conv2d(3, 6, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(6, 16, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        SqueezeExcitation(16, 4) if excite else nn.Identity(),
        FeatureMap(),
        nn.Flatten(),
        nn.Linear(16 * side**2, 120),
        nn.ReLU(),
    )


class VggBesideImage(nn.Module):
    """VGG16's features with the image folded in as extra channels: one tensor to cache."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.ModuleDict(
            {
                layer.origin.prefix.split(".")[1]: layer.make(*layer.arguments)
                for block in _vgg_blocks()
                for layer in block
                if layer.origin and layer.origin.prefix
            }
        )

    def forward(self, image: Tensor) -> Tensor:
        x = image
        for convolution in self.features.values():
            x = convolution(x)
        return torch.cat([x, functional.pixel_unshuffle(image, _VGG_STRIDE).to(x.dtype)], dim=1)


class Fusion(nn.Module):
    def __init__(self, size: int, dropout: float) -> None:
        super().__init__()
        self.vgg = nn.Sequential(
            nn.Flatten(),
            nn.Linear(_VGG_WIDTH * (size // _VGG_STRIDE) ** 2, _FUSED_WIDTH),
            nn.ReLU(),
            nn.BatchNorm1d(_FUSED_WIDTH),
            nn.Dropout(dropout),
            nn.Linear(_FUSED_WIDTH, _FUSED_WIDTH),
        )
        self.lenet = nn.Sequential(_lenet(size, excite=False), nn.Linear(120, _FUSED_WIDTH))
        self.attention = nn.Sequential(nn.Linear(2 * _FUSED_WIDTH, _FUSED_WIDTH), nn.Sigmoid())
        self.map = FeatureMap()

    def forward(self, x: Tensor) -> Tensor:
        vgg = self.vgg(self.map(x[:, :_VGG_WIDTH]))
        lenet = self.lenet(functional.pixel_shuffle(x[:, _VGG_WIDTH:], _VGG_STRIDE))
        weighted = self.attention(torch.cat([vgg, lenet], dim=1)) * lenet
        return torch.cat([vgg, weighted], dim=1)


def lenet_se(*, size: int, dropout: float, classes: int) -> list[Layer]:
    return [
        Layer("lenet", _lenet, (size, True)),
        Layer("head", dense_head, (120, 84, dropout, classes, True), head=True),
    ]


def vgg16_lenet(*, size: int, dropout: float, classes: int) -> list[Layer]:
    return [
        Layer("vgg", VggBesideImage, origin=Origin(VGG, ""), frozen=True),
        Layer("fusion", Fusion, (size, dropout)),
        Layer("head", Logits, (2 * _FUSED_WIDTH, classes, True), head=True),
    ]


def vgg16_attention(*, size: int, dropout: float, classes: int) -> list[Layer]:
    blocks = _vgg_blocks(dilated=(4, 5))
    blocks.insert(2, [Layer("attention", SqueezeExcitation, (128, 8))])
    head = Layer("head", dense_head, (_VGG_WIDTH, 256, dropout, classes, True), head=True)
    return [*(layer for block in blocks for layer in block), GLOBAL_POOL, head]
