"""Which column of a clinical sheet holds the ids, and where the images have the same ones."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pcsearch.data.ids import id_key
from pcsearch.data.pixels import is_image_name
from pcsearch.data.reading import columns
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.paths import Catalogue
from pcsearch.errors import InputError

_ID_NAMES = (*columns.GROUP, *columns.IMAGE, "id", "(sample|specimen|biopsy)")
_NEVER_IDS = (*columns.LABEL, *columns.FOLD, *columns.SPLIT, *columns.MAGNIFICATION, *columns.TILE)
_FEATURE_ENDINGS = (".h5", ".pt")  # STAMP and CLAM name a slide by its file of features
_SAYS_PATIENT = re.compile(r"^(patient|paciente|subject|case|pt|id|p)-(?=\d)")


def link_key(cell: str) -> str:
    """The form in which 'P-007', 'patient 7', '7.0' and '7.svs' are equal. Empty for no id."""
    if is_image_name(cell) or cell.lower().endswith(_FEATURE_ENDINGS):
        cell = re.split(r"[/\\]", cell)[-1].rpartition(".")[0]
    return "" if columns.means_missing(cell) else _SAYS_PATIENT.sub("", id_key(cell))


def beginnings(key: str) -> list[str]:
    """Longest first: a slide or a field is often named by its patient, and then something more."""
    words = key.split("-")
    return ["-".join(words[:length]) for length in range(len(words), 0, -1)]


@dataclass(frozen=True, eq=False)
class Source:
    """A place where the images may have their ids, with what stands there for each image.

    A higher `trust` is a likelier place. `column` is None for a part of the paths.
    """

    title: str
    cells: list[str]
    trust: int
    column: str | None = None

    @cached_property
    def keys(self) -> dict[str, str]:
        return {cell: link_key(cell) for cell in set(self.cells)}

    def found_among(self, ids: Collection[str]) -> list[str]:
        """Each image's id among these, or ''. Beginnings count only where no whole id matches."""
        found = {cell: key for cell, key in self.keys.items() if key in ids}
        if not found and not columns.is_named(self.column or "", columns.PATIENT):
            for cell, key in self.keys.items():
                found[cell] = next((start for start in beginnings(key) if start in ids), "")
        return [found.get(cell, "") for cell in self.cells]


@dataclass(frozen=True)
class Link:
    """`rows` gives the positions of each id's rows in the sheet, and `ids` each image's id."""

    column: str
    source: Source
    rows: dict[str, list[int]]
    ids: list[str]

    @property
    def images(self) -> int:
        return sum(map(bool, self.ids))

    def contradicts(self, other: "Link") -> bool:
        return any(
            ours and theirs and set(self.rows[ours]).isdisjoint(other.rows[theirs])
            for ours, theirs in set(zip(self.ids, other.ids, strict=True))
        )


def sources_in(known: Catalogue) -> list[Source]:
    sources = []
    for column in dict.fromkeys([*known.stated, *known.derived.values()]):
        is_guessed = column not in known.stated and column == known.derived.get("folder")
        if not columns.is_named(column, _NEVER_IDS) and not is_guessed:
            trust = 2 if columns.is_named(column, _ID_NAMES) else 1
            cells = [row[column] for row in known.rows]
            sources.append(Source(f"the images' {column!r}", cells, trust, column))
    paths = [row["image"].replace("\\", "/").split("/") for row in known.rows]
    for level in range(2, max(map(len, paths)) + 1):
        folders = [parts[-level] if len(parts) >= level else "" for parts in paths]
        sources.append(Source("the folders' names", folders, 1))
    files = Source("the files' names", [parts[-1] for parts in paths], 0)
    # 1.png and 2.png number the fields, if every folder has them or if something else is an id.
    numbered = all(name[:1].isdecimal() for name in files.keys)
    has_ids = any(source.trust == 2 for source in sources)
    if not numbered or (len(files.keys) == len(paths) and not has_ids):
        sources.append(files)
    return sources


def find_link(
    path: Path, sheet: Sequence[Row], sources: Sequence[Source], wanted: str | None
) -> Link | None:
    """None if no image has an id of the sheet. `wanted` is the user's own choice of column."""
    links = []
    for column in _id_columns(sheet, wanted):
        rows = defaultdict(list)
        for position, row in enumerate(sheet):
            if key := link_key(row[column]):
                rows[key].append(position)
        links += [Link(column, one, dict(rows), one.found_among(rows)) for one in sources]
    most = max((link.images for link in links), default=0)
    if not most:
        return None
    links = [link for link in links if 2 * link.images >= most]
    trust = max(link.source.trust for link in links)
    links = [link for link in links if link.source.trust == trust]
    best = max(links, key=lambda link: (link.images, len(link.rows)))
    for other in filter(best.contradicts, links):
        mend = "Name the sheet's column of ids with --clinical-id."
        if other.column == best.column:
            mend = "Say where the paths hold the id with --pattern, such as '{patient}/*'."
        raise InputError(
            f"{path} fits the images in two ways that disagree: its {best.column!r} matches "
            f"{best.source.title}, and its {other.column!r} matches {other.source.title}. {mend}"
        )
    return best


def _id_columns(sheet: Sequence[Row], wanted: str | None) -> list[str]:
    """A heading that says 'id' rules the others out: a row's number or an age fits by chance."""
    header = list(sheet[0])
    if wanted and (column := columns.match_column(header, wanted)):
        return [column]
    if named := [column for column in header if columns.is_named(column, _ID_NAMES)]:
        return named
    return [
        column
        for column in header
        if 2 * len({row[column] for row in sheet}) > len(sheet)
        and not columns.is_named(column, _NEVER_IDS)
    ]
