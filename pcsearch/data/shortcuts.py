"""Finding that the files give the class away, without a look at the tissue."""

from collections.abc import Sequence

import numpy as np

from pcsearch.data.problems import Problems
from pcsearch.data.reading.scanning import ImageFile
from pcsearch.errors import listing

_TELLING = 0.85  # the mean of a rule's sensitivity and specificity
_GROUPS_FOR_A_VALUE = 3
_GROUPS_FOR_A_CUT = 6


def check_shortcuts(
    images: Sequence[ImageFile],
    classes: Sequence[str],
    labels: np.ndarray,
    groups: np.ndarray,
    problems: Problems,
) -> None:
    if len(classes) < 2:
        return
    sizes = np.array(["{}x{}".format(*image.size) for image in images])
    formats = np.array([image.format for image in images])
    areas = np.array([image.size[0] * image.size[1] for image in images])
    members = {name: labels == index for index, name in enumerate(classes)}
    by_size = [
        name
        for name, member in members.items()
        if _told_by_value(sizes, member, groups) or _told_by_cut(areas, member, groups)
    ]
    by_format = [
        name for name, member in members.items() if _told_by_value(formats, member, groups)
    ]
    for trait, values, told in (("size", sizes, by_size), ("file format", formats, by_format)):
        if told:
            problems.warn(
                f"The images' {trait} alone gives the class {listing(map(repr, told))}. A model "
                "can score well on how the files were made, and then fail on new ones. Capture "
                "and export every class in the same way:",
                [
                    f"{name}: {listing(np.unique(values[rows]), 4)}"
                    for name, rows in members.items()
                ],
            )


def _told_by_value(values: np.ndarray, member: np.ndarray, groups: np.ndarray) -> bool:
    """Whether values that recur among a class's groups pick it out. Arrays are (images,)."""
    distinct, numbers = np.unique(values, return_inverse=True)
    within, outside = _rates(numbers, member, len(distinct))
    value_and_group = np.unique(np.c_[numbers, groups][member], axis=0)
    recurs = np.bincount(value_and_group[:, 0], minlength=len(distinct)) >= _GROUPS_FOR_A_VALUE
    lead = (within - outside).clip(0)[recurs].sum()
    return bool((1 + lead) / 2 >= _TELLING)


def _told_by_cut(areas: np.ndarray, member: np.ndarray, groups: np.ndarray) -> bool:
    """Whether a class's images are larger, or smaller, than the rest. Arrays are (images,)."""
    if min(len(set(groups[member])), len(set(groups[~member]))) < _GROUPS_FOR_A_CUT:
        return False
    distinct, numbers = np.unique(areas, return_inverse=True)
    within, outside = _rates(numbers, member, len(distinct))
    lead = np.abs(np.cumsum(within - outside)).max()
    return bool((1 + lead) / 2 >= _TELLING)


def _rates(numbers: np.ndarray, member: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """How common each value is within the class, and outside it: (values,) each."""
    within = np.bincount(numbers[member], minlength=count) / member.sum()
    outside = np.bincount(numbers[~member], minlength=count) / (~member).sum()
    return within, outside
