"""Which column of a clinical sheet holds the ids, and where the images have the same ones."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, permutations
from pathlib import Path

from pcsearch.data import headings
from pcsearch.data.cohort import Columns
from pcsearch.data.ids import beginnings, exact_key, loose_key, matches
from pcsearch.data.importing.draft import HANDFUL, Draft
from pcsearch.data.importing.paths import own_paths
from pcsearch.data.text import is_missing, shape_of
from pcsearch.errors import InputError

_NEVER_IDS = (*headings.LABEL, *headings.FOLD, *headings.SPLIT, *headings.MAGNIFICATION)
_SAMPLED_IDS = 200
_NEARLY_ALL = 0.9

Rows = tuple[int, ...]  # positions in a sheet


@dataclass(frozen=True, eq=False)
class Source:
    """Somewhere that the images may have their ids, with what stands there for each image."""

    title: str
    cells: list[str]
    in_paths: bool
    column: str | None = None

    @cached_property
    def kind(self) -> str | None:
        return headings.id_kind(self.column or "")

    @cached_property
    def keys(self) -> dict[str, list[str]]:
        """For each cell, its key and then that key's beginnings, longest first."""
        keys = {cell: exact_key(cell) for cell in set(self.cells) if not is_missing(cell)}
        if self.kind == "patient":
            return {cell: [key] for cell, key in keys.items()}
        return {cell: [key, *beginnings(key)[::-1]] for cell, key in keys.items()}

    @cached_property
    def shapes(self) -> set[str]:
        return {_loose_shape(key) for keys in self.keys.values() for key in keys}


@dataclass(frozen=True, eq=False)
class Link:
    """One way to join. `ids` gives the rows of each of the column's ids.

    By the source's cell, `wanted` is the id that it would have in the column, and `found` is the
    column's own spelling of that. `rows_an_id` is the mean count of an id's rows at one site.
    """

    column: str
    source: Source
    ids: dict[str, Rows]
    wanted: dict[str, str]
    found: dict[str, str]
    rows_an_id: float

    @cached_property
    def rows(self) -> list[Rows]:
        """Each image's rows in the sheet."""
        return [self.ids[self.found[c]] if c in self.found else () for c in self.source.cells]

    @cached_property
    def images(self) -> int:
        return sum(map(bool, self.rows))

    @cached_property
    def id_count(self) -> int:
        return len(set(self.found.values()))

    @cached_property
    def is_telling(self) -> bool:
        """Whether luck is ruled out. A small number also fits an age, or a row's number."""
        return not all(re.fullmatch(r"\d{1,4}(\.\d+)?", key) for key in self.found.values())

    @property
    def evidence(self) -> tuple[bool, bool, bool]:
        kind = self.source.kind
        same_kind = kind is not None and kind == headings.id_kind(self.column)
        return self.is_telling, same_kind, kind is not None

    def contradicts(self, other: "Link") -> bool:
        pairs = set(zip(self.rows, other.rows, strict=True))
        return any(ours and theirs and set(ours).isdisjoint(theirs) for ours, theirs in pairs)


def sources_in(draft: Draft) -> list[Source]:
    sources = [
        Source(f"the images' {column!r}", cells, column in draft.in_paths, column)
        for column, cells in draft.columns.items()
        if column not in ("image", draft.found.get("folder"), *draft.image_columns)
        if not headings.is_named(column, (*_NEVER_IDS, *headings.TILE))
    ]
    paths = [path.replace("\\", "/").split("/") for path in own_paths(draft)]
    for level in range(2, max(map(len, paths)) + 1):
        folders = [parts[-level] if len(parts) >= level else "" for parts in paths]
        sources.append(Source("the folders' names", folders, in_paths=True))
    files = [parts[-1] for parts in paths]
    # 1.png and 2.png number the fields, if every folder has them or if something else is an id.
    numbers_fields = all(re.match(r"\d{1,4}\.\D", name) for name in files) and (
        len(set(files)) < len(files) or any(source.kind for source in sources)
    )
    if not numbers_fields and not {"slide", "x", "y"} <= draft.columns.keys():
        sources.append(Source("the files' names", files, in_paths=True))
    return sources


def links_of(
    sheet: Columns, column: str, sources: Sequence[Source], site: str | None
) -> list[Link]:
    """Each way in which a column's ids occur among the images."""
    cells = sheet[column]
    sampled = islice(dict.fromkeys(cells), _SAMPLED_IDS)
    shapes = {_loose_shape(cell) for cell in sampled}
    if not (sources := [source for source in sources if shapes & source.shapes]):
        return []
    positions = defaultdict(list)
    for row, cell in enumerate(cells):
        # TCGA's tables have two more rows of headings.
        if not is_missing(cell) and cell != column and not cell.startswith("CDE_ID:"):
            positions[exact_key(cell)].append(row)
    ids = {key: tuple(rows) for key, rows in positions.items()}
    placed = [(key, site and sheet[site][row]) for key, rows in ids.items() for row in rows]
    rows_an_id = len(placed) / max(1, len(set(placed)))
    links = (Link(column, source, ids, *_matched(ids, source), rows_an_id) for source in sources)
    return [link for link in links if link.found]


def choose_links(path: Path, sheet: Columns, links: list[Link], *, named: bool) -> list[Link]:
    """The most specific way to join, and then the others that agree with it.

    There is none if no column of ids fits. `named` says that the user chose the column.
    """
    links = [link for link in links if named or not _is_a_category(link)]
    outranked = {other for one, other in permutations(links, 2) if _outranks(one, other)}
    links = [link for link in links if link not in outranked]
    if not links:
        return []
    widest = max(links, key=lambda link: (link.id_count, link.images, link.evidence))
    for rival in links:
        if _is_as_good(rival, widest) and rival.contradicts(widest):
            raise _two_ways(path, widest, rival)
    links = [link for link in links if not link.contradicts(widest)]
    # Of one column's ways, the one that finds the most images.
    by_column = {link.column: link for link in sorted(links, key=lambda k: (k.images, k.evidence))}
    best = max(
        (link for link in by_column.values() if 2 * link.id_count >= widest.id_count),
        key=lambda link: (
            len(set(link.wanted.values())),
            link.images,
            _has_id_heading(link.column),
        ),
        default=widest,
    )
    if not named and _may_be_luck(best, sheet):
        return []
    return [best, *(link for link in by_column.values() if link is not best)]


def _matched(ids: dict[str, Rows], source: Source) -> tuple[dict[str, str], dict[str, str]]:
    """A link's `wanted` and `found`: by whole ids, or else by a beginning shaped as the ids are."""
    whole = {cell: keys[0] for cell, keys in source.keys.items()}
    attempts = [whole]
    if ids.keys().isdisjoint(whole.values()):
        attempts = [_shaped_as(ids, source, shape) for shape in (_typed_shape, _loose_shape)]
    for wanted in attempts:
        found = matches(set(wanted.values()), ids)
        # Where ids have both forms, as B1 and B1-2, the file B1_2.png could be of either.
        if wanted is not whole and _has_nested_forms(ids):
            found = {key: own for key, own in found.items() if key == own}
        if found:
            break
    return wanted, {cell: found[key] for cell, key in wanted.items() if key in found}


def _shaped_as(ids: dict[str, Rows], source: Source, shape: Callable[[str], str]) -> dict[str, str]:
    shapes = set(map(shape, ids))
    return {
        cell: next((key for key in keys if shape(key) in shapes), keys[0])
        for cell, keys in source.keys.items()
    }


def _typed_shape(key: str) -> str:
    return re.sub(r"[\W_]+", "-", shape_of(key))


def _loose_shape(key: str) -> str:
    return shape_of(loose_key(key))


def _has_nested_forms(ids: dict[str, Rows]) -> bool:
    shapes = set(map(_typed_shape, ids))
    return any(longer.startswith(f"{shape}-") for shape, longer in permutations(shapes, 2))


def _has_id_heading(column: str) -> bool:
    return bool(headings.id_kind(column)) or headings.is_named(column, (*headings.IMAGE, "id"))


def _is_a_category(link: Link) -> bool:
    """Whether the column repeats a few words, as a diagnosis that is also a folder's name does."""
    is_few = len(link.ids) <= HANDFUL or not any(re.search(r"\d", key) for key in link.ids)
    return is_few and link.rows_an_id >= 2 and not _has_id_heading(link.column)


def _outranks(link: Link, other: Link) -> bool:
    if link.column == other.column:
        is_surer = link.evidence > other.evidence
    else:
        is_surer = link.is_telling and not other.is_telling
    return is_surer and link.contradicts(other)


def _is_as_good(rival: Link, best: Link) -> bool:
    """A measurement is no rival: its values repeat, and it finds fewer of the images."""
    if rival.rows_an_id * _NEARLY_ALL <= best.rows_an_id or _has_id_heading(rival.column):
        return 2 * rival.images >= best.images
    return rival.images >= _NEARLY_ALL * best.images and rival.column != rival.source.column


def _may_be_luck(link: Link, sheet: Columns) -> bool:
    """Whether small numbers, under a heading that names no id, are all that fits."""
    if link.is_telling or _has_id_heading(link.column):
        return False
    if 2 * link.images < len(link.rows):
        return True
    numbers = [int(key) for key in link.ids if key.isdecimal()]
    counts_rows = numbers in (list(range(len(link.ids))), list(range(1, len(link.ids) + 1)))
    return (counts_rows or link.rows_an_id > 1) and any(map(_has_id_heading, sheet))


def _two_ways(path: Path, best: Link, other: Link) -> InputError:
    mend = "Name the sheet's column of ids with --clinical-id."
    if other.column == best.column:
        mend = "Say where the paths hold the id with --pattern, such as '{patient}/*'."
    return InputError(
        f"{path} fits the images in two ways that disagree: its {best.column!r} matches "
        f"{best.source.title}, and its {other.column!r} matches {other.source.title}. {mend}"
    )
