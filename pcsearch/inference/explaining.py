"""`explain`: a model's Grad-CAM, drawn over each image."""

from pathlib import Path, PurePosixPath

import cv2
import numpy as np
from PIL import Image

from pcsearch.config.candidate import DeepFeatures
from pcsearch.data.reading.manifest import list_images
from pcsearch.data.reading.pixels import decode
from pcsearch.data.source import folded
from pcsearch.errors import InputError, choices_hint
from pcsearch.files import check_output, replacing
from pcsearch.inference.heat import heat_map, overlay
from pcsearch.inference.model import Model
from pcsearch.inference.predictions import Predictions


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
    if any(isinstance(one.network, DeepFeatures) for one in model.card.candidate.members):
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
        heat = heat_of(model, root / name, index)
        # A table may name files outside its folder; their maps still go inside `output`.
        parts = [part.strip(":") for part in PurePosixPath(name).parts if part not in ("/", "..")]
        file = output.joinpath(*parts[:-1], f"{parts[-1]}.{'synthetic.' * model.card.synthetic}png")
        with replacing(file) as scratch:
            Image.fromarray(overlay(decode(root / name)[0], heat)).save(scratch, compress_level=1)
    predictions.save(output / "predictions.csv")
    return predictions


def heat_of(model: Model, path: Path, target: int) -> np.ndarray:
    """An ensemble's heat is the mean of its members'."""
    predictor = model.predictor
    inputs = predictor.network_inputs(model.batch([predictor.prepare(path)]))
    maps = [heat_map(*pair, target) for pair in zip(predictor.networks, inputs, strict=True)]
    heat = np.mean([cv2.resize(one, max(own.shape for own in maps)) for one in maps], axis=0)
    return heat / max(heat.max(), 1e-12)
