"""What a cohort's classes and ids must be like, for a model to be trained or tested on it."""

import shlex
from collections import Counter, defaultdict
from statistics import median

from pcsearch.data import headings
from pcsearch.data.cohort import Cohort
from pcsearch.data.diseases import disease_class
from pcsearch.data.importing.labels import MAX_CLASSES
from pcsearch.data.problems import Problems
from pcsearch.data.source import Data, Purpose
from pcsearch.data.text import amount_in, folded, is_missing
from pcsearch.errors import InputError, listing
from pcsearch.files import as_text

_MOST_GRADES = 6
_DOUBTFUL_CLASSES = ("none", "unknown")


def is_sound(cohort: Cohort, data: Data, purpose: Purpose, problems: Problems) -> bool:
    """Record what is wrong. Returns whether the classes are such that folds can be made."""
    has_classes = _check_classes(cohort, purpose, problems)
    if cohort.unit:
        cohort.require_ids(cohort.unit, "Fill it in, for --unit", problems)
        _check_unit_labels(cohort, cohort.unit, problems)
    if purpose != "cross-validate":
        return has_classes
    for column in {cohort.id_column, cohort.group_column} - {None, cohort.unit}:
        mend = "That could leak a patient. Fill it in, or pass --group none"
        cohort.require_ids(str(column), mend, problems)
    magnifications = sorted(set(cohort.magnifications) - {""})
    if len(magnifications) > 1 and cohort.id_column is None and data.group is None:
        column = headings.find_column(cohort.columns, headings.MAGNIFICATION)
        problems.error(
            f"The magnifications {listing(magnifications)} may show the same tissue, and no "
            f"column says which images belong together. Run them apart (--each {column}), add a "
            "patient column, or accept the risk with --group none."
        )
    if (place := str(data.path.resolve())) != as_text(place):
        problems.error(f"The path {as_text(place)} is not UTF-8, so it cannot be saved. Rename it.")
    return has_classes


def positive_class(cohort: Cohort, data: Data, problems: Problems) -> str | None:
    try:
        return disease_class(cohort.classes, data.positive)
    except InputError as error:
        problems.error(str(error))
        return None


def _check_classes(cohort: Cohort, purpose: Purpose, problems: Problems) -> bool:
    classes, label = cohort.classes, cohort.label_column
    if purpose != "evaluate" and _is_a_measurement(cohort):
        numbers = [
            number for name in cohort.cells("label") if (number := amount_in(name)) is not None
        ]
        middle = f"{median(numbers):g}"
        raise InputError(
            f"{label!r} is a measurement, with {len(classes)} values, and pcsearch predicts "
            f"classes. Cut it into some, as in --merge 'low=<{middle}' --merge 'high=>={middle}'. "
            "Choose the cut before you look at any score."
        )
    if not classes:
        problems.error("No usable image is left.")
    elif len(classes) == 1 and purpose != "evaluate":
        problems.error(
            f"There is only one class, {classes[0]!r}, and at least two are needed. Point --data "
            "at the folder that holds all the class folders, or check --label and --where."
        )
    elif len(classes) > MAX_CLASSES:
        problems.error(
            f"{label!r} has {len(classes)} values, and the limit is {MAX_CLASSES} classes. "
            "Choose another column with --label."
        )
    if doubtful := [n for n in classes if is_missing(n) or folded(n) in _DOUBTFUL_CLASSES]:
        problems.warn(
            f"{listing(map(repr, doubtful))} is taken as a class. If it means that the label is "
            f"missing, pass --where {shlex.quote(f'{label}!={doubtful[0]}')}."
        )
    return 2 <= len(classes) <= MAX_CLASSES


def _is_a_measurement(cohort: Cohort) -> bool:
    """Whether the classes are mostly numbers, and too many for the patients that they have."""
    numbers = sum(amount_in(name) is not None for name in cohort.classes)
    if numbers <= _MOST_GRADES or 2 * numbers <= len(cohort.classes):
        return False
    groups = Counter(label for label, _ in set(zip(cohort.labels, cohort.groups, strict=True)))
    return numbers > MAX_CLASSES or sum(count == 1 for count in groups.values()) > 1


def _check_unit_labels(cohort: Cohort, unit: str, problems: Problems) -> None:
    labels = defaultdict(set)
    for name, label in zip(cohort.columns[unit], cohort.cells("label"), strict=True):
        labels[name].add(label)
    if mixed := [
        f"{name}: {listing(sorted(own))}" for name, own in labels.items() if name and len(own) > 1
    ]:
        noun = headings.noun_for(unit)
        problems.error(
            f"--unit needs one label for each {noun}, and {len(mixed)} have several. Give each "
            f"{noun}'s own label with --clinical, or drop --unit to learn each image's:",
            mixed,
        )
