"""One answer for each patient, from the answers for the patient's images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pcsearch.data.samples import rows_of_each, without_glass


def mean_by_patient(probabilities: np.ndarray, voters: Sequence[np.ndarray]) -> np.ndarray:
    """The mean of … × images × classes over each patient's `voters`, which are rows of images."""
    sizes = np.array([len(rows) for rows in voters])
    in_turn = probabilities[..., np.concatenate(voters), :]
    sums = np.add.reduceat(in_turn, sizes.cumsum() - sizes, axis=-2)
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
        return cls(owners, scored, own[scored], groups[first][scored])

    def probabilities(self, of_images: np.ndarray, glass: Sequence[int]) -> np.ndarray:
        """The scored patients' means. `glass` lists the images that show no tissue."""
        is_glass = np.isin(np.arange(len(self.owners)), glass)
        voters = [without_glass(rows, is_glass) for rows in rows_of_each(self.owners)]
        return mean_by_patient(of_images, voters)[..., self.scored, :]

    def counts(self, is_right: np.ndarray) -> dict[str, float]:
        """`image_accuracy` is the mean over all patients of the share of images that are right."""
        return {
            "patients": len(self.labels),
            "mixed": int((~self.scored).sum()),
            "image_accuracy": float(
                np.mean(np.bincount(self.owners, is_right) / np.bincount(self.owners))
            ),
        }
