"""The layers of a network that is built on a timm backbone."""

from functools import cache

import torch

from pcsearch.config.candidate import Backbone, Preprocessing, Timm
from pcsearch.errors import InputError
from pcsearch.models.backbones import AttentionPool, Extractor, Stages, TilePool
from pcsearch.models.classical import Logistic
from pcsearch.models.heads import POOL, dense_head, standardising_head
from pcsearch.models.hybrid import new_stage
from pcsearch.models.layers import Layer, Origin

HEAD_WIDTH = 256


def transfer_layers(network: Backbone, preprocessing: Preprocessing, classes: int) -> list[Layer]:
    # Without what the extractor never sees, so that it is built once for all such candidates.
    geometry = preprocessing.changed(clahe=None, stain_normalisation=False)
    extractor = Layer(
        "backbone",
        Extractor,
        (network.model, network.cut, geometry, network.top is None),
        Origin(network.model.name, prefix=None),
        frozen=True,
        kept=True,
    )
    shapes = _shapes(network.model, preprocessing.size, network.cut)
    if network.top:
        width, side, _ = shapes[-1]
        top = new_stage("top", network.top, width, side=(side + 1) // 2)
        head = (network.top.width, HEAD_WIDTH, network.dropout, classes)
        return [extractor, *top, POOL, Layer("head", dense_head, head, head=True)]
    # The summary holds each stage's means and then its deviations.
    widths = [shape[0] for shape in shapes]
    stop = 2 * sum(widths) - widths[-1] * (network.pooling == "average")
    start = 0 if network.pooling == "pyramid" else 2 * sum(widths[:-1])
    attends = network.tile_pooling == "attention"
    pool = Layer(
        "pool", AttentionPool if attends else TilePool, (start, stop), weightless=not attends
    )
    if network.logistic_c:
        return [extractor, pool, Layer("head", Logistic, (stop - start, classes), head=True)]
    head = (stop - start, HEAD_WIDTH, network.dropout, classes)
    return [extractor, pool, Layer("head", standardising_head, head, head=True)]


@cache
def _shapes(model: Timm, size: int, cut: int) -> list[torch.Size]:
    with torch.device("meta"), torch.no_grad():
        stages = Stages(model, size, cut, None).eval()
        try:
            return [found.shape[1:] for found in stages(torch.zeros(1, 3, size, size))]
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"{model} cannot take images of {size} pixels: {error}") from None
