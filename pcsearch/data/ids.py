"""When two ids name one patient or slide.

Ids are *the same* if they differ only in letter case. A loose match, such as '007' and '7', 'P07'
and 'patient 7', or the same number at two sites, is a *doubt*, and there are two rules for it.

1. For folds, locks and overlap with training, doubt keeps together. That leaks nothing.
2. For labels, bags and answers, doubt keeps apart.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from functools import lru_cache

from pcsearch.data.pixels.formats import IMAGE_SUFFIXES
from pcsearch.data.text import commonest_spellings, folded, for_each

AT = " @ "  # between an id and the place that tells it from the same id elsewhere
ID_WORDS = ("patient", "paciente", "subject", "case", "slide", "pt", "id", "p")
_ID_WORD = re.compile(rf"^({'|'.join(ID_WORDS)})-(?=\d)")
_NUMBER = re.compile(r"\d+(\.\d+)?(e[+-]\d{1,2})?")
_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})+")
_FILE_ENDINGS = (*IMAGE_SUFFIXES, ".h5", ".pt")  # STAMP and CLAM name a slide by its features
_ALIQUOT = re.compile(r"(?<=\d)-sm-\w{5}$")  # GTEx's sample ids go on past their slide's
# Before a separator, or where letters follow a number, as in 'P001A'.
_END_OF_A_PART = re.compile(r"(?<=[^\W_])(?=[\W_])|(?<=\d)(?=[^\W\d_])")


def exact_key(name: str) -> str:
    """The form in which the same ids are equal. A slide may be named by its file."""
    key = folded(name)
    if key.endswith(_FILE_ENDINGS):
        key = re.split(r"[/\\]", key)[-1].rpartition(".")[0].removesuffix(".ome")
    return _ALIQUOT.sub("", key)


def plain_words(name: str) -> str:
    """An id's letters and numbers, without the zeros and separators that typists vary."""
    text = folded(name).lstrip("'")
    if _THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    if _NUMBER.fullmatch(text):
        text = format(Decimal(text), "f")
        if "." in text:
            text = text.rstrip("0").rstrip(".")
    words = re.findall(r"\d+|[^\W\d_]+", text)
    return "-".join(word.lstrip("0") or "0" for word in words) or text


@lru_cache(1 << 17)
def loose_key(name: str) -> str:
    """The form in which ids that may be the same are equal."""
    return _ID_WORD.sub("", plain_words(exact_key(name.partition(AT)[0])))


def kept_together(names: Sequence[str], *, by_place: bool = False) -> list[str]:
    """Rule 1: a key for each id. `by_place` is the user's word that each place has its own ids."""
    if by_place:
        return for_each(lambda name: name and loose_key(name) + AT + name.partition(AT)[2], names)
    return for_each(loose_key, names)


def kept_apart(names: Sequence[str], places: Sequence[str]) -> list[str]:
    """Rule 2: one spelling for each id. An id that occurs in several places is named with each."""
    spelt = commonest_spellings(names, folded)
    places_of = defaultdict(set)
    for name, place in set(zip(spelt, places, strict=True)):
        if name and place and AT not in name:
            places_of[name].add(place)
    return [
        f"{name}{AT}{place}" if place and len(places_of[name]) > 1 else name
        for name, place in zip(spelt, places, strict=True)
    ]


def matches(ours: Collection[str], theirs: Collection[str]) -> dict[str, str]:
    """Rule 2, for a join of exact keys: a loose match counts only if it is one to one."""
    found = {key: key for key in ours if key in theirs}
    if len(found) == len(ours):
        return found
    their_spellings = _by_loose_key(theirs)
    for key, own in _by_loose_key(ours).items():
        others = their_spellings.get(key, [])
        if len(own) == len(others) == 1 and _decimals(own[0]) == _decimals(others[0]):
            found[own[0]] = others[0]
    return found


def doubts(names: Iterable[str]) -> list[list[str]]:
    """The sets of different ids that may be the same."""
    alike = _by_loose_key(set(names) - {""}).values()
    return sorted(sorted(spellings) for spellings in alike if len(spellings) > 1)


def beginnings(name: str) -> list[str]:
    """A name's beginnings, the shortest first. A slide's name often begins with its patient."""
    return [name[: end.start()] for end in _END_OF_A_PART.finditer(name)]


def _by_loose_key(names: Iterable[str]) -> dict[str, list[str]]:
    spellings = defaultdict(list)
    for name in names:
        spellings[loose_key(name)].append(name)
    return spellings


def _decimals(key: str) -> str:
    """'24.1' is not '24.10', although a spreadsheet makes it so. '7.0' is '7'."""
    match = re.fullmatch(r"\d+\.(\d*[1-9]0+)", key)
    return match[1] if match else ""
