"""One network after fitting: the layers that were fitted, on top of the features that were not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pcsearch.config.layers import Layer
from pcsearch.errors import TrainingError
from pcsearch.features.extractor import Extractor, Features
from pcsearch.models.networks import NetworkModule

DIVERGED = "Training diverged: {}. Lower the learning rate."


@dataclass(frozen=True)
class Trained:
    """`tail` holds the last of `layers`, and reads `features`. It was fitted to `rows`."""

    layers: Sequence[Layer]
    features: Features
    tail: NetworkModule
    rows: np.ndarray

    @property
    def depth(self) -> int:
        return len(self.layers) - len(self.tail.layers)

    def whole_network(self, extractor: Extractor) -> NetworkModule:
        """It shares its frozen layers, in whatever precision the device holds them."""
        frozen = [extractor.modules.frozen(layer) for layer in self.layers[: self.depth]]
        return NetworkModule(self.layers, [*frozen, *self.tail.children()], self.tail.preprocessing)


def finite(probabilities: np.ndarray) -> np.ndarray:
    if not np.isfinite(probabilities).all():
        raise TrainingError(DIVERGED.format("its predictions are not finite"))
    return probabilities
