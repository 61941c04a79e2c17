"""Tiles' predictions back on their slide: a map over its thumbnail, and GeoJSON for QuPath."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pcsearch.data.cohort import Cohort
from pcsearch.data.slides.records import OVERVIEW_FILE, SlideRecord
from pcsearch.data.slides.thumbnails import box_on
from pcsearch.errors import count_of
from pcsearch.files import replacing
from pcsearch.inference.predictions import Predictions
from pcsearch.pictures import CLASS_COLOURS, captioned, heat_colours

_OPACITY = 0.65
_MOST_CLASSES_SHOWN = 5
_PANEL_SIDE = 1200


@dataclass(frozen=True)
class SlideTiles:
    """`corners` gives the x and y of each image, by its position in a list of images."""

    folder: Path
    record: SlideRecord
    corners: dict[int, tuple[int, int]]


def slides_among(images: Cohort) -> list[SlideTiles]:
    """The slides of those images that `tile` cut, and that still lie where it put them."""
    by_folder = defaultdict(list)
    for position in range(len(images)):
        by_folder[images.file(position).parent].append(position)
    slides = []
    for folder, positions in by_folder.items():
        if (folder / OVERVIEW_FILE).is_file() and (record := SlideRecord.find(folder)):
            corner_of = {record.file_name(x, y): (x, y) for x, y, _ in record.tiles}
            names = {at: images.file(at).name for at in positions}
            if corners := {at: corner_of[name] for at, name in names.items() if name in corner_of}:
                slides.append(SlideTiles(folder, record, corners))
    return slides


def probability_map(
    slide: SlideTiles, predictions: Predictions, target: int | None, notes: list[str]
) -> Image.Image:
    """Without a `target`, each of the likeliest classes has a panel."""
    with Image.open(slide.folder / OVERVIEW_FILE) as file:
        file.thumbnail((_PANEL_SIDE, _PANEL_SIDE))
        overview = np.asarray(file.convert("RGB"))
    positions = list(slide.corners)
    probabilities = predictions.probabilities[positions]
    likeliest = np.argsort(-probabilities.mean(axis=0))[:_MOST_CLASSES_SHOWN].tolist()
    shown = sorted(likeliest) if target is None else [target]
    # Under the map the tissue is grey, so that its pink does not shift the legend's colours.
    grey = overview.mean(axis=2, keepdims=True)
    panels = [overview]
    for index in shown:
        panel = overview.copy()
        colours = heat_colours(probabilities[None, :, index])[0]
        for (x, y), colour in zip(slide.corners.values(), colours, strict=True):
            left, top, right, bottom = box_on(overview, slide.record, x, y)
            tissue = grey[top:bottom, left:right]
            panel[top:bottom, left:right] = (1 - _OPACITY) * tissue + _OPACITY * colour
        panels.append(panel)
    title = f"{slide.record.name}: {count_of(len(positions), 'tile')}."
    if flagged := sum(bool(predictions.flags[position]) for position in positions):
        title += f" Doubt the {flagged} that predictions.csv flags."
    return captioned(
        [Image.fromarray(panel) for panel in panels],
        [title, *notes],
        titles=["The slide", *(f"Probability of {predictions.classes[at]}" for at in shown)],
        scale=("Probability 0%", "100%"),
    )


def write_geojson(file: Path, slide: SlideTiles, predictions: Predictions) -> None:
    features = [_feature(slide, position, predictions) for position in slide.corners]
    with replacing(file) as scratch:
        scratch.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def _feature(slide: SlideTiles, position: int, predictions: Predictions) -> dict[str, Any]:
    # QuPath counts from the corner of the scanned area.
    left, top = (a - b for a, b in zip(slide.corners[position], slide.record.origin, strict=True))
    right, bottom = round(left + slide.record.step), round(top + slide.record.step)
    ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
    answer = int(predictions.answers[position])
    probabilities = zip(predictions.classes, predictions.probabilities[position], strict=True)
    measurements = {f"p_{name}": round(float(p), 6) for name, p in probabilities}
    if predictions.decision.threshold is not None:
        measurements["threshold"] = predictions.decision.threshold
    properties = {
        "objectType": "tile",
        "classification": {
            "name": predictions.classes[answer],
            "color": CLASS_COLOURS[answer % len(CLASS_COLOURS)],
        },
        "measurements": measurements,
    }
    if flag := predictions.flags[position]:
        properties["name"] = flag
    if predictions.synthetic:
        properties["name"] = "trained on synthetic images"
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "geometry": geometry, "properties": properties}
