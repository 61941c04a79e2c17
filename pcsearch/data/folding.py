"""A data set's folds, drawn or the user's own, and what is wrong with them."""

import numpy as np

from pcsearch.data.problems import Problems
from pcsearch.data.source import Data
from pcsearch.data.splitting.splits import assign_folds
from pcsearch.errors import count_of, listing

DEFAULT_FOLDS = 5


def count_to_draw(
    groups: np.ndarray, data: Data, group_column: str | None, problems: Problems
) -> int | None:
    wanted = data.folds or DEFAULT_FOLDS
    available = int(groups.max()) + 1
    if available >= wanted:
        return wanted
    unit = f"groups by {group_column!r}" if group_column else "distinct images"
    fewer = f"pass --folds {available}, or " if available >= 2 else ""
    message = (
        f"{wanted} folds need at least {wanted} {unit}, and there are {available}: {fewer}add data."
    )
    if group_column:
        message += " If that column is not a patient or slide, pass --group none."
    problems.error(message)
    return None


def draw(
    labels: np.ndarray, groups: np.ndarray, bag_names: list[str] | None, count: int, seed: int
) -> np.ndarray:
    """A fold for each image. A bag counts once, however many images it has."""
    if bag_names is None:
        return assign_folds(labels, groups, count, seed)
    _, first, bag_of_image = np.unique(bag_names, return_index=True, return_inverse=True)
    return assign_folds(labels[first], groups[first], count, seed)[bag_of_image]


def given_folds(
    names: list[str], values: list[str], groups: np.ndarray, wanted: int | None, problems: Problems
) -> np.ndarray | None:
    if empty := [name for name, value in zip(names, values, strict=True) if not value]:
        problems.error(f"Fill in the fold column for {count_of(len(empty), 'image')}:", empty)
        return None
    order = sorted(set(values), key=lambda value: (len(value), value))
    if len(order) < 2 or wanted not in (None, len(order)):
        problems.error(
            f"The fold column gives {len(order)} folds. It needs at least 2, and no other --folds. "
            "Pass --fold-column none to draw folds instead."
        )
        return None
    number = {value: index for index, value in enumerate(order)}
    folds = np.array([number[value] for value in values])
    spread = np.bincount(np.unique(np.c_[groups, folds], axis=0)[:, 0])
    if (spread > 1).any():
        problems.error(
            "The fold column splits a patient, or copies of one image, across folds. Give each "
            "of these sets one fold, or pass --fold-column none:",
            [
                listing(f"{names[row]} ({values[row]})" for row in np.flatnonzero(groups == group))
                for group in np.flatnonzero(spread > 1)
            ],
        )
    return folds


def check_spread(
    classes: list[str], labels: np.ndarray, folds: np.ndarray, problems: Problems
) -> None:
    count = len(np.unique(folds))
    for index, name in enumerate(classes):
        present = len(np.unique(folds[labels == index]))
        if present == 1:
            problems.error(
                f"All of class {name!r} falls in one fold, so it cannot be both learnt and scored. "
                "It needs at least two patients or groups: add some, mend its spelling, or drop it."
            )
        elif present < count:
            problems.warn(
                f"Class {name!r} occurs in only {present} of {count} folds. The other folds are "
                "scored without it."
            )
