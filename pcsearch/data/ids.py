"""Patient ids, which spreadsheets and typists change."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import product

from pcsearch.data.source import folded

_MOST_ZEROS = 8
_NUMBER = re.compile(r"\d+(\.\d+)?(e[+-]\d{1,2})?")
_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})+")


def id_key(name: str) -> str:
    """The form in which '007' equals '7.0', and 'P07' equals 'p-7'."""
    text = folded(name).lstrip("'")
    if _THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    if _NUMBER.fullmatch(text):
        text = format(Decimal(text), "f")
        if "." in text:
            text = text.rstrip("0").rstrip(".")
    words = re.findall(r"\d+|[^\W\d_]+", text)
    return "-".join(word.lstrip("0") or "0" for word in words) or text


def spellings(name: str) -> Iterator[str]:
    """The id's key, and the id with its last two numbers padded by any usual count of zeros."""
    yield id_key(name)
    yield name
    parts = [[part] for part in re.split(r"(\d+)", name)]
    for at in range(1, len(parts), 2)[-2:]:
        number = parts[at][0].lstrip("0") or "0"
        parts[at] = [number.zfill(len(number) + zeros) for zeros in range(_MOST_ZEROS + 1)]
    yield from map("".join, product(*parts))
