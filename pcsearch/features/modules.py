"""Layers' modules on the device: one shared copy of each frozen one, and new ones to train."""

from contextlib import nullcontext

from torch import nn

from pcsearch.config.candidate import Candidate
from pcsearch.config.layers import Layer
from pcsearch.features.devices import Runtime
from pcsearch.models.networks import network_layers
from pcsearch.models.weights import Builder, Weights


class Modules:
    def __init__(self, runtime: Runtime, weights: Weights) -> None:
        self._runtime = runtime
        self._weights = weights
        self.clear()

    def clear(self) -> None:
        """They are built again when they are next needed."""
        self._builder = Builder(self._weights, self._runtime.place)
        self._frozen: dict[Layer, nn.Module] = {}

    def layers(self, candidate: Candidate, classes: int) -> list[Layer]:
        """The candidate's layers, once every file of weights that they need is known to be here."""
        if candidate.pretrained:
            self._weights.add(candidate.pretrained)
        layers = network_layers(candidate, classes)
        for layer in layers:
            if layer.origin:
                self._weights.file(layer.origin.weights)
        return layers

    def frozen(self, layer: Layer) -> nn.Module:
        if layer not in self._frozen:
            # Building draws random numbers, which must not depend on who came first.
            with self._runtime.private_randomness():
                module = self._runtime.place(self._builder.build(layer, may_share=True))
            if not layer.exact:
                self._runtime.narrow_weights(module)
            self._frozen[layer] = module.eval().requires_grad_(False)
        return self._frozen[layer]

    def trainable(self, layer: Layer) -> nn.Module:
        # A backbone is built only for whoever comes first, who must not draw more for that.
        with self._runtime.private_randomness() if layer.part_of else nullcontext():
            module = self._runtime.place(self._builder.build(layer))
        if layer.frozen and not layer.exact:
            # A copy of a backbone's block must not depend on whether it was narrowed by then.
            self._runtime.round_weights(module)
        return module
