"""Recognising the images and patients that a model or a study has met before."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Self

import numpy as np
from pydantic import Field

from pcsearch.config.documents import Value
from pcsearch.data import headings
from pcsearch.data.cohort import Cohort
from pcsearch.data.ids import AT, ID_WORDS, beginnings, exact_key, loose_key, plain_words
from pcsearch.data.text import folded

LEADING = "leading"  # the broadest id that is known, whatever its kind
UNSORTED = "unsorted"  # those of a model of format 1 or 2, which hashed one column as it was spelt
_MOST_ZEROS = 8
_BEGINNINGS = "beginnings"  # of slides' names, where the patients are not known


class Roster(Value):
    """Images by their digests, and hashes of all their ids, by the kind of id."""

    digests: tuple[str, ...] = ()
    ids: dict[str, tuple[int, ...]] = Field(default_factory=dict)

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        ids: dict[str, set[str]] = {}
        for kind, column in _id_columns(cohort):
            ids.setdefault(kind, set()).update(cohort.columns[column])
        if "patient" not in cohort.roles and "slide" in ids:
            ids[_BEGINNINGS] = {start for name in ids["slide"] for start in _beginnings(name)}
        # Glass looks the same on every slide, so it says nothing of its patient.
        glass = {image.digest for image in cohort.images if image.blank and cohort.id_column}
        hashes = {kind: _sorted(map(hashed, map(loose_key, names))) for kind, names in ids.items()}
        return cls(digests=tuple(sorted(set(cohort.digests) - glass)), ids=hashes)

    def __add__(self, other: "Roster") -> "Roster":
        kinds = {**self.ids, **other.ids}
        ids = {kind: _sorted([*self.ids.get(kind, ()), *other.ids.get(kind, ())]) for kind in kinds}
        return Roster(digests=tuple(sorted({*self.digests, *other.digests})), ids=ids)

    def __sub__(self, other: "Roster") -> "Roster":
        ids = {kind: _sorted({*own} - {*other.ids.get(kind, ())}) for kind, own in self.ids.items()}
        return Roster(digests=tuple(sorted({*self.digests} - {*other.digests})), ids=ids)

    @property
    def has_patients(self) -> bool:
        return any(self.ids.get(kind) for kind in ("patient", "case", UNSORTED))

    def has_images(self, cohort: Cohort) -> np.ndarray:
        known = set(self.digests)
        return np.array([digest in known for digest in cohort.digests], bool)

    def shared_ids(self, cohort: Cohort) -> list[str]:
        """For each image, an id of its own that may be in the roster, or ''."""
        shared = [""] * len(cohort)
        columns = list(_id_columns(cohort))
        has_twin = any(kind in self.ids for kind, _ in columns if kind != LEADING)
        for kind, column in columns:
            names = set(cohort.columns[column]) - {""}
            known = self._with_hash(names, kind, has_twin=has_twin)
            if kind == LEADING:
                patients = {*self.ids.get("patient", ()), *self.ids.get("case", ())}
                known |= {
                    n for n in names if patients & {hashed(loose_key(s)) for s in _beginnings(n)}
                }
            cells = zip(shared, cohort.columns[column], strict=True)
            shared = [earlier or (cell if cell in known else "") for earlier, cell in cells]
        return shared

    def _with_hash(self, names: set[str], kind: str, *, has_twin: bool) -> set[str]:
        """Ids are compared with those of their kind. Where no kind is on both sides, with all."""
        hashes = set(self.ids.get(kind, ()))
        if kind == LEADING and not has_twin:
            hashes = hashes.union(*self.ids.values())
        elif kind == "patient":
            hashes.update(self.ids.get(_BEGINNINGS, ()))
        unsorted = set(self.ids.get(UNSORTED, ()))
        return {
            name
            for name in names
            if hashed(loose_key(name)) in hashes
            or (unsorted and not unsorted.isdisjoint(map(hashed, _spellings(name))))
        }


class Lock(Value):
    """All that a study and its forebears searched, and the test set that they kept from it."""

    searched: Roster = Field(default_factory=Roster)
    locked: Roster = Field(default_factory=Roster)

    def with_sides_of(self, cohort: Cohort) -> "Lock":
        return Lock(
            searched=self.searched + Roster.of(cohort.searched()),
            locked=self.locked + Roster.of(cohort.subset(cohort.locked)),
        )

    def opened(self, scored: Roster) -> "Lock":
        """The lock once some of its test set is scored. Whoever searches now has seen that."""
        return Lock(searched=self.searched + scored, locked=self.locked - scored)


def hashed(key: str) -> int:
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:7]) if key else 0


def _sorted(hashes: Iterable[int]) -> tuple[int, ...]:
    return tuple(sorted(set(hashes) - {0}))


def _spellings(name: str) -> Iterator[str]:
    """The id after any usual word, and with its last two numbers padded by any usual zeros."""
    name = name.partition(AT)[0]
    yield from (plain_words(name), loose_key(name), folded(name))
    yield from (f"{word}-{loose_key(name)}" for word in ID_WORDS)
    for spelling in (folded(name), loose_key(name)):
        parts = [[part] for part in re.split(r"(\d+)", spelling)]
        for at in range(1, len(parts), 2)[-2:]:
            number = parts[at][0].lstrip("0") or "0"
            parts[at] = [number.zfill(len(number) + zeros) for zeros in range(_MOST_ZEROS + 1)]
        yield from map("".join, product(*parts))


def _beginnings(name: str) -> list[str]:
    return beginnings(exact_key(name.partition(AT)[0]))


def _id_columns(cohort: Cohort) -> Iterator[tuple[str, str]]:
    """Each column of ids with its kind, but not one that numbers each patient's slides from 1."""
    if cohort.id_column:
        yield LEADING, cohort.id_column
    role_of = {column: role for role, column in cohort.roles.items()}
    for column, cells in cohort.columns.items():
        role, kind = role_of.get(column), headings.id_kind(column)
        if role in ("patient", "slide"):
            kind = kind or role
        if kind in (None, "group") or role in ("label", "site"):
            continue
        if role == "patient" or 2 * sum(AT in cell for cell in cells) <= len(cells):
            yield str(kind), column
