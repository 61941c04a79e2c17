"""A Cohort as a table that the user can edit, and that is read back with no guessing."""

import os
from collections.abc import Collection
from pathlib import Path

from pcsearch.data import headings
from pcsearch.data.cohort import NO_FOLD, Cohort, Columns
from pcsearch.files import as_text, write_table

ROLE_HEADINGS = {
    "image",
    "label",
    "patient",
    "slide",
    "site",
    "group",
    "source",
    "split",
    "fold",
    "digest",
}
_ALWAYS = {"image", "patient", "slide", "site", "digest"}


def is_ours(columns: Collection[str]) -> bool:
    return _ALWAYS.issubset(columns)


def write(cohort: Cohort, path: Path) -> None:
    """Its paths lead from the table's own folder, so that the two can move together."""
    columns: Columns = {"image": relative_names(cohort, path.parent)}
    for role in ("label", "patient", "slide", "site", "group", "source"):
        if role in cohort.roles or role in _ALWAYS:
            columns[role] = cohort.cells(role)
    columns["split"] = ["test" if is_locked else "train" for is_locked in cohort.locked]
    columns["fold"] = ["" if fold == NO_FOLD else str(fold) for fold in cohort.folds]
    magnification = headings.find_column(cohort.columns, headings.MAGNIFICATION)
    for column in dict.fromkeys(filter(None, [*cohort.own, cohort.unit, magnification])):
        if column not in cohort.roles.values():
            is_taken = headings.heading_key(column) in ROLE_HEADINGS
            columns[f"input {column}" if is_taken else column] = cohort.columns[column]
    columns["digest"] = cohort.digests
    write_table(path, [list(columns), *zip(*columns.values(), strict=True)])


def relative_names(cohort: Cohort, folder: Path) -> list[str]:
    """The images' paths from a folder. One on another drive keeps its whole path."""
    root, start = as_text(str(cohort.root.resolve())), as_text(str(folder.resolve()))
    parents = {}
    for parent in {name.rpartition("/")[0] for name in cohort.names}:
        whole = Path(root, parent)
        is_near = whole.drive == Path(start).drive
        parents[parent] = Path(os.path.relpath(whole, start) if is_near else whole)
    parts = (name.rpartition("/") for name in cohort.names)
    return [(parents[parent] / file).as_posix() for parent, _, file in parts]
