"""Which of two classes is the disease."""

import re
from collections.abc import Sequence

from pcsearch.data.text import folded, words_of
from pcsearch.errors import InputError, choices_hint

_CANCER = r"c[aâá]ncer|carcinoma|malignan"
_DISEASE = rf"{_CANCER}|tumou?r|\bo?scc\b|abnormal|disease"
_RULED_OUT = re.compile(
    r"\b(?:non|not?|without|free of|negative for|no evidence of|no residual) ?"
    rf"(?:(?:adeno)?(?:{_DISEASE})|neoplas)\w*"
    rf"|(?:{_DISEASE})\w*? ?(?:free|negative|neg|absent)\b"
)
_HEALTHY = re.compile(r"(?<!non )(?<!not )\b(?:normal|benign|healthy|controls?\b)")
_NEGATIVE = re.compile(r"no|non|neg|negativ[eo]s?")
_POSITIVE = re.compile(r"pos|positiv[eo]s?")


def is_healthy(name: str) -> bool:
    words = words_of(name)
    rest = _RULED_OUT.sub("", words)
    if re.search(_CANCER, rest):
        return False
    return rest != words or bool(_HEALTHY.search(words) or _NEGATIVE.fullmatch(words))


def is_disease(name: str) -> bool:
    words = words_of(name)
    if _RULED_OUT.search(words) or _HEALTHY.search(words):
        return False
    return bool(re.search(_DISEASE, words) or _POSITIVE.fullmatch(words))


def disease_class(classes: Sequence[str], named: str | None = None) -> str | None:
    """The class that the user `named`, or else the one of two that is plainly the disease."""
    if named is not None:
        return _named_class(classes, named)
    if len(classes) != 2:
        return None
    for name, other in (classes, classes[::-1]):
        if is_disease(name) and is_healthy(other):
            return name
    return None


def _named_class(classes: Sequence[str], named: str) -> str | None:
    meant = [name for name in classes if folded(name) == folded(named)]
    if not meant:
        raise InputError(f"--positive: there is no class {named!r}. {choices_hint(named, classes)}")
    if len(classes) > 2:
        raise InputError(f"--positive is for two classes, and there are {len(classes)}. Drop it.")
    return meant[0] if len(classes) == 2 else None
