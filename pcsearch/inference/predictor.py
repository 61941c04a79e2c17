"""A trained config as one module, from 8-bit pixels to calibrated probabilities."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pcsearch.config.candidate import Candidate, Preprocessing
from pcsearch.data.reading.scanning import read_pixels
from pcsearch.data.transforms.preprocessing import normalise, recolour

_FLIPS = ((), (2,), (3,), (2, 3))


class Predictor(nn.Module):
    """It takes one N×H×W×3 batch for each of `inputs`. Members that prepare alike share one."""

    def __init__(self, candidate: Candidate, networks: Sequence[nn.Module]) -> None:
        super().__init__()
        self.members, self.networks = candidate.members, nn.ModuleList(networks)
        own = [member.preprocessing.changed(normalise="unit") for member in self.members]
        self.inputs: list[Preprocessing] = list(dict.fromkeys(own))
        self._sources = [self.inputs.index(one) for one in own]
        self._temperature = candidate.decision.temperature if candidate.decision else 1.0

    def prepare(self, path: Path) -> list[np.ndarray]:
        resized = {side: read_pixels(path, side) for side in {one.side for one in self.inputs}}
        return [recolour(resized[one.side], one) for one in self.inputs]

    def network_inputs(self, pixels: Sequence[Tensor]) -> list[Tensor]:
        return [
            normalise(pixels[source], member.preprocessing)
            for member, source in zip(self.members, self._sources, strict=True)
        ]

    def forward(self, *pixels: Tensor) -> Tensor:
        each = []
        for member, network, x in zip(
            self.members, self.networks, self.network_inputs(pixels), strict=True
        ):
            views = [
                x.flip(axes) if axes else x for axes in _FLIPS[: 4 if member.test_flips else 1]
            ]
            each.append(torch.stack([network(view).softmax(1) for view in views]).mean(0))
        probabilities = torch.stack(each).mean(0)
        if self._temperature == 1:
            return probabilities
        return (probabilities.clamp(min=1e-30).log() / self._temperature).softmax(1)
