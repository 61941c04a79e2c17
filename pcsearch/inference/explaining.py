"""`explain`: a model's Grad-CAM, drawn over each image."""

from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from pcsearch.data.reading.manifest import list_images
from pcsearch.data.reading.pixels import decode
from pcsearch.data.reading.scanning import read_pixels
from pcsearch.data.reading.walking import file_named
from pcsearch.data.source import folded
from pcsearch.errors import InputError, choices_hint
from pcsearch.files import check_output, replacing
from pcsearch.inference.heat import heat_of, overlay
from pcsearch.inference.model import Model
from pcsearch.inference.predictions import Predictions


def explain(
    model: Model,
    path: str | Path,
    output: str | Path,
    *,
    target: str | None = None,
    image_column: str | None = None,
    skip_unreadable: bool = False,
    overwrite: bool = False,
) -> Predictions:
    """Write each image with its heat on top, for the class `target` or else the predicted one."""
    if not model.card.candidate.network.has_gradients:
        raise InputError(
            "Grad-CAM needs gradients, and trees and neighbours have none. Use a network."
        )
    known = [folded(name) for name in model.classes]
    if target and folded(target) not in known:
        raise InputError(
            f"The model has no class {target!r}. {choices_hint(target, model.classes)}"
        )
    path, output = Path(path), Path(output)
    if path.is_dir() and output.resolve().is_relative_to(path.resolve()):
        raise InputError(
            f"Inside {path}, the heat maps would be taken for data. Choose another -o."
        )
    check_output(output, overwrite=overwrite, folder=True, inputs=[model.folder, path])
    root, names = list_images(path, image_column=image_column)
    files = {name: file_named(root, name) for name in names}
    predictions = model.predict_files(
        list(files.values()), list(files), skip_unreadable=skip_unreadable
    )
    ending = ".synthetic.png" if model.card.synthetic else ".png"
    for name, label in zip(predictions.images, predictions.labels, strict=True):
        index = known.index(folded(target or label))
        heat = heat_of_file(model, files[name], index)
        # A table may name files outside its folder; their maps still go inside `output`.
        parts = [part.strip(":") for part in PurePosixPath(name).parts if part not in ("/", "..")]
        file = output.joinpath(*parts[:-1], parts[-1] + ending)
        with replacing(file) as scratch:
            Image.fromarray(overlay(decode(files[name])[0], heat)).save(scratch, compress_level=1)
    predictions.save(output / "predictions.csv")
    return predictions


def heat_of_file(model: Model, path: Path, target: int) -> np.ndarray:
    prepared = model.predictor.prepare(partial(read_pixels, path))
    pixels = model.predictor.batch([prepared], model.runtime)
    return heat_of(model.predictor, pixels, target, model.runtime)
