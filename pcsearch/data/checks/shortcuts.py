"""Whether the label can be told without a look at the tissue: by a column, the files or colour."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from pcsearch.config.documents import Value
from pcsearch.data import headings
from pcsearch.data.checks.guessing import (
    association,
    by_colour,
    by_lookup,
    categories_of,
    picks_out_a_class,
)
from pcsearch.data.cohort import Cohort
from pcsearch.data.pixels.looks import COLOUR
from pcsearch.data.text import for_each, value_key

_LEVEL_FOR_THE_SITE = 0.04
_LEVEL_FOR_THE_REST = 0.05  # shared among them, or a sheet of many columns would always have one
_LEAST_ASSOCIATION = 0.35  # Cramér's V; of two classes and two sites, 68% of patients
_TELLING_COLOUR = 0.6  # of the way from chance to perfect
_GROUPS_FOR_COLOUR = 3
_LEAST_GAIN, _MOST_OF_THE_GAIN = 0.1, 0.6

Kind = Literal["site", "column", "file", "colour"]


class Shortcut(Value):
    """Something other than the tissue. `score` is its balanced accuracy alone, on the folds.

    It is `beyond_luck` if these patients are enough to believe that score.
    """

    source: str
    score: float
    flagged: bool
    chance: float
    kind: Kind
    beyond_luck: bool = False

    def beside(self, model_score: float) -> "Shortcut":
        """The shortcut, flagged also if it gives most of what a model gains over chance."""
        gain = self.score - self.chance
        rivals_it = gain >= max(_LEAST_GAIN, _MOST_OF_THE_GAIN * (model_score - self.chance))
        return self.changed(flagged=self.flagged or (self.beyond_luck and rivals_it))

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
        if self.kind == "file":
            trait = "file format" if self.source == "format" else self.source
            return (
                f"The images' {trait} alone gives the class ({figures}), so a model may learn how "
                "the files were made. Capture and export every class in the same way."
            )
        return (
            f"The column {self.source!r} alone predicts the label ({figures}), so a model may "
            "learn that and not the disease."
        )


def find_shortcuts(cohort: Cohort) -> list[Shortcut]:
    labels, groups, folds = cohort.labels, cohort.groups, cohort.folds
    shortcuts, chance = [], 1 / len(cohort.classes)

    def add(source: str, kind: Kind, score: float, *, is_strong: bool, beyond_luck: bool) -> None:
        shortcuts.append(
            Shortcut(
                source=source,
                kind=kind,
                score=score,
                chance=chance,
                flagged=is_strong and beyond_luck,
                beyond_luck=beyond_luck,
            )
        )

    def tested(values: np.ndarray, score: float) -> tuple[float, float]:
        """The strength, and the chance of luck, which is dear and needed only where it matters."""
        least = 0 if score >= chance + _LEAST_GAIN else _LEAST_ASSOCIATION
        return association(values, labels, groups, least=least)

    site, columns = cohort.roles.get("site"), _columns_to_test(cohort)
    level_for_each = min(
        _LEVEL_FOR_THE_SITE, _LEVEL_FOR_THE_REST / max(1, len(columns.keys() - {site}))
    )
    for column, values in columns.items():
        level = _LEVEL_FOR_THE_SITE if column == site else level_for_each
        kind: Kind = "site" if column == site else "column"
        score = by_lookup(values, labels, folds)
        strength, luck = tested(values, score)
        add(
            column, kind, score, is_strong=strength >= _LEAST_ASSOCIATION, beyond_luck=luck <= level
        )

    enough = all(len(set(groups[labels == c])) >= _GROUPS_FOR_COLOUR for c in np.unique(labels))
    sizes = categories_of(["{}x{}".format(*image.size) for image in cohort.images], False)
    areas = categories_of([str(np.prod(image.size)) for image in cohort.images], True)
    formats = categories_of([image.format for image in cohort.images], False)
    for trait, ways in {"size": (sizes, areas), "format": (formats,)}.items():
        score = max(by_lookup(values, labels, folds) for values in ways)
        picks = any(picks_out_a_class(values, labels, groups) for values in ways)
        luck = min(tested(values, score)[1] for values in ways)
        add(
            trait,
            "file",
            score,
            is_strong=picks,
            beyond_luck=picks or luck <= _LEVEL_FOR_THE_REST / 2,
        )

    score = by_colour(np.stack([image.look[COLOUR] for image in cohort.images]), labels, folds)
    telling = _TELLING_COLOUR + (1 - _TELLING_COLOUR) * chance
    add("colour", "colour", score, is_strong=score >= telling, beyond_luck=enough)
    return _in_order(shortcuts)


def beside_a_model(shortcuts: Sequence[Shortcut], balanced_accuracy: float) -> list[Shortcut]:
    return _in_order([one.beside(balanced_accuracy) for one in shortcuts])


def _in_order(shortcuts: list[Shortcut]) -> list[Shortcut]:
    """The flagged ones come first, and then the best."""
    return sorted(shortcuts, key=lambda one: (not one.flagged, -one.score))


def _columns_to_test(cohort: Cohort) -> dict[str, np.ndarray]:
    """The site, the magnification and the user's other columns, each as numbered categories."""
    others = [
        column for column in cohort.own if column not in (*cohort.roles.values(), cohort.unit)
    ]
    magnification = headings.find_column(cohort.columns, headings.MAGNIFICATION)
    site, columns = cohort.roles.get("site"), {}
    for column in filter(None, dict.fromkeys([site, *others, magnification])):
        cells = for_each(value_key, cohort.columns[column])
        distinct = set(cells)
        if (
            len(distinct) < 2
            or headings.is_named(column, ("x", "y"))
            or column == cohort.label_column
        ):
            continue
        # Ids and row numbers often follow the order in which the classes were listed.
        is_an_id = len(distinct) > 0.9 * (cohort.groups.max() + 1) and all(
            map(str.isdecimal, distinct)
        )
        is_an_id |= bool(headings.id_kind(column)) or headings.is_named(column, ["id"])
        columns[column] = categories_of(cells, may_be_ordered=not is_an_id and column != site)
    return columns
