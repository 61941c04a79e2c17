"""A slide's thumbnail, with the tiles that were kept."""

import numpy as np
from PIL import Image, ImageDraw

from pcsearch.data.slides.records import SlideRecord
from pcsearch.pictures import CLASS_COLOURS, captioned

_UNLABELLED = (60, 60, 60)
_OUTLINED_FROM = 12  # pixels a tile


def box_on(overview: np.ndarray, record: SlideRecord, x: int, y: int) -> tuple[int, int, int, int]:
    """A tile's left, top, right and bottom."""
    across, down = np.array(overview.shape[1::-1]) / record.slide_size
    x, y = x - record.origin[0], y - record.origin[1]
    right, bottom = x + record.step, y + record.step
    return round(x * across), round(y * down), round(right * across), round(bottom * down)


def kept_tiles(overview: np.ndarray, record: SlideRecord) -> Image.Image:
    """What was left out is greyed."""
    whole = Image.fromarray(overview)
    picture = whole.convert("L").point(lambda grey: 0.85 * grey).convert("RGB")
    classes = sorted({label for _, _, label in record.tiles} - {""})
    colours = {name: CLASS_COLOURS[at % len(CLASS_COLOURS)] for at, name in enumerate(classes)}
    pen = ImageDraw.Draw(picture, "RGBA")
    for x, y, label in record.tiles:
        box = left, top, right, bottom = box_on(overview, record, x, y)
        picture.paste(whole.crop(box), box)
        inside = (left, top, max(left, right - 1), max(top, bottom - 1))
        if label:
            pen.rectangle(inside, fill=(*colours[label], 90))
        if right - left >= _OUTLINED_FROM:
            pen.rectangle(inside, outline=colours.get(label, _UNLABELLED))
    cutting = record.cutting
    lines = [
        record.name,
        f"{len(record.tiles):,} tiles of {cutting.size} pixels, at {cutting.mpp:g} microns a "
        "pixel. What is grey was left out.",
    ]
    return captioned([picture], lines, key=colours)
