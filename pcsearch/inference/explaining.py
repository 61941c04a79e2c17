"""`explain`: a model's evidence, drawn over each image or over each slide."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from pcsearch.data.cohort import Cohort
from pcsearch.data.importing import cohort_to_predict
from pcsearch.data.importing.walking import HEAT_ENDING
from pcsearch.data.pixels import decode
from pcsearch.data.pixels.scanning import read_pixels
from pcsearch.data.source import Data
from pcsearch.data.text import folded
from pcsearch.errors import InputError, choices_hint, count_of, wording_hardware_faults
from pcsearch.files import check_output, replacing
from pcsearch.inference.heat import heat_of, overlay
from pcsearch.inference.model import Model
from pcsearch.inference.predictions import Predictions
from pcsearch.inference.slide_maps import probability_map, slides_among, write_geojson
from pcsearch.pictures import captioned

_SMALLEST_PANEL, _LARGEST_PANEL = 448, 4096

logger = logging.getLogger("pcsearch")


@wording_hardware_faults()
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
    """Draw the heat of the class `target`, or else of the predicted one.

    Tiles from `tile` get one map of probabilities for each slide, in place of one picture each.
    """
    known = [folded(name) for name in model.classes]
    if target and folded(target) not in known:
        raise InputError(
            f"The model has no class {target!r}. {choices_hint(target, model.classes)}"
        )
    wanted = known.index(folded(target)) if target else None
    path, output = Path(path), Path(output)
    if path.is_dir() and output.resolve().is_relative_to(path.resolve()):
        raise InputError(
            f"Inside {path}, the heat maps would be taken for data. Choose another -o."
        )
    check_output(output, overwrite=overwrite, folder=True, inputs=[model.folder, path])
    data = Data(path=path, image_column=image_column, unit="image")
    listed = cohort_to_predict(data, model.card.task())
    if not model.card.candidate.network.has_gradients and not slides_among(listed):
        raise InputError(
            "Grad-CAM needs gradients, and trees and neighbours have none. Use a network."
        )
    images, predictions = model.answer(listed, skip_unreadable=skip_unreadable)
    drawn = _draw_slides(model, images, predictions, wanted, output)
    others = [at for at in range(len(images)) if at not in drawn]
    if others and model.card.candidate.network.has_gradients:
        stems = _distinct_stems(
            [PurePosixPath(images.names[at]).with_suffix("") for at in others], model
        )
        for at, stem in zip(others, stems, strict=True):
            _save(_picture(model, images, predictions, at, wanted), output / (stem + HEAT_ENDING))
        logger.info(f"Drew {count_of(len(others), 'heat map')}.")
    predictions.save(output / "predictions.csv")
    return predictions


def heat_of_file(model: Model, path: Path, target: int) -> np.ndarray:
    prepared = model.predictor.prepare(partial(read_pixels, path))
    pixels = model.predictor.batch([prepared], model.runtime)
    return heat_of(model.predictor, pixels, target, model.runtime)


def _draw_slides(
    model: Model, images: Cohort, predictions: Predictions, target: int | None, output: Path
) -> set[int]:
    """Returns the positions of the images that are on a slide."""
    if target is None and model.card.positive:
        target = model.classes.index(model.card.positive)
    slides = slides_among(images) if len(images) > 1 else []
    stems = _distinct_stems([PurePosixPath(slide.record.name) for slide in slides], model)
    for slide, stem in zip(slides, stems, strict=True):
        picture = probability_map(slide, predictions, target, _notes(model))
        _save(picture, output / (stem + HEAT_ENDING))
        write_geojson(output / f"{stem}.geojson", slide, predictions)
    if slides:
        logger.info(f"Drew {count_of(len(slides), 'slide')}, each with a GeoJSON file for QuPath.")
    return {position for slide in slides for position in slide.corners}


def _picture(
    model: Model, images: Cohort, predictions: Predictions, at: int, target: int | None
) -> Image.Image:
    answer = int(predictions.answers[at])
    shown = answer if target is None else target
    original = Image.fromarray(decode(images.file(at))[0])
    longest = max(original.size)
    zoom = np.clip(longest, _SMALLEST_PANEL, _LARGEST_PANEL) / longest
    width, height = (max(1, round(side * zoom)) for side in original.size)
    original = original.resize((width, height), Image.Resampling.BICUBIC)
    heat = overlay(np.asarray(original), heat_of_file(model, images.file(at), shown))

    def said(index: int) -> str:
        # A rounded 100% would claim a certainty that no model has.
        probability = predictions.probabilities[at, index]
        words = "over 99%" if probability > 0.99 else f"{probability:.0%}"
        return f"{model.classes[index]} (probability {words})"

    lines = [images.names[at], f"Prediction: {said(answer)}"]
    if rule := predictions.decision.rule():
        lines.append(rule)
    if flag := predictions.flags[at]:
        lines.append(f"Do not trust it: {flag}.")
    return captioned(
        [original, Image.fromarray(heat)],
        [*lines, *_notes(model)],
        titles=["The image", f"Evidence for {said(shown)}"],
        scale=("Little evidence", "The strongest in this image"),
    )


def _notes(model: Model) -> list[str]:
    return ["The model was trained on synthetic images."] if model.card.synthetic else []


def _distinct_stems(names: Sequence[PurePosixPath], model: Model) -> list[str]:
    """What each picture is called, before its ending. Names that are equal get a number."""
    taken: Counter[str] = Counter()
    stems = []
    for name in names:
        # A table may name files outside its folder; their maps still go inside the output.
        stem = "/".join(part.strip(":") for part in name.parts if part not in ("/", ".."))
        while taken[folded(stem)]:
            taken[folded(stem)] += 1
            stem += f"-{taken[folded(stem)]}"
        taken[folded(stem)] = 1
        stems.append(f"{stem}.synthetic" if model.card.synthetic else stem)
    return stems


def _save(picture: Image.Image, file: Path) -> None:
    with replacing(file) as scratch:
        picture.save(scratch, compress_level=1)
