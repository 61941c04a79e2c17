"""What a set of weights was trained on, so that it is never tested on the same."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from pcsearch.data.cohort import Cohort
from pcsearch.data.pixels.scanning import copy_clusters
from pcsearch.data.roster import UNSORTED, Roster
from pcsearch.data.splitting.locks import with_relatives
from pcsearch.errors import InputError, listing
from pcsearch.files import replacing

_FILE = "seen.safetensors"


@dataclass(frozen=True)
class TrainingRecord:
    """Each image's digest and its signature for finding copies, and the roster of their ids."""

    digests: list[str]
    signatures: np.ndarray
    roster: Roster

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        signatures = np.stack([image.signature for image in cohort.images])
        return cls(cohort.digests, signatures, Roster(ids=Roster.of(cohort).ids))

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            arrays = load_file(folder / _FILE)
            digests = [digest.tobytes().hex() for digest in arrays.pop("digests")]
            signatures = arrays.pop("signatures")
        except (OSError, SafetensorError, KeyError) as error:
            raise InputError(f"{folder / _FILE} is damaged ({error}). Copy it again.") from None
        if "groups" in arrays:
            arrays[UNSORTED] = arrays.pop("groups")
        ids = {kind: tuple(hashes[hashes != 0].tolist()) for kind, hashes in arrays.items()}
        return cls(digests, signatures, Roster(ids=ids))

    def save(self, folder: Path) -> None:
        arrays = {kind: np.array(hashes, np.int64) for kind, hashes in self.roster.ids.items()}
        arrays["digests"] = np.stack(
            [np.frombuffer(bytes.fromhex(one), np.uint8) for one in self.digests]
        )
        with replacing(folder / _FILE) as scratch:
            scratch.write_bytes(save(arrays | {"signatures": self.signatures}))

    def __add__(self, other: "TrainingRecord") -> "TrainingRecord":
        signatures = np.concatenate([self.signatures, other.signatures])
        return TrainingRecord(self.digests + other.digests, signatures, self.roster + other.roster)

    def rows_in(self, cohort: Cohort, same_patients: str | None) -> np.ndarray:
        """For each image, whether it, a copy of it or its patient was trained on."""
        signatures = [*self.signatures, *(image.signature for image in cohort.images)]
        clusters = copy_clusters(self.digests + cohort.digests, signatures)
        copies = np.isin(clusters[len(self.digests) :], clusters[: len(self.digests)])
        # Glass looks the same on every slide.
        seen = with_relatives(cohort, copies & [not image.blank for image in cohort.images])
        ids = np.array(self.roster.shared_ids(cohort))
        doubted = (ids != "") & ~seen
        if doubted.any() and same_patients is None:
            raise InputError(
                "These ids may also occur in the data that the weights were trained on, with other "
                f"images: {listing(sorted(set(ids[doubted])))}. Pass --same-patients yes if they "
                "are the same people, or --same-patients no if only the ids agree."
            )
        return with_relatives(cohort, seen | doubted) if same_patients == "yes" else seen
