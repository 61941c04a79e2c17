"""Listing two sets of images, each read in its own way, in one table."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pcsearch.config.task import Task
from pcsearch.data.ids import id_key
from pcsearch.data.pixels.scanning import ImageFile, scan
from pcsearch.data.problems import Problems
from pcsearch.data.reading import columns
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.manifest import Manifest, read_manifest
from pcsearch.data.reading.markings import marks_in
from pcsearch.data.reading.masks import painted
from pcsearch.data.reading.patients import TIE
from pcsearch.data.reading.walking import file_named
from pcsearch.data.source import Data, Lock
from pcsearch.errors import InputError, count_of, listing
from pcsearch.files import csv_text, write_csv

logger = logging.getLogger("pcsearch")


@dataclass(frozen=True)
class Combined:
    """The rows name their images by absolute paths. `options` say how to read them."""

    rows: list[Row]
    digests: list[str]
    options: Data

    def data(self, table: Path) -> Data:
        return self.options.changed(path=table)

    def text(self, folds: Mapping[str, int]) -> str:
        return csv_text(self._lines(folds), as_written=True)

    def write(self, table: Path, folds: Mapping[str, int]) -> None:
        write_csv(table, self._lines(folds), as_written=True)

    def _lines(self, folds: Mapping[str, int]) -> list[Sequence[object]]:
        lines = [[*row.values(), folds.get(row["image"], "")] for row in self.rows]
        return [[*self.rows[0], "fold"], *lines]


def combine(first: Data, second: Data, lock: Lock, *, positive: str | None) -> Combined:
    """An image that is in both counts once, as the second has it. `lock` marks the test set."""
    problems = Problems()
    old = read_manifest(first, Problems()) if first.path.exists() else None
    task = Task(label=old.label if old else None, classes=(), merge=second.merge)
    new = read_manifest(second, problems, task)
    names = old or new
    if old and bool(old.grouping.column) != bool(new.grouping.column):
        raise InputError(
            f"Only one of {first.path} and {second.path} says which images share a patient, so a "
            "patient could be on both sides of the test. Add the ids, or name them with --group."
        )
    new_rows = _rows(new, names, second, problems)
    logger.info(problems.account.text(used=len(new_rows)))
    problems.report()
    # What is gone from the first is noticed by whoever needs it.
    old_rows = _rows(old, names, first, Problems()) if old else []
    known = {*lock.searched, *lock.locked}
    if names.grouping.column:
        added = [row for row, digest in new_rows if digest not in known]
        _settle_shared_ids(added, names.grouping.column, lock, second)
    again = {digest for _, digest in new_rows}
    pairs = [(row, digest) for row, digest in old_rows if digest in known - again] + new_rows
    locked, searched = set(lock.locked), set(lock.searched)
    for row, digest in pairs:
        if digest in locked or digest in searched:
            row["split"] = "test" if digest in locked else "train"
    options = Data(
        label=names.label,
        group=names.grouping.column or "none",
        unit=names.unit,
        positive=positive,
    )
    rows = columns.with_every_column([row for row, _ in pairs])
    return Combined(rows, [digest for _, digest in pairs], options)


def _rows(own: Manifest, names: Manifest, data: Data, problems: Problems) -> list[tuple[Row, str]]:
    """With each image's digest, and with the headings that `names` has for the same things."""
    files = [file_named(own.root, row["image"]).resolve() for row in own.rows]
    scanned = list(zip(own.rows, scan(files), strict=True))
    faults = [f"{row['image']}: {why}" for row, why in scanned if not isinstance(why, ImageFile)]
    problems.unreadable(faults, skip=data.skip_unreadable)
    readable = [(row, image) for row, image in scanned if isinstance(image, ImageFile)]
    is_mask = painted([image for _, image in readable])
    carried = {
        column: column
        for column in own.others
        if not columns.is_named(column, (*columns.FOLD, *columns.SPLIT))
        and marks_in(own.rows, column) is None
    }
    roles = {
        names.magnification or own.magnification: own.magnification,
        names.grouping.column: own.grouping.column,
        names.unit: own.unit,
        names.label: own.label,
    }
    carried |= {heading: column for heading, column in roles.items() if heading and column}
    carried |= {TIE + tie.removeprefix(TIE): tie for tie in own.grouping.ties}
    return [
        (
            {"image": image.path.as_posix()}
            | {heading: row[column] for heading, column in carried.items()}
            | {"split": "test" if row["image"] in own.marked else "train"},
            image.digest,
        )
        for (row, image), mask in zip(readable, is_mask, strict=True)
        if not mask or row["image"] in own.named
    ]


def _settle_shared_ids(added: list[Row], column: str, lock: Lock, data: Data) -> None:
    """An id that was there before is the same person, unless the user says otherwise."""
    earlier = {*lock.searched_groups, *lock.locked_groups}
    shared = [row for row in added if id_key(row[column]) in earlier]
    if data.same_patients == "no":
        for row in shared:
            while id_key(row[column]) in earlier:
                row[column] += " new"
    elif ids := sorted({row[column] for row in shared}):
        logger.info(
            f"{count_of(len(ids), 'earlier patient')} ({listing(ids, 5)}) got new images, which "
            "stay with the old ones and are not tested. If only the ids agree, pass "
            "--same-patients no."
        )
