"""Grad-CAM: where in an image a model found its evidence."""

from pathlib import Path, PurePosixPath

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from pcsearch.candidate import DeepFeatures
from pcsearch.data.decoding import decode
from pcsearch.data.manifest import list_images
from pcsearch.data.source import folded
from pcsearch.errors import InputError, choices_hint
from pcsearch.files import check_output, replacing
from pcsearch.models.heads import FeatureMap
from pcsearch.serving.model import Model
from pcsearch.serving.predictions import Predictions

_OPACITY = 0.55


def explain(
    model: Model,
    path: str | Path,
    output: str | Path,
    *,
    target: str | None = None,
    skip_unreadable: bool = False,
    overwrite: bool = False,
) -> Predictions:
    """Write each image with its heat on top, for the class `target` or else the predicted one."""
    if isinstance(model.card.candidate.network, DeepFeatures):
        raise InputError(
            "Grad-CAM needs gradients, and trees and neighbours have none. Use a network."
        )
    known = [folded(name) for name in model.classes]
    if target and folded(target) not in known:
        raise InputError(
            f"The model has no class {target!r}. {choices_hint(target, model.classes)}"
        )
    root, output = list_images(Path(path))[0], Path(output)
    if Path(path).is_dir() and output.resolve().is_relative_to(root.resolve()):
        raise InputError(
            f"Inside {root}, the heat maps would be taken for data. Choose another -o."
        )
    check_output(output, overwrite=overwrite, folder=True)
    predictions = model.predict(path, skip_unreadable=skip_unreadable)
    for name, label in zip(predictions.images, predictions.labels, strict=True):
        index = known.index(folded(target or label))
        heat = heat_map(model.network, model.inputs([model.prepare(root / name)]), index)
        # A table may name files outside its folder; their maps still go inside `output`.
        parts = [part.strip(":") for part in PurePosixPath(name).parts if part not in ("/", "..")]
        file = output.joinpath(*parts[:-1], f"{parts[-1]}.{'synthetic.' * model.card.synthetic}png")
        with replacing(file) as scratch:
            Image.fromarray(overlay(decode(root / name)[0], heat)).save(scratch, compress_level=1)
    predictions.save(output / "predictions.csv")
    return predictions


def heat_map(network: nn.Module, image: Tensor, target: int) -> np.ndarray:
    """From 0 to 1 at the input's size, for a batch of one image."""
    maps: list[Tensor] = []

    def keep(module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        maps.append(output.detach().requires_grad_())
        return maps[-1]

    hooks = [m.register_forward_hook(keep) for m in network.modules() if isinstance(m, FeatureMap)]
    try:
        with torch.enable_grad():
            logits = network(image)[0]
            # Against the other classes, since softmax ignores what all logits share.
            gradients = torch.autograd.grad(logits[target] - logits.mean(), maps)
    finally:
        for hook in hooks:
            hook.remove()
    heat = image.new_zeros(image.shape[2:])
    for features, gradient in zip(maps, gradients, strict=True):
        evidence = (gradient.sum((2, 3), keepdim=True) * features.detach()).sum(1, keepdim=True)
        heat += nn.functional.interpolate(evidence.relu(), heat.shape, mode="bilinear")[0, 0]
    return (heat / heat.max().clamp(min=1e-12)).cpu().numpy()


def overlay(pixels: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Cold places keep the tissue's own colours."""
    heat = cv2.resize(heat, pixels.shape[1::-1]).clip(0, 1)
    colours = cv2.applyColorMap((heat * 255).astype(np.uint8), cv2.COLORMAP_TURBO)[..., ::-1]
    cover = _OPACITY * np.minimum(1, 3 * heat)
    return cv2.blendLinear(np.ascontiguousarray(colours), pixels, cover, 1 - cover)
