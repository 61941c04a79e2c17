"""One answer for each patient, from the answers for the patient's images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


def mean_by_patient(probabilities: np.ndarray, owners: np.ndarray, glass: np.ndarray) -> np.ndarray:
    """The mean of … × images × classes for each of the `owners`, who are numbered from 0.

    An image of `glass` has no vote, unless its patient has no other.
    """
    votes = ~glass | (np.bincount(owners, ~glass) == 0)[owners]
    voters = np.flatnonzero(votes)[np.argsort(owners[votes], kind="stable")]
    sizes = np.bincount(owners[voters])
    sums = np.add.reduceat(probabilities[..., voters, :], sizes.cumsum() - sizes, axis=-2)
    return sums / sizes[:, None].astype(sums.dtype)


@dataclass(frozen=True)
class Patients:
    """The patients who have one right answer: their `labels`, and the `groups` that they are in.

    With a disease class, a patient has the disease if any image has it. Without one, a patient
    whose images differ has no right answer, and is not `scored`.
    """

    owners: np.ndarray
    scored: np.ndarray
    labels: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(
        cls, owners: np.ndarray, labels: np.ndarray, groups: np.ndarray, positive: int | None
    ) -> Self:
        _, first, owners = np.unique(owners, return_index=True, return_inverse=True)
        own = labels[first]
        scored = np.bincount(owners, labels != own[owners]) == 0
        if positive is not None:
            own = np.where(np.bincount(owners, labels == positive) > 0, positive, own)
            scored |= own == positive
        numbered = np.unique(groups[first][scored], return_inverse=True)[1]
        return cls(owners, scored, own[scored], numbered)

    def probabilities(self, of_images: np.ndarray, glass: Sequence[int]) -> np.ndarray:
        """The scored patients' means. `glass` lists the images that show no tissue."""
        is_glass = np.isin(np.arange(len(self.owners)), glass)
        return mean_by_patient(of_images, self.owners, is_glass)[..., self.scored, :]

    def counts(self, is_right: np.ndarray) -> dict[str, float]:
        """`image_accuracy` is the mean over all patients of the share of images that are right."""
        return {
            "patients": len(self.labels),
            "mixed": int((~self.scored).sum()),
            "image_accuracy": float(
                np.mean(np.bincount(self.owners, is_right) / np.bincount(self.owners))
            ),
        }
