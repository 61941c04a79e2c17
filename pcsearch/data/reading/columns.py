"""What a table's column names and class names mean."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from pcsearch.data.source import folded
from pcsearch.errors import InputError, choices_hint

IMAGE = ("image", "imagepath", "path", "filepath", "file", "filename", "imagefile", "img")
LABEL = ("label", "class", "diagnosis", "category", "target")
# Broadest first: a patient's slides must not be split either.
GROUP = ("patient", "subject", "case", "slide", "group")
MAGNIFICATION = ("magnification", "mag")
SPLIT = ("split",)
FOLD = ("fold",)

_MAGNIFICATION_VALUE = re.compile(r"(?:x ?(\d+(?:\.\d+)?)|(\d+(?:\.\d+)?) ?[x×])")
_DISEASE = re.compile(r"cancer|câncer|carcinoma|malignan|tumou?r|\bo?scc\b|abnormal|disease|^pos")
_HEALTHY = re.compile(r"\bnormal|benign|healthy|control|^neg|^(non|no\b|not\b)")


def column_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", folded(name))


def is_named(column: str, name: str) -> bool:
    return re.fullmatch(rf"{name}(id|no|nr|number|name|code)?", column_key(column)) is not None


def find_column(columns: Iterable[str], names: Sequence[str]) -> str | None:
    """The column with the earliest of these conventional names; 'Patient ID' is 'patient'."""
    present = list(columns)
    return next((column for name in names for column in present if is_named(column, name)), None)


def require_column(columns: Iterable[str], name: str, *, option: str) -> str:
    present = list(columns)
    for column in present:
        if column_key(column) == column_key(name):
            return column
    raise InputError(f"{option}: there is no column {name!r}. {choices_hint(name, present)}")


def magnification(text: str) -> str | None:
    """'40X', 'x40' and '40 ×' as '40x'; None for other text."""
    match = _MAGNIFICATION_VALUE.fullmatch(folded(text))
    return f"{match[1] or match[2]}x" if match else None


def cell_key(column: str, value: str) -> str:
    """The form in which two spellings of one of this column's values are equal."""
    if find_column([column], MAGNIFICATION):
        return magnification(value) or magnification(value + "x") or folded(value)
    return re.sub(r"^(\d+)\.0+$", r"\1", folded(value))


def commonest_spellings(column: str, values: Sequence[str]) -> list[str]:
    counts = Counter(values)
    keys = {value: cell_key(column, value) for value in counts}
    spelling = {keys[value]: value for value in sorted(counts, key=lambda v: (counts[v], v))}
    return [spelling[keys[value]] for value in values]


def is_healthy(name: str) -> bool:
    return _HEALTHY.search(folded(name).replace("_", " ")) is not None


def is_disease(name: str) -> bool:
    return _DISEASE.search(folded(name).replace("_", " ")) is not None and not is_healthy(name)


def disease_class(classes: Sequence[str]) -> str | None:
    """Of two classes, the one that is plainly the disease."""
    if len(classes) != 2:
        return None
    for name, other in (classes, classes[::-1]):
        if is_disease(name) and is_healthy(other):
            return name
    return None
