"""What both opponents are made of: stock PyTorch and timm, with nothing shared or cached."""

import argparse
import os
from copy import deepcopy
from functools import cache
from pathlib import Path

# Before pcsearch, so that its thread settings do not reach the opponents.
import torch

# isort: split
import numpy as np
import timm
from torch import nn

from pcsearch.config.candidate import Candidate
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.data.checks import check
from pcsearch.data.cohort import Cohort
from pcsearch.data.source import Data
from pcsearch.data.transforms.preprocessing import equalise
from pcsearch.models.hub import DENSENET
from pcsearch.models.networks import network_layers
from pcsearch.models.weights import Builder, Weights

SCALING = Preprocessing().scaling()
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def data_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("images", type=Path)
    parser.add_argument("--where", action="append", default=[])
    parser.add_argument("--weights", type=Path, default=os.environ.get("PCSEARCH_WEIGHTS"))
    return parser


def load_images(arguments: argparse.Namespace) -> Cohort:
    return check(Data(path=arguments.images, where=dict(w.split("=") for w in arguments.where)))


def decoded(cohort: Cohort, candidate: Candidate) -> torch.Tensor:
    """Every image as float N×3×H×W from 0 to 1."""
    size, clahe = candidate.preprocessing.size, candidate.preprocessing.clahe
    pixels = np.stack([equalise(image.pixels(size), clahe) for image in cohort.images])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous() / 255


@cache
def _densenet(folder: Path | None) -> tuple[nn.Module, Weights]:
    weights, model = Weights(folder), timm.create_model(DENSENET)
    model.load_state_dict(weights.state(DENSENET), strict=False)
    return model.features, weights


class _Appending(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([x, self.layer(x)], 1)


def stock_network(
    candidate: Candidate, classes: int, folder: Path | None
) -> tuple[nn.Module, list[nn.Module]]:
    """The candidate's network from timm's own DenseNet modules, and its pre-trained parts."""
    densenet, weights = _densenet(folder)
    modules, pretrained = [], []
    for layer in network_layers(candidate, classes):
        path = layer.origin.prefix.removeprefix("features.").rstrip(".") if layer.origin else ""
        if layer.name == "stem":
            module = deepcopy(densenet[:3])
        elif "denselayer" in path:
            module = _Appending(deepcopy(densenet.get_submodule(path)))
        elif layer.name.startswith("transition"):
            module = deepcopy(densenet.get_submodule(path))
        else:
            module = Builder(weights).build(layer)
        modules.append(module)
        pretrained += [module] * layer.frozen
    return nn.Sequential(*modules).to(DEVICE), pretrained


def start_phase(network: nn.Module, frozen: list[nn.Module], rate: float) -> torch.optim.Adam:
    network.requires_grad_(True)
    for module in frozen:
        module.requires_grad_(False)
    return torch.optim.Adam([p for p in network.parameters() if p.requires_grad], rate)


def train_mode(network: nn.Module, frozen: list[nn.Module]) -> None:
    network.train()
    for module in frozen:
        module.eval()
