"""Telling annotation masks from the tissue that they lie beside."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pcsearch.data.pixels.scanning import ImageFile, scan
from pcsearch.files import file_named

REASON = "of annotation masks"

_WORD = r"(?:mask|label(?:l?ed)?|anno(?:tation)?|seg(?:mentation)?|gt|ground.?truth|overlay)s?"
_MASK_FOLDER = re.compile(rf"(?:^|[ _-]){_WORD}$")
_MASK_AFFIX = re.compile(rf"[ _.-]{_WORD}$|^{_WORD}[ _.-]")
_IMAGE_FOLDER = re.compile(r"(?:^|[ _-])(?:images?|imgs?|tiles|patches)$")
_MASK_COLUMN = re.compile(r"mask|annot|segment|groundtruth|overlay|thumb|preview|^(gt|seg|label)")
_COLOURS_IN_A_MASK = 64  # JPEG adds some along the edges
_COLOURS_IN_A_PLAIN_MASK = 16


def is_mask_column(key: str) -> bool:
    return _MASK_COLUMN.search(key) is not None


def named_as_masks(names: Sequence[str]) -> set[str]:
    """Files that are called a mask, beside a twin that is not. No file is opened."""
    masks = set()
    for twins in _twins(names):
        called_masks = set(filter(_is_called_a_mask, twins))
        if len(called_masks) < len(twins):
            masks |= called_masks
    return masks


def masks_among(root: Path, names: Sequence[str]) -> set[str]:
    """Files that show two of three signs: a mask's name, a twin of that name, and few colours."""
    masks = named_as_masks(names)
    rest = [name for name in names if name not in masks]
    called_masks = set(filter(_is_called_a_mask, rest))
    families = _twins(rest)
    doubtful = sorted(called_masks.union(*families))
    plain = with_few_colours(root, doubtful)
    masks |= called_masks & plain
    for family in families:
        if not plain.issuperset(family):
            masks |= plain.intersection(family)
    # A tile of glass is as plain as its mask, which then has the ending of the other masks.
    endings = {Path(name).suffix for name in masks}
    for family in filter(plain.issuperset, families):
        alike = {name for name in family if Path(name).suffix in endings}
        if len(alike) < len(family):
            masks |= alike
    return masks


def with_few_colours(root: Path, names: Sequence[str]) -> set[str]:
    images = scan([file_named(root, name) for name in names])
    return {
        name
        for name, image in zip(names, images, strict=True)
        if isinstance(image, ImageFile) and image.colours <= _COLOURS_IN_A_MASK
    }


def painted(images: Sequence[ImageFile]) -> list[bool]:
    """Which images are a few strong colours, where others are tissue. Empty glass is pale."""
    if all(image.colours <= _COLOURS_IN_A_MASK for image in images):
        return [False] * len(images)
    return [
        1 < image.colours <= _COLOURS_IN_A_PLAIN_MASK and bool(image.pixels(32).min() < 128)
        for image in images
    ]


def _twins(names: Sequence[str]) -> list[list[str]]:
    """Sets of files whose paths differ only by their ending, or by the words for mask and image."""
    by_subject = defaultdict(list)
    for name in names:
        by_subject[_subject(name)[0]].append(name)
    return [twins for twins in by_subject.values() if len(twins) > 1]


def _is_called_a_mask(name: str) -> bool:
    return _subject(name)[1]


def _subject(name: str) -> tuple[tuple[str, ...], bool]:
    """What an image and its mask have in common, and whether this one is called a mask."""
    *folders, file = name.casefold().split("/")
    stem = file.rpartition(".")[0].removesuffix(".ome")
    bare_stem = _MASK_AFFIX.sub("", stem)
    others = [_MASK_FOLDER.sub("", folder) for folder in folders]
    called_mask = bare_stem != stem or others != folders
    shared = filter(None, (_IMAGE_FOLDER.sub("", folder) for folder in others))
    return (*shared, bare_stem), called_mask
