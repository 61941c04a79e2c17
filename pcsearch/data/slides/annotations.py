"""Tiles' labels, from the classified areas in QuPath's GeoJSON."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pcsearch.data.slides.tile_grid import TileGrid
from pcsearch.data.text import folded, tidy
from pcsearch.errors import InputError

ENDINGS = (".geojson", ".json")
MAX_BYTES = 200 << 20
_FRACTION_BITS = 4  # OpenCV draws with whole numbers
_OVERHANG = 0.05  # of a slide's side: a brush may stray over its edge


@dataclass(frozen=True)
class Area:
    """The first ring is its outline, and any others are holes. Each is points × 2."""

    name: str
    rings: list[np.ndarray]

    @property
    def extent(self) -> float:
        return cv2.contourArea(self.rings[0].astype(np.float32))


def annotation_files(place: Path) -> dict[str, Path]:
    """The files, by their folded names without the ending. `place` is a folder, or one file."""
    if not place.exists():
        raise InputError(f"--annotations: there is no folder {place}. Check the path.")
    files: dict[str, Path] = {}
    for file in sorted(place.rglob("*")) if place.is_dir() else [place]:
        if file.suffix.lower() not in ENDINGS or file.name.startswith("."):
            continue
        if (other := files.setdefault(folded(file.stem), file)) != file:
            raise InputError(f"{other} and {file} are named for the same slide. Keep one.")
    return files


def read_areas(path: Path, slide_size: tuple[int, int]) -> list[Area]:
    """Points, lines, detected cells and areas without a class label nothing."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over 200 MB, the limit. Export only the annotations.")
    try:
        content = json.loads(path.read_bytes())
        features = content if isinstance(content, list) else content.get("features", [content])
        areas = [area for feature in features for area in _areas_of(feature)]
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise InputError(
            f"{path} is not QuPath's GeoJSON ({error}). In QuPath, choose File, Export objects as "
            "GeoJSON."
        ) from None
    if not areas:
        raise InputError(
            f"{path} has no area with a class. Give each annotation a class in QuPath, or remove "
            "the file."
        )
    points = np.concatenate([ring for area in areas for ring in area.rings])
    if not (np.abs(points / slide_size - 0.5) <= 0.5 + _OVERHANG).all():
        x, y = points.max(axis=0)
        raise InputError(
            f"{path} reaches {x:,.0f}, {y:,.0f}, outside its slide of {slide_size[0]:,}×"
            f"{slide_size[1]:,} pixels. It was drawn on another slide: check the files' names."
        )
    return areas


def labels_of(areas: list[Area], grid: TileGrid, shape: tuple[int, ...]) -> np.ndarray:
    """Rows × columns: the class that covers most of each tile, or ''. It is drawn at `shape`."""
    classes = sorted({area.name for area in areas})
    canvas = np.zeros(shape[:2], np.int32)
    scale = np.array(shape[1::-1]) / grid.slide_size
    # A small area within a large one is the exception to it.
    for area in sorted(areas, key=lambda area: -area.extent):
        rings = [np.rint((ring * scale - 0.5) * 2**_FRACTION_BITS) for ring in area.rings]
        number = 1 + classes.index(area.name)
        cv2.fillPoly(canvas, [r.astype(np.int32) for r in rings], (number,), shift=_FRACTION_BITS)
    labels = np.full((grid.rows, grid.columns), "", object)
    for number, name in enumerate(classes, start=1):
        labels[grid.shares(canvas == number) > 0.5] = name
    return labels


def _areas_of(feature: dict[str, Any]) -> list[Area]:
    properties, geometry = feature.get("properties") or {}, feature["geometry"]
    given = properties.get("classification") or {}
    name = tidy(given.get("name") or ": ".join(given.get("names", [])))
    if not name or properties.get("objectType", "annotation") != "annotation":
        return []
    polygons = []
    for part in geometry.get("geometries", [geometry]):
        if part["type"] == "Polygon":
            polygons.append(part["coordinates"])
        elif part["type"] == "MultiPolygon":
            polygons += part["coordinates"]
    return [
        Area(name, [np.array(ring, float)[:, :2] for ring in rings]) for rings in polygons if rings
    ]
