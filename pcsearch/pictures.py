"""Pictures that stand alone: panels side by side, under a caption and over a legend."""

import base64
import io
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]
# Okabe and Ito's, which colour-blind readers can tell apart.
CLASS_COLOURS: tuple[Colour, ...] = (
    (0, 114, 178),
    (230, 159, 0),
    (0, 158, 115),
    (213, 94, 0),
    (86, 180, 233),
    (240, 228, 66),
    (204, 121, 167),
)
_INK = (28, 38, 48)
_NARROWEST = 640
_PANELS_A_ROW = 3


def heat_colours(values: np.ndarray) -> np.ndarray:
    """RGB for a map of values from 0 to 1: blue, through green and yellow, to red."""
    levels = np.rint(255 * (0.08 + 0.84 * values.clip(0, 1))).astype(np.uint8)
    return cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)


def jpeg_in_base_64(pixels: np.ndarray) -> str:
    Image.fromarray(pixels).save(stream := io.BytesIO(), "JPEG", quality=88)
    return base64.b64encode(stream.getvalue()).decode()


def captioned(
    panels: Sequence[Image.Image],
    lines: Sequence[str],
    *,
    titles: Sequence[str] = (),
    scale: tuple[str, str] | None = None,
    key: Mapping[str, Colour] | None = None,
) -> Image.Image:
    """The panels are of one size. `scale` names the ends of the heat's colours."""
    across = min(len(panels), _PANELS_A_ROW)
    size = max(15, across * panels[0].width // 60)
    font, gap, line_height = ImageFont.load_default(size), size // 2, size * 3 // 2
    width = max(_NARROWEST, gap + across * (panels[0].width + gap))
    characters = round(1.8 * width / size)
    wrapped = [part for line in lines for part in textwrap.wrap(_plain(line), characters)]
    title_height = line_height if titles else 0
    row_height = title_height + panels[0].height + gap
    top = 2 * gap + len(wrapped) * line_height
    bottom = top + row_height * -(-len(panels) // across)
    legend_lines = len(key or {}) + (2 if scale else 0)
    page = Image.new("RGB", (width, bottom + legend_lines * line_height + gap), "white")
    pen = ImageDraw.Draw(page)
    for number, line in enumerate(wrapped):
        pen.text((gap, gap + number * line_height), line, _INK, font)
    for number, panel in enumerate(panels):
        row, column = divmod(number, across)
        x, y = gap + column * (panel.width + gap), top + row * row_height
        if titles:
            pen.text((x, y), _plain(titles[number]), _INK, font)
        page.paste(panel, (x, y + title_height))
    if scale:
        length = min(width - 2 * gap, 36 * size)
        ramp = heat_colours(np.tile(np.linspace(0, 1, length), (size, 1)))
        page.paste(Image.fromarray(ramp), (gap, bottom))
        pen.text((gap, bottom + line_height), _plain(scale[0]), _INK, font)
        pen.text((gap + length, bottom + line_height), _plain(scale[1]), _INK, font, anchor="ra")
    for number, (name, colour) in enumerate((key or {}).items()):
        y = bottom + number * line_height
        pen.rectangle((gap, y, gap + size, y + size), fill=colour)
        pen.text((2 * gap + size, y), _plain(name), _INK, font)
    return page


def _plain(text: str) -> str:
    """Pillow's own font has no accents."""
    letters = unicodedata.normalize("NFKD", " ".join(text.split()))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
