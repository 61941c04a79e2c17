"""Recognising images and patients that a set of weights was trained on."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from pcsearch.data.dataset import Dataset
from pcsearch.data.ids import id_key, spellings
from pcsearch.data.pixels.scanning import copy_clusters
from pcsearch.errors import InputError, listing
from pcsearch.files import replacing

_FILE = "seen.safetensors"


@dataclass(frozen=True)
class Seen:
    """One row an image: its digest, its copy signature, and its group's id, hashed (0 if none)."""

    digests: np.ndarray
    signatures: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls(
            np.stack([np.frombuffer(bytes.fromhex(i.digest), np.uint8) for i in dataset.images]),
            np.stack([image.signature for image in dataset.images]),
            np.array([_hashed(id_key(name)) for name in _group_names(dataset)]),
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls(**load_file(folder / _FILE))
        except (OSError, SafetensorError, TypeError) as error:
            raise InputError(f"{folder / _FILE} is damaged ({error}). Copy it again.") from None

    def save(self, folder: Path) -> None:
        with replacing(folder / _FILE) as scratch:
            scratch.write_bytes(save(vars(self)))

    def __add__(self, other: "Seen") -> "Seen":
        return Seen(
            np.concatenate([self.digests, other.digests]),
            np.concatenate([self.signatures, other.signatures]),
            np.concatenate([self.groups, other.groups]),
        )

    def rows_in(self, dataset: Dataset) -> np.ndarray:
        """For each of the dataset's images, whether it, a copy of it or its patient was seen."""
        images = self._images_in(dataset)
        patients = self._patients_in(dataset) & ~images
        answer = dataset.source.same_patients
        if patients.any() and answer is None:
            ids = sorted({dataset.group_names[row] for row in np.flatnonzero(patients)})
            raise InputError(
                f"These values of {dataset.group_column!r} also occur in the data that the weights "
                f"were trained on, with other images: {listing(ids)}. Pass --same-patients yes if "
                "they are the same people, or --same-patients no if only the ids agree."
            )
        return images | patients if answer == "yes" else images

    def _images_in(self, dataset: Dataset) -> np.ndarray:
        both = self + Seen.of(dataset)
        digests = [digest.tobytes().hex() for digest in both.digests]
        clusters = copy_clusters(digests, list(both.signatures))
        copies = np.isin(clusters[len(self.digests) :], clusters[: len(self.digests)])
        # Glass looks the same on every slide.
        return copies & np.array([not image.blank for image in dataset.images])

    def _patients_in(self, dataset: Dataset) -> np.ndarray:
        hashes = set(self.groups.tolist()) - {0}
        names = _group_names(dataset)
        # Hashes cannot be compared loosely, and some models hold those of ids as they were typed.
        seen = {name for name in set(names) if not hashes.isdisjoint(map(_hashed, spellings(name)))}
        return np.array([name in seen for name in names])


def _group_names(dataset: Dataset) -> list[str]:
    return dataset.group_names or [""] * len(dataset.names)


def _hashed(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:7]) if name else 0
