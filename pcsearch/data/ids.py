"""Patient ids, which spreadsheets and typists change."""

import re
from decimal import Decimal

from pcsearch.data.source import folded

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
