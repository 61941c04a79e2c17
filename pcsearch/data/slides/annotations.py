"""Tiles' labels, from the classified areas in QuPath's GeoJSON."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pcsearch.data.slides.tile_grid import TileGrid
from pcsearch.data.text import commonest_spellings, folded, tidy
from pcsearch.errors import InputError

ENDINGS = (".geojson", ".json")
UNREAD_ENDINGS = (".xml", ".ndpa", ".qpdata")
MAX_BYTES = 200 << 20
_FRACTION_BITS = 4  # OpenCV draws with whole numbers
_OVERHANG = 0.05  # of a slide's side: a brush may stray over its edge


@dataclass(frozen=True)
class Area:
    """An outline and any holes, each as points × 2. Without a `name`, it takes labels away."""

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
        if file.suffix.lower() not in ENDINGS + UNREAD_ENDINGS or file.name.startswith("."):
            continue
        other = files.setdefault(folded(file.stem), file)
        if other.suffix.lower() in UNREAD_ENDINGS:
            files[folded(file.stem)] = file
        elif other != file and file.suffix.lower() in ENDINGS:
            raise InputError(f"{other} and {file} are named for the same slide. Keep one.")
    return files


def read_areas(path: Path, slide_size: tuple[int, int]) -> list[Area]:
    """The areas that have a class or a name. Points, lines and detected cells label nothing."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over 200 MB, the limit. Export only the annotations.")
    try:
        areas = list(_areas_in(json.loads(path.read_bytes())))
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise InputError(
            f"{path} is not QuPath's GeoJSON ({error}). In QuPath, choose File, Export objects as "
            "GeoJSON."
        ) from None
    if not any(area.name for area in areas):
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
    spelt = commonest_spellings([area.name for area in areas], folded)
    areas = [replace(area, name=name) for area, name in zip(areas, spelt, strict=True)]
    classes = sorted(set(spelt))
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


def _areas_in(content: Any) -> Iterator[Area]:
    """The areas of a feature or a collection, and of all that is nested in it."""
    if isinstance(content, list):
        for feature in content:
            yield from _areas_in(feature)
        return
    if "features" in content:
        yield from _areas_in(content["features"])
        return
    properties = content.get("properties") or {}
    if (name := _class_of(properties)) and _is_an_annotation(content, properties):
        # QuPath ignores the classes that end in a star, such as Ignore* and Region*.
        label = "" if "*" in (part.strip()[-1:] for part in name.split(":")) else name
        for rings in _polygons(content["geometry"]):
            yield Area(label, [np.array(ring, float)[:, :2] for ring in rings])
    yield from _areas_in(properties.get("childObjects", []))


def _class_of(properties: dict[str, Any]) -> str:
    given = properties.get("classification") or {}
    if isinstance(given, dict):
        given = given.get("name") or ": ".join(given.get("names", []))
    return tidy(given or properties.get("name") or "")


def _is_an_annotation(feature: dict[str, Any], properties: dict[str, Any]) -> bool:
    """QuPath 0.2 gives an object's kind as its id, 0.3 as object_type, and 0.4 as objectType."""
    if old_kind := re.fullmatch(r"Path(\w+)Object", str(feature.get("id"))):
        return old_kind[1] == "Annotation"
    return properties.get("objectType", properties.get("object_type", "annotation")) == "annotation"


def _polygons(geometry: dict[str, Any] | None) -> Iterator[list[Any]]:
    if geometry is None:
        return
    if geometry["type"] == "Polygon":
        yield from filter(None, [geometry["coordinates"]])
    elif geometry["type"] == "MultiPolygon":
        yield from filter(None, geometry["coordinates"])
    for part in geometry.get("geometries", []):
        yield from _polygons(part)
