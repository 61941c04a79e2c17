"""What a cell's text means: its spelling, its number, and whether it is missing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")
_MAGNIFICATION = re.compile(r"(?:x ?(\d+(?:\.\d+)?)|(\d+(?:\.\d+)?) ?[x×])")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_SURELY_MISSING = re.compile(
    r"|#[^\W\d_][\w/¡ ]*[!?]|#n/[adv]|#nv|#{3,}|err:\d{3}"  # empty, or a spreadsheet's error
    r"|'--|\[(not \w+|unknown|discrepancy|pending|completed)\]"  # the GDC, and TCGA
    r"|not[ _](reported|available|applicable|evaluated|allowed to collect)"
)
_MISSING_WORDS = ("na", "n/a", "n.a.", "nan", "<na>", "null", "-", "--", "–", "—", "?", ".")


def tidy(text: str) -> str:
    """Drop what a reader cannot see: stray spaces, zero-width marks, an accent's encoding."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def folded(text: str) -> str:
    """The form in which two spellings of one name are equal."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def words_of(text: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", folded(text)))


def shape_of(text: str) -> str:
    """'B12-3' and 'B7-10' have one shape, and 'B12' has another."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", text))


def value_key(cell: str) -> str:
    """The form in which 'G1' equals 'g1', '2.0' equals '2', and 'X40' equals '40x'."""
    return magnification(cell) or re.sub(r"^(\d+)\.0+$", r"\1", folded(cell))


def is_surely_missing(cell: str) -> bool:
    return _SURELY_MISSING.fullmatch(cell.casefold()) is not None


def is_missing(cell: str) -> bool:
    """Also true of words such as 'NA' and '-', which can be a class."""
    return is_surely_missing(cell) or cell.casefold() in _MISSING_WORDS


def magnification(text: str) -> str | None:
    """'40X', 'x40' and '40 ×' as '40x'; None for other text."""
    match = _MAGNIFICATION.fullmatch(folded(text))
    return f"{match[1] or match[2]}x" if match else None


def number_in(cell: str) -> float | None:
    """The number in a cell such as '0.5', '0,5' or '40x'. '1,200' could be two numbers."""
    text = value_key(cell).removesuffix("x")
    if _NUMBER.fullmatch(text) and not _THOUSANDS_OR_DECIMALS.fullmatch(text):
        return float(text.replace(",", "."))
    return None


def for_each(function: Callable[[str], T], cells: Sequence[str]) -> list[T]:
    """The function's value for each cell, with one call for each distinct one."""
    results = {cell: function(cell) for cell in set(cells)}
    return [results[cell] for cell in cells]


def commonest_spellings(cells: Sequence[str], key: Callable[[str], str] = value_key) -> list[str]:
    counts = Counter(cells)
    rarest_first = sorted(counts, key=lambda cell: (counts[cell], cell))
    spelling = {key(cell): cell for cell in rarest_first}
    return for_each(lambda cell: spelling[key(cell)], cells)


def determines(firsts: Iterable[Hashable], seconds: Iterable[Hashable]) -> bool:
    """Whether rows with the same first value always have the same second one."""
    pairs = set(zip(firsts, seconds, strict=True))
    return len(pairs) == len({first for first, _ in pairs})


def is_one_to_one(firsts: Sequence[Hashable], seconds: Sequence[Hashable]) -> bool:
    return determines(firsts, seconds) and determines(seconds, firsts)


def without_missing(cells: Sequence[str]) -> list[str]:
    return for_each(lambda cell: "" if is_missing(cell) else cell, cells)


def amount_in(cell: str) -> float | None:
    """A measurement's number, which may be followed by a sign for percent."""
    return number_in(cell.removesuffix("%").strip())
