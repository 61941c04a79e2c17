"""Joining the images that must stay together: a patient's, and the copies of one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pcsearch.data.ids import id_key
from pcsearch.data.pixels.scanning import ImageFile, copy_clusters
from pcsearch.data.problems import Problems
from pcsearch.data.reading import columns
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.patients import Grouping
from pcsearch.data.splitting.splits import join_groups
from pcsearch.errors import count_of, listing


@dataclass(frozen=True)
class Groups:
    """For each image: its patient as written and as a key, its set of copies, and its group.

    `names` is empty without a column of patients. `digests` leaves out a patient's blank tiles.
    """

    names: list[str]
    ids: list[str]
    digests: list[str]
    copies: np.ndarray
    joined: np.ndarray


def find_groups(rows: Sequence[Row], images: Sequence[ImageFile], grouping: Grouping) -> Groups:
    names = _names(rows, grouping.column) if grouping.column else []
    ids = _keys(names or [""] * len(rows))
    ties = [_keys(_names(rows, column)) for column in grouping.ties]
    copies = copy_clusters([i.digest for i in images], [i.signature for i in images])
    # Glass looks the same on every slide, so equal blank tiles say nothing of their patients.
    glass = [image.blank and any(keys) for image, *keys in zip(images, ids, *ties, strict=True)]
    own_numbers = len(rows) + np.arange(len(rows))
    copies = np.where(glass, own_numbers, copies).astype(np.int64)
    digests = ["" if blank else image.digest for image, blank in zip(images, glass, strict=True)]
    memberships = [
        [key or row for row, key in enumerate(keys)] for keys in (*ties, ids) if any(keys)
    ]
    return Groups(names, ids, digests, copies, join_groups(copies, *memberships))


def check_groups(
    names: Sequence[str], groups: Groups, column: str | None, problems: Problems, *, in_folds: bool
) -> None:
    empty = [name for name, value in zip(names, groups.names, strict=False) if not value]
    if empty and in_folds:
        problems.error(
            f"{column!r} is empty for {count_of(len(empty), 'image')}, which could leak a patient. "
            "Fill it in, or pass --group none:",
            empty,
        )
    spellings = defaultdict(set)
    for name, key in zip(groups.names, groups.ids, strict=False):
        spellings[key].add(name)
    if alike := [" = ".join(sorted(names)) for names in spellings.values() if len(names) > 1]:
        problems.account.notes.append(f"Taken as one value of {column!r}: {listing(alike)}.")


def check_copies(
    names: Sequence[str], copies: np.ndarray, labels: np.ndarray, problems: Problems
) -> None:
    members = defaultdict(list)
    for row, cluster in enumerate(copies.tolist()):
        members[cluster].append(row)
    mixed = [rows for rows in members.values() if len(rows) > 1 and np.ptp(labels[rows])]
    if mixed:
        problems.warn(
            f"Found {count_of(len(mixed), 'set')} of likely copies with different labels. Each set "
            "shares a fold; check their labels:",
            [" ~ ".join(names[row] for row in rows) for rows in mixed],
        )


def _names(rows: Sequence[Row], column: str) -> list[str]:
    return ["" if columns.means_missing(key) else key for key in columns.keys_in(rows, column)]


def _keys(names: Sequence[str]) -> list[str]:
    keys = {name: id_key(name) for name in set(names)}
    return [keys[name] for name in names]
