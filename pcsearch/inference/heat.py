"""Grad-CAM: where in an image a network found its evidence."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from pcsearch.data.pixels import resize
from pcsearch.data.pixels.looks import tissue_mask
from pcsearch.data.pixels.scanning import STANDARD_SIZE
from pcsearch.data.transforms.preprocessing import normalise
from pcsearch.errors import wording_hardware_faults
from pcsearch.features.devices import Runtime
from pcsearch.inference.predictor import Predictor
from pcsearch.models.heads import FeatureMap, TokenMarker
from pcsearch.models.networks import NetworkModule
from pcsearch.pictures import heat_colours

_OPACITY = 0.55


def heat_of(
    predictor: Predictor, pixels: Sequence[Tensor], target: int, runtime: Runtime
) -> np.ndarray:
    """One image's heat, from 0 to 1. An ensemble's is the mean of its members'."""
    with runtime.true_float32(), wording_hardware_faults():
        maps = [
            _heat_map(network, normalise(pixels[source], network.preprocessing), target)
            for network, source in zip(predictor.networks, predictor.input_of, strict=True)
        ]
    largest = max(one.shape for one in maps)
    heat = np.average([cv2.resize(one, largest) for one in maps], axis=0, weights=predictor.shares)
    heat = (heat * _where_tissue_is(pixels[0][0].cpu().numpy(), largest)).astype(np.float32)
    return heat / max(heat.max(), 1e-12)


def _where_tissue_is(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A weight from 0 on glass to 1. A transformer parks its sums on glass, to no purpose."""
    mask = tissue_mask(resize(pixels, STANDARD_SIZE)).astype(np.float32)
    return cv2.resize((2 * cv2.GaussianBlur(mask, (0, 0), 3) - 0.5).clip(0, 1), shape)


def _heat_map(network: NetworkModule, image: Tensor, target: int) -> np.ndarray:
    """One network's heat for one image, from 0 to 1 at the input's size."""
    maps: list[Tensor] = []
    markers: list[FeatureMap] = []

    def keep(marker: FeatureMap, module: nn.Module, inputs: object, output: Tensor) -> Tensor:
        markers.append(marker)
        maps.append(output.detach().requires_grad_())
        return maps[-1]

    hooks = [place.register_forward_hook(partial(keep, one)) for one, place in _marked(network)]
    try:
        with torch.enable_grad():
            logits = network(image)[0]
            # Against the other classes, since softmax ignores what all logits share.
            gradients = torch.autograd.grad(
                logits[target] - logits.mean(), maps, materialize_grads=True
            )
    finally:
        for hook in hooks:
            hook.remove()
    heat = image.new_zeros(image.shape[2:])
    for marker, features, gradient in zip(markers, maps, gradients, strict=True):
        features, gradient = marker.as_map(features.detach()), marker.as_map(gradient)
        if marker.relative:
            features = _without_spikes(features - features.mean((0, 2, 3), keepdim=True))
        # A pooled map counts every place alike. A class token attends to some, and not to glass.
        if isinstance(marker, TokenMarker):
            weights = gradient
        else:
            weights = gradient.sum((2, 3), keepdim=True)
        evidence = _mosaic((weights * features).sum(1))
        # Relative maps are parts of one sum, in which evidence for and against may cancel.
        evidence = evidence if marker.relative else evidence.relu()
        heat += nn.functional.interpolate(evidence[None, None], heat.shape, mode="bilinear")[0, 0]
    return (heat.relu() / heat.max().clamp(min=1e-12)).cpu().numpy()


def _marked(network: NetworkModule) -> Iterator[tuple[FeatureMap, nn.Module]]:
    """Each marker, with the module whose output it stands for."""
    for module in network.modules():
        if type(module) is FeatureMap:
            yield module, module
    for marker, block in pairwise(network.children()):
        if isinstance(marker, TokenMarker):
            # Through a norm, a gradient says nothing of a token's own direction.
            yield marker, getattr(block, "norm1", marker)


def _without_spikes(features: Tensor) -> Tensor:
    """ConvNeXt and ViTs keep huge values at a few places, whatever the image shows there."""
    length = features.norm(dim=1, keepdim=True)
    usual = length.flatten(1).median(1).values[:, None, None, None]
    return features * (usual / length.clamp(min=1e-12)).clamp(max=1)


def _mosaic(tiles: Tensor) -> Tensor:
    count = math.isqrt(len(tiles))
    return tiles.unflatten(0, (count, count)).transpose(1, 2).flatten(2).flatten(0, 1)


def overlay(pixels: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Cold places keep the tissue's own colours."""
    heat = cv2.resize(heat, pixels.shape[1::-1]).clip(0, 1)
    cover = _OPACITY * np.minimum(1, 3 * heat)
    return cv2.blendLinear(heat_colours(heat), pixels, cover, 1 - cover)
