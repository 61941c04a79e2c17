"""A cohort's folds, drawn or given, and what is wrong with them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pcsearch.data.cohort import NO_FOLD, Cohort
from pcsearch.data.problems import Problems
from pcsearch.data.splitting.splits import assign_folds, extend_folds, partition_key, spanning
from pcsearch.errors import InputError, count_of, listing

DEFAULT_FOLDS = 5
_DRAWS_PER_SEED = 100


def settled_folds(cohort: Cohort, wanted: int | None, seed: int, problems: Problems) -> np.ndarray:
    """Each image's fold: its own, or else one that is drawn. All are NO_FOLD on an error."""
    given = cohort.folds != NO_FOLD
    if not given.any():
        count = wanted or DEFAULT_FOLDS
        return (
            _drawn(cohort, count, seed)
            if _has_groups_for(cohort, count, problems)
            else cohort.folds
        )
    if len(split := spanning(cohort.groups[given], cohort.folds[given])):
        problems.error(
            "The folds split a patient, or copies of one image. Give each of these sets one fold, "
            "or pass --fold-column none. If only their ids agree, pass --same-patients no:",
            [_with_folds(cohort, np.flatnonzero(cohort.groups == group)) for group in split],
        )
        return np.full(len(cohort), NO_FOLD)
    # A bag counts once. Any of its images may be the one that has a fold.
    by_sample = np.full(len(cohort.first_images), NO_FOLD)
    numbered = np.unique(cohort.folds[given], return_inverse=True)[1]
    np.maximum.at(by_sample, cohort.sample_of_image[given], numbered)
    first = cohort.first_images
    return extend_folds(cohort.labels[first], cohort.groups[first], by_sample)[
        cohort.sample_of_image
    ]


def check_spread(cohort: Cohort, problems: Problems) -> None:
    count = len(np.unique(cohort.folds))
    for index, name in enumerate(cohort.classes):
        present = len(np.unique(cohort.folds[cohort.labels == index]))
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


def fresh_folds(cohort: Cohort, seeds: Iterable[int]) -> list[Cohort]:
    """For each seed, the cohort in as many folds, unlike its own and unlike one another's."""
    count = min(len(set(cohort.folds.tolist())), len(set(cohort.groups.tolist())))
    used = {partition_key(cohort.folds)}
    cohorts: list[Cohort] = []
    for seed in seeds:
        spare_seeds = np.random.default_rng(seed).integers(1 << 32, size=_DRAWS_PER_SEED)
        draws = (_drawn(cohort, count, one) for one in [seed, *spare_seeds.tolist()])
        folds = next((draw for draw in draws if partition_key(draw) not in used), None)
        if folds is None:
            fewer = f"Pass --repeats {len(cohorts)}" if cohorts else "Drop --repeats"
            raise InputError(
                f"These {cohort.groups.max() + 1} groups gave only "
                f"{count_of(len(cohorts), 'other way')} to make {count} balanced folds. "
                f"{fewer}, choose another --folds, or add patients."
            )
        used.add(partition_key(folds))
        cohorts.append(replace(cohort, folds=folds))
    return cohorts


def without_fold(cohort: Cohort, fold: int, seed: int) -> Cohort:
    """The other folds' images, in folds of their own."""
    rest = cohort.subset(cohort.folds != fold)
    count = min(int(cohort.folds.max()), int(rest.groups.max())) + 1
    if count < 2:
        raise InputError("A nested search needs two groups outside each fold. Add data.")
    return replace(rest, folds=_drawn(rest, count, seed))


def _drawn(cohort: Cohort, count: int, seed: int) -> np.ndarray:
    """A bag counts once, however many images it has."""
    first = cohort.first_images
    return assign_folds(cohort.labels[first], cohort.groups[first], count, seed)[
        cohort.sample_of_image
    ]


def _has_groups_for(cohort: Cohort, count: int, problems: Problems) -> bool:
    available, column = int(cohort.groups.max()) + 1, cohort.group_column
    if available >= count:
        return True
    unit = f"groups by {column!r}" if column else "distinct images"
    fewer = f"pass --folds {available}, or " if available >= 2 else ""
    message = (
        f"{count} folds need at least {count} {unit}, and there are {available}: {fewer}add data."
    )
    if column:
        message += " If that column is not a patient or slide, pass --group none."
    problems.error(message)
    return False


def _with_folds(cohort: Cohort, rows: np.ndarray) -> str:
    return listing(f"{cohort.names[row]} (fold {cohort.folds[row]})" for row in rows)
