"""The networks of Lauande et al. 2022: all of DenseNet-201 under a dense or a classical head."""

from dataclasses import replace

from pcsearch.config.layers import Cost, Layer
from pcsearch.models import densenet
from pcsearch.models.heads import dense_head
from pcsearch.models.papers.classical import Neighbours, Trees
from pcsearch.models.pooling import GLOBAL_POOL


def densenet201(*, size: int, dropout: float, classes: int) -> list[Layer]:
    head = Layer("head", dense_head, (densenet.block_width(4), 256, dropout, classes), head=True)
    return [*densenet.whole(), GLOBAL_POOL, head]


def deep_features(classifier: str, classes: int) -> list[Layer]:
    # A tree's answer jumps at a threshold, so it must be fitted on the features that it will get.
    body = [replace(layer, exact=True) for layer in densenet.whole()]
    make = Neighbours if classifier == "knn" else Trees
    head = Layer("head", make, (classes,), head=True, cost=Cost(0, (classes,), 0))
    return [*body, GLOBAL_POOL, head]
