"""Finding that the files give the class away, without a look at the tissue."""

from collections.abc import Sequence

import numpy as np

from pcsearch.data.pixels.scanning import ImageFile
from pcsearch.data.problems import Problems
from pcsearch.errors import listing

_TELLING = 0.85  # the mean of a rule's sensitivity and specificity
_GROUPS_FOR_A_VALUE = 3
_GROUPS_FOR_A_CUT = 6


def file_traits(images: Sequence[ImageFile]) -> dict[str, np.ndarray]:
    return {
        "size": np.array(["{}x{}".format(*image.size) for image in images]),
        "format": np.array([image.format for image in images]),
    }


def classes_told(
    images: Sequence[ImageFile], labels: np.ndarray, groups: np.ndarray
) -> dict[str, list[int]]:
    """The classes that each of the `file_traits` picks out."""
    traits = file_traits(images)
    areas = np.array([image.size[0] * image.size[1] for image in images])
    told: dict[str, list[int]] = {trait: [] for trait in traits}
    for index in np.unique(labels).tolist():
        member = labels == index
        if _told_by_value(traits["size"], member, groups) or _told_by_cut(areas, member, groups):
            told["size"].append(index)
        if _told_by_value(traits["format"], member, groups):
            told["format"].append(index)
    return told


def check_files(
    images: Sequence[ImageFile],
    classes: Sequence[str],
    labels: np.ndarray,
    groups: np.ndarray,
    problems: Problems,
) -> None:
    traits = file_traits(images)
    for trait, told in classes_told(images, labels, groups).items():
        if told:
            names = listing(repr(classes[index]) for index in told)
            problems.warn(
                f"The images' {'size' if trait == 'size' else 'file format'} alone gives the class "
                f"{names}. A model can score well on how the files were made, and then fail on "
                "new ones. Capture and export every class in the same way:",
                [
                    f"{name}: {listing(np.unique(traits[trait][labels == index]), 4)}"
                    for index, name in enumerate(classes)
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
