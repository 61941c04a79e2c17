"""Whether the label can be told without a look at the tissue: by a column, the files or colour."""

import re
from typing import TYPE_CHECKING, Literal

import numpy as np

from pcsearch.config.documents import Value
from pcsearch.data.checks.shortcuts.files import classes_told, file_traits
from pcsearch.data.checks.shortcuts.guessing import association, by_colour, by_lookup, categories_of
from pcsearch.data.pixels.looks import COLOUR
from pcsearch.data.reading import columns

if TYPE_CHECKING:
    from pcsearch.data.dataset import Dataset

_SITE = re.compile(
    r"\bsite|hospital|cent(er|re|ro)|clinic(?!al)|\blab(?!el)|institut|cohort|scanner|microscope|"
    r"camera|batch|stain|source|origin|country"
)
# Bound to follow the label, and no fault of the images.
_DIAGNOSIS = re.compile(
    r"label|class|diagnos|grade|gleason|type|histolog|categor|target|stage|truth|\b(dx|gt)\b"
)
_OF_THE_PATIENT = re.compile(r"\b(age|sex|gender|bmi)\b|smok|status|surviv|outcome|treat|therap")
_MOST_SITES = 30
_LEVEL_FOR_A_SITE = 0.04
_LEVEL_FOR_THE_REST = 0.05  # shared among them, or a sheet of many columns would always have one
_LEAST_ASSOCIATION = 0.35  # Cramér's V; of two classes and two sites, 68% of patients
_TELLING_COLOUR = 0.6  # of the way from chance to perfect
_GROUPS_FOR_COLOUR = 3

Kind = Literal["site", "column", "diagnosis", "file", "colour"]


class Shortcut(Value):
    """`score` is the balanced accuracy that `source` gets alone, on the study's folds.

    A `site` is a column that may change how images look. A `diagnosis` is never flagged.
    """

    source: str
    score: float
    flagged: bool
    chance: float
    kind: Kind

    @property
    def is_technical(self) -> bool:
        """Whether it can hardly be biology."""
        return self.kind in ("site", "file")

    def __str__(self) -> str:
        figures = f"balanced accuracy {100 * self.score:.0f}, chance {100 * self.chance:.0f}"
        if self.kind == "colour":
            return (
                f"Colour alone predicts the label ({figures}). That can be true biology, or how "
                "each class was stained."
            )
        if self.kind == "column":
            return (
                f"The column {self.source!r} alone predicts the label ({figures}). If the images "
                "show it, a model may learn that."
            )
        subject = (
            f"The images' {self.source}" if self.kind == "file" else f"The column {self.source!r}"
        )
        return (
            f"{subject} alone predicts the label ({figures}), so a model may learn that and not "
            "the disease."
        )


def find_shortcuts(dataset: "Dataset") -> list[Shortcut]:
    """The flagged ones come first, and then the best."""
    labels, groups, folds = dataset.labels, dataset.groups, dataset.folds
    assert folds is not None
    chance = 1 / len(dataset.classes)
    shortcuts = _of_columns(dataset, folds, chance)
    told = classes_told(dataset.images, labels, groups)
    for trait, values in file_traits(dataset.images).items():
        if trait == "size" and len(set(values)) > _MOST_SITES:
            values = categories_of([str(np.prod(image.size)) for image in dataset.images], True)
        score = by_lookup(np.unique(values, return_inverse=True)[1], labels, folds)
        flagged = bool(told[trait])
        shortcuts.append(
            Shortcut(source=trait, score=score, flagged=flagged, chance=chance, kind="file")
        )
    score = by_colour(np.stack([image.look[COLOUR] for image in dataset.images]), labels, folds)
    enough = all(len(set(groups[labels == c])) >= _GROUPS_FOR_COLOUR for c in np.unique(labels))
    flagged = enough and score >= chance + _TELLING_COLOUR * (1 - chance)
    shortcuts.append(
        Shortcut(source="colour", score=score, flagged=flagged, chance=chance, kind="colour")
    )
    return sorted(shortcuts, key=lambda one: (not one.flagged, -one.score))


def _of_columns(dataset: "Dataset", folds: np.ndarray, chance: float) -> list[Shortcut]:
    labels, groups = dataset.labels, dataset.groups
    cells = {column: columns.keys_in(dataset.rows, column) for column in dataset.other_columns}
    kinds = {
        column: _kind_by_name(column, dataset.classes)
        for column, own in cells.items()
        if len(set(own)) > 1 and not columns.is_named(column, ("x", "y"))
    }
    level_for_each = _LEVEL_FOR_THE_REST / max(1, list(kinds.values()).count("column"))
    shortcuts = []
    for column, kind in kinds.items():
        distinct = set(cells[column])
        # Ids and row numbers often follow the order in which the classes were listed.
        numbers_patients = len(distinct) > 0.9 * (groups.max() + 1) and all(
            map(str.isdecimal, distinct)
        )
        is_an_id = numbers_patients or columns.is_named(column, (*columns.GROUP, "id"))
        values = categories_of(cells[column], not is_an_id)
        strength, luck = association(values, labels, groups)
        level = _LEVEL_FOR_A_SITE if kind == "site" else min(_LEVEL_FOR_A_SITE, level_for_each)
        flagged = kind != "diagnosis" and strength >= _LEAST_ASSOCIATION and luck <= level
        if flagged and kind == "column" and _may_be_a_site(column, values, labels):
            kind = "site"
        if kind == "site" and len(distinct) > _MOST_SITES:
            kind = "column"
        score = by_lookup(values, labels, folds)
        shortcuts.append(
            Shortcut(source=column, score=score, flagged=flagged, chance=chance, kind=kind)
        )
    return shortcuts


def _kind_by_name(column: str, classes: list[str]) -> Kind:
    words = columns.words_of(column)
    if _SITE.search(words):
        return "site"
    names_a_class = columns.match_column(classes, column) or columns.is_healthy(column)
    if names_a_class or columns.is_disease(column) or _DIAGNOSIS.search(words):
        return "diagnosis"
    return "column"


def _may_be_a_site(column: str, values: np.ndarray, labels: np.ndarray) -> bool:
    """A site may be headed in any way. An exact twin of the label is likelier a respelling."""
    pairs = len(np.unique(np.c_[values, labels], axis=0))
    restates_the_label = pairs == len(np.unique(values)) == len(np.unique(labels))
    return not restates_the_label and not _OF_THE_PATIENT.search(columns.words_of(column))
