"""From a Candidate to its layers, and the module that runs them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from pcsearch.config.candidate import Candidate
from pcsearch.config.layers import MAIN, Layer, Origin, inputs_of
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.data.transforms.tiles import cut_tiles, holds_tissue
from pcsearch.models.pooling import BAG_MEAN, BagLayout

Values = dict[str, Tensor]


def network_layers(candidate: Candidate, classes: int) -> list[Layer]:
    """The layers of one network. An ensemble has none of its own: ask for its members'."""
    layers = candidate.network.layers(candidate.preprocessing, classes)
    if not any(layer.pools_bag for layer in layers):
        layers.insert(-1, BAG_MEAN)
    # A head costs next to nothing, and bfloat16 would leave its probabilities with two digits.
    layers[-1] = replace(layers[-1], exact=True)
    if candidate.pretrained is None:
        return layers
    for at, layer in enumerate(layers[:-1]):
        if layer.weightless:
            layers[at] = replace(layer, origin=None)
        else:
            origin = Origin(candidate.pretrained.sha256, layer.saved_prefix)
            layers[at] = replace(layer, origin=origin, frozen=True)
    return layers


@dataclass(frozen=True)
class Batch:
    """Some samples on their way through a network. Each value has a row for each of their tiles."""

    values: Values
    layout: BagLayout | None = None

    @classmethod
    def of_images(cls, images: Tensor, preprocessing: Preprocessing) -> "Batch":
        """A batch of scaled N×3×H×W images. Every tile is kept, and the layout marks glass."""
        if preprocessing.tiles == 1:
            return cls({MAIN: images})
        tiles = cut_tiles(images, preprocessing.tiles)
        present = holds_tissue(tiles, preprocessing)
        numbers = torch.ones_like(present, dtype=torch.int64).flatten().cumsum(0) - 1
        return cls({MAIN: tiles.flatten(0, 1)}, BagLayout(numbers.view_as(present), present))


class NetworkModule(nn.Module):
    """A network, or its last layers. Each layer is a child under its own name."""

    def __init__(
        self, layers: Sequence[Layer], modules: Iterable[nn.Module], preprocessing: Preprocessing
    ) -> None:
        super().__init__()
        self.layers = list(layers)
        self.preprocessing = preprocessing
        for layer, module in zip(layers, modules, strict=True):
            self.add_module(layer.name, module)

    def module_of(self, layer: Layer) -> nn.Module:
        return self.get_submodule(layer.name)

    def forward(self, images: Tensor) -> Tensor:
        """Class scores for scaled images, N×3×H×W. It needs all of the network's layers."""
        return self.run(Batch.of_images(images, self.preprocessing))

    def run(self, batch: Batch, *, start: int = 0, stop: int | None = None) -> Tensor:
        """The output of the layers from `start` to `stop`."""
        return self._through(self.layers[start:stop], batch)[MAIN]

    @property
    def pooling_at(self) -> int:
        return next(at for at, layer in enumerate(self.layers) if layer.pools_bag)

    def run_tiles(self, batch: Batch, tiles_at_once: int | None = None) -> Batch:
        """The layers that see each tile alone, on so many tiles at a time."""
        tile_layers = self.layers[: self.pooling_at]
        pooled = inputs_of(self.layers[self.pooling_at :])
        parts = [batch.values]
        if tiles_at_once:
            split = {name: x.split(tiles_at_once) for name, x in batch.values.items()}
            parts = [
                dict(zip(split, some, strict=True)) for some in zip(*split.values(), strict=True)
            ]
        outputs = []
        for part in parts:
            values = self._through(tile_layers, Batch(part))
            outputs.append([values[name] for name in pooled])
        joined = [torch.cat(pieces) for pieces in zip(*outputs, strict=True)]
        return Batch(dict(zip(pooled, joined, strict=True)), batch.layout)

    def _through(self, layers: Sequence[Layer], batch: Batch) -> Values:
        values = dict(batch.values)
        for layer in layers:
            values[layer.writes] = apply_layer(layer, self.module_of(layer), values, batch.layout)
        return values

    def saved_weights(self, layers: Iterable[Layer] | None = None) -> Values:
        """The weights of these layers or of all, by their names in a saved model."""
        return {
            layer.saved_prefix + name: tensor
            for layer in (self.layers if layers is None else layers)
            for name, tensor in self.module_of(layer).state_dict().items()
        }


def apply_layer(
    layer: Layer, module: nn.Module, values: Values, layout: BagLayout | None = None
) -> Tensor:
    inputs = [values[name] for name in layer.reads]
    options = {"layout": layout} if layer.pools_bag else {}
    if layer.exact:
        with torch.autocast(inputs[0].device.type, enabled=False):
            return module(*(x.float() for x in inputs), **options)
    return module(*inputs, **options)
