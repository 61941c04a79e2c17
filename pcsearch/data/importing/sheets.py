"""`--clinical`: adding the columns of a sheet of patients or slides to their images' rows."""

from dataclasses import dataclass
from pathlib import Path

from pcsearch.data import headings
from pcsearch.data.cohort import Columns
from pcsearch.data.ids import AT, kept_apart, loose_key
from pcsearch.data.importing.draft import Draft
from pcsearch.data.importing.labels import MAX_CLASSES
from pcsearch.data.importing.linking import Link, Rows, Source, choose_links, links_of, sources_in
from pcsearch.data.importing.sites import places_of, plain_site, site_column
from pcsearch.data.importing.tables import Sheet, read_sheets
from pcsearch.data.problems import Problems, with_names
from pcsearch.data.source import Data
from pcsearch.data.text import determines, folded, is_missing, is_one_to_one, value_key
from pcsearch.errors import InputError, count_of, listing


@dataclass(frozen=True)
class _Join:
    """Each image's `rows` in the sheet are those of its id, less any of another site or patient."""

    path: Path
    sheet: Columns
    link: Link
    rows: list[Rows]


def join_sheets(draft: Draft, data: Data, problems: Problems) -> None:
    """Join the sheets in whichever order fits, since one of STAMP's needs the other first."""
    if data.clinical_id and not data.clinical:
        raise InputError("--clinical-id names a column of the --clinical sheet. Give that too.")
    for path in data.clinical:
        if not path.is_file():
            raise InputError(f"--clinical: there is no file {path}. Check the path.")
    waiting = {path: read_sheets(path) for path in data.clinical}
    problems.account.sources += waiting
    if data.clinical_id:
        offered = (name for file in waiting.values() for sheet in file for name in sheet.columns)
        headings.require_column(offered, data.clinical_id, option="--clinical-id")
    while waiting:
        sources = sources_in(draft)
        joins = [join for one in waiting.items() if (join := _best_join(*one, sources, data))]
        if not joins:
            places = (f"{one.title} ({listing(sorted(one.keys), 2)})" for one in sources)
            raise InputError(
                f"No id in {next(iter(waiting))} matches {' or '.join(places)}. Name the sheet's "
                "column of ids with --clinical-id, or say where the paths hold the id with "
                "--pattern, such as '*_{patient}_*'."
            )
        surest = max(joins, key=lambda join: (join.link.evidence, join.link.images))
        _refuse_one_row_for_two_people(draft, surest, data)
        _account(surest, problems)
        _add_columns(draft, surest, data)
        del waiting[surest.path]


def _best_join(path: Path, sheets: list[Sheet], sources: list[Source], data: Data) -> _Join | None:
    """Of a workbook's sheets, the one that holds the most ids is joined."""
    joins = {one.name: join for one in sheets if (join := _join(path, one.columns, sources, data))}
    most = max((join.link.id_count for join in joins.values()), default=0)
    best = [name for name, join in joins.items() if join.link.id_count == most]
    if len(best) > 1:
        raise InputError(
            f"{path} lists the patients on several sheets ({listing(best)}). Hide the others, or "
            "save the one you want alone."
        )
    return joins[best[0]] if best else None


def _join(path: Path, sheet: Columns, sources: list[Source], data: Data) -> _Join | None:
    site = headings.match_column(sheet, data.site) if data.site else plain_site(sheet.items())
    named = headings.match_column(sheet, data.clinical_id) if data.clinical_id else None
    columns = [named] if named else list(sheet)
    found = [link for column in columns for link in links_of(sheet, column, sources, site)]
    if any(link.column != site for link in found):
        found = [link for link in found if link.column != site]
    if not (links := choose_links(path, sheet, found, named=named is not None)):
        return None
    # A sheet may number its patients within each site, or its slides within each patient.
    narrowing = [link for link in links[1:] if headings.id_kind(link.column)]
    if site:
        narrowing += [link for link in links_of(sheet, site, sources, None) if link.is_telling]
    rows = links[0].rows
    for other in narrowing:
        pairs = list(zip(rows, other.rows, strict=True))
        both = {(a, b): tuple(sorted({*a} & {*b})) if b else a for a, b in set(pairs)}
        rows = [both[pair] for pair in pairs]
    return _Join(path, sheet, links[0], rows) if any(rows) else None


def _refuse_one_row_for_two_people(draft: Draft, join: _Join, data: Data) -> None:
    if data.same_patients == "yes":
        return
    link, source = join.link, join.link.source
    ids = [link.wanted.get(cell, "") for cell in source.cells]
    site = site_column(draft, data.changed(site=None))
    apart = kept_apart(ids, places_of(draft, ids, site, (), in_paths=source.in_paths))
    doubted = sorted(
        {(name, own) for name, own in zip(apart, join.rows, strict=True) if AT in name and own}
    )
    if not determines([own for _, own in doubted], [name for name, _ in doubted]):
        message = (
            f"These ids occur in several places, and {join.path} does not tell them apart. Add a "
            "column 'site' to it, with those places. If each is one person, pass "
            "--same-patients yes:"
        )
        raise InputError(with_names(message, [name for name, _ in doubted]))


def _account(join: _Join, problems: Problems) -> None:
    link, name, ids = join.link, join.path.name, join.sheet[join.link.column]
    pairs = list(zip(link.source.cells, join.rows, strict=True))
    cell, rows = next(pair for pair in pairs if pair[1])
    problems.account.notes.append(
        f"Joined {count_of(len(set(join.rows) - {()}), 'id')} of {name} by its {link.column!r} and "
        f"{link.source.title}, as in {ids[rows[0]]} = {cell}."
    )
    if unlisted := [cell or "no id" for cell, rows in pairs if not rows]:
        problems.warn(
            f"{name} has no row for {len(set(unlisted))} of {link.source.title}, with "
            f"{count_of(len(unlisted), 'image')}:",
            sorted(set(unlisted)),
        )
    pictured = set(link.found.values())
    if absent := [ids[rows[0]] for key, rows in link.ids.items() if key not in pictured]:
        problems.warn(f"There is no image for {count_of(len(absent), 'id')} of {name}:", absent)


def _add_columns(draft: Draft, join: _Join, data: Data) -> None:
    link = join.link
    # A single level of folders passes for the classes, until a sheet shows what it names.
    label = draft.found.get("label")
    if label and not 2 <= draft.count(label) < link.id_count:
        draft.drop(label)
    for column, sheet_cells in join.sheet.items():
        cells, disputed = _cells(join, column)
        if headings.is_named(column, headings.LABEL) and not data.label:
            _refuse_other_classes(draft, cells, column, join.path)
        name = _add_column(draft, column, cells)
        draft.disputed[name] = disputed
        if len(values := set(sheet_cells)) <= MAX_CLASSES:
            draft.other_values[name] = values
        if column == link.column and not headings.is_named(column, headings.IMAGE):
            # A sheet has a row for each patient, unless its heading or the images' say otherwise.
            is_whole = all(link.source.keys[cell][0] == link.wanted[cell] for cell in link.found)
            kind = headings.id_kind(column) or (link.source.kind if is_whole else None)
            draft.found["sheet's slide" if kind in ("slide", "specimen") else "sheet's patient"] = (
                name
            )


def _cells(join: _Join, column: str) -> tuple[list[str], list[str]]:
    """A column's cell for each image, and the ids whose rows disagree. Their cells are empty."""
    link, cells = join.link, join.sheet[column]
    cell_of: dict[Rows, str] = {(): ""}
    disputed = []
    for rows in set(join.rows) - {()}:
        values = [cells[row] for row in rows]
        filled = [value for value in values if value == "-" or not is_missing(value)] or values[:1]
        is_agreed = column == link.column or len(set(map(value_key, filled))) == 1
        cell_of[rows] = filled[0] if is_agreed else ""
        if not is_agreed:
            disputed.append(
                f"{join.sheet[link.column][rows[0]]} in {join.path.name}: {listing(filled)}"
            )
    if column == link.column:
        # An image with no row still has its id.
        own = [cell[: len(link.wanted.get(cell, ""))] for cell in link.source.cells]
        return [cell_of[rows] or name for rows, name in zip(join.rows, own, strict=True)], []
    return [cell_of[rows] for rows in join.rows], sorted(disputed)


def _add_column(draft: Draft, name: str, cells: list[str]) -> str:
    """One that the images have too is filled in. If the two disagree, it gets another name."""
    existing = next(
        (one for one in draft.columns if headings.heading_key(one) == headings.heading_key(name)),
        None,
    )
    if existing and existing != "image" and _agree(name, draft[existing], cells):
        name, cells = (
            existing,
            [own or new for own, new in zip(draft[existing], cells, strict=True)],
        )
    elif existing:
        name = f"clinical {name}"
    draft.columns[name] = cells
    if name not in draft.stated:
        draft.stated.append(name)
    return name


def _agree(column: str, ours: list[str], theirs: list[str]) -> bool:
    key = loose_key if headings.id_kind(column) else value_key
    return all(key(a) == key(b) for a, b in set(zip(ours, theirs, strict=True)) if a and b)


def _refuse_other_classes(draft: Draft, cells: list[str], name: str, path: Path) -> None:
    own = draft.found.get("label") or headings.find_column(draft.stated, headings.LABEL)
    if own is None:
        return
    both = [
        pair
        for pair in set(zip(draft[own], cells, strict=True))
        if pair[0] and not is_missing(pair[1])
    ]
    if not is_one_to_one(
        [folded(ours) for ours, _ in both], [folded(theirs) for _, theirs in both]
    ):
        sheets = f"clinical {name}" if headings.match_column([own], name) else name
        raise InputError(
            f"The images' {own!r} and the column {name!r} of {path} give different classes. Pass "
            f"--label {sheets!r} for the sheet's, or --label {own!r} for the images' own."
        )
