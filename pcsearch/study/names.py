"""What a study is called."""

import hashlib
import re
from dataclasses import astuple

from pcsearch.data import headings
from pcsearch.data.source import Data
from pcsearch.errors import InputError

_LONGEST = 100
_UNSAFE = re.compile(r"[^\w.+=-]+")
_VAGUE_NAMES = ("search", "train", "training", "images", "labels", "dataset")
_OPERATORS = {"=": "=", "!=": "-not-", ">=": "-from-", "<=": "-to-", ">": "-over-", "<": "-under-"}


def check_name(name: str) -> None:
    if not name[:1].isalnum() or _UNSAFE.search(name) or len(name) > _LONGEST:
        raise InputError(
            f"{name!r} cannot be a study's name. Use up to {_LONGEST} letters, digits and "
            ". _ + = -, starting with a letter or digit."
        )


def default_name(data: Data) -> str:
    """A name from the data's, its conditions and its label. Other conditions give another name."""
    conditions = "-".join(_conditions(data)).lower()
    name = plain_name(data)
    if conditions and (conditions not in name or len(name) == _LONGEST):
        return _marked(name, conditions)
    return name


def plain_name(data: Data) -> str:
    """The default name before it is marked: 'h&e' and 'h/e' have the same."""
    path = data.path.resolve()
    stem = path.stem if path.suffix and not path.is_dir() else path.name
    words = [path.parent.name, stem] if stem.lower() in _VAGUE_NAMES else [stem]
    words += _conditions(data)
    if data.label:
        words.append(data.label)
    words += data.merge
    if data.unit:
        words.append(f"by-{data.unit}")
    return _safe("-".join(words).lower())


def name_for_value(study: str, value: str) -> str:
    """The name of one of the studies of --each."""
    check_name(study)
    wanted = f"{study}-{value}"
    name = _safe(wanted)
    return name if name == wanted else _marked(name, wanted)


def _conditions(data: Data) -> list[str]:
    words = []
    for condition in sorted(data.conditions(), key=astuple):
        column, value = condition.column, condition.value
        if condition.operator == "=" and headings.is_named(column, headings.MAGNIFICATION):
            words.append(headings.cell_key(column, value))
        else:
            words.append(column + _OPERATORS[condition.operator] + value)
    return words


def _safe(text: str) -> str:
    return _UNSAFE.sub("-", text)[-_LONGEST:].lstrip("_.+=-") or "study"


def _marked(name: str, meaning: str) -> str:
    """A short digest keeps apart the names that became equal when they were made safe."""
    mark = hashlib.sha256(ascii(meaning).encode()).hexdigest()[:6]
    return f"{name[: _LONGEST - len(mark) - 1].rstrip('-')}-{mark}"
