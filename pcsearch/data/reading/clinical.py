"""`--clinical`: adding the columns of a sheet of patients or slides to their images' rows."""

from pathlib import Path

from pcsearch.data.problems import Problems
from pcsearch.data.reading import columns
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.linking import Link, beginnings, find_link, link_key, sources_in
from pcsearch.data.reading.paths import Catalogue
from pcsearch.data.reading.sheets import read_sheet
from pcsearch.data.source import Data, folded
from pcsearch.errors import InputError, count_of, listing


def join_sheets(known: Catalogue, data: Data, problems: Problems) -> None:
    """In any order: STAMP's table of patients fits the images only through its table of slides."""
    if data.clinical_id and not data.clinical:
        raise InputError("--clinical-id names a column of the --clinical sheet. Give that too.")
    waiting = list(dict.fromkeys(data.clinical))
    while waiting:
        found = {path: fit for path in waiting if (fit := _fit(known, path, data))}
        if not found:
            places = (f"{one.title} ({listing(sorted(one.keys), 2)})" for one in sources_in(known))
            raise InputError(
                f"No id in {waiting[0]} matches {' or '.join(places)}. Name the sheet's column of "
                "ids with --clinical-id, or say where the paths hold the id with --pattern, such "
                "as '*_{patient}_*'."
            )
        surest = max(found, key=lambda path: (found[path][1].source.trust, found[path][1].images))
        _join(known, surest, *found[surest], data, problems)
        waiting.remove(surest)
    if data.clinical_id:
        columns.require_column(known.rows[0], data.clinical_id, option="--clinical-id")


def _fit(known: Catalogue, path: Path, data: Data) -> tuple[list[Row], Link] | None:
    sources = sources_in(known)
    keys = {key for source in sources for key in source.keys.values()}
    possible = {start for key in keys for start in beginnings(key)} - {""}
    sheet = read_sheet(path, lambda cell: link_key(cell) in possible)
    link = find_link(path, sheet, sources, data.clinical_id) if sheet else None
    return (sheet, link) if link else None


def _join(
    known: Catalogue, path: Path, sheet: list[Row], link: Link, data: Data, problems: Problems
) -> None:
    _account(path, sheet, link, problems)
    _forget_patients_taken_for_classes(known, link)
    for column in sheet[0]:
        _add_column(known, column, _cells(known, path, sheet, link, column), path, data)
        known.sheet_values[folded(column)].update(row[column] for row in sheet)
    is_understood = columns.is_named(link.column, (*columns.GROUP, *columns.IMAGE))
    if not is_understood and not columns.find_column(known.rows[0], columns.PATIENT):
        # Its heading is the laboratory's own, but a sheet has a row for each patient.
        _add_column(known, "patient", _cells(known, path, sheet, link, link.column), path, data)


def _account(path: Path, sheet: list[Row], link: Link, problems: Problems) -> None:
    pairs = list(zip(link.source.cells, link.ids, strict=True))
    cell, key = next(pair for pair in pairs if pair[1])
    problems.account.notes.append(
        f"Joined {count_of(len(set(link.ids) - {''}), 'id')} of {path.name} by its "
        f"{link.column!r} and {link.source.title}, as in {sheet[link.rows[key][0]][link.column]} = "
        f"{cell}."
    )
    if unlisted := sorted({cell or "no id" for cell, key in pairs if not key}):
        problems.warn(
            f"{path.name} has no row for {len(unlisted)} of {link.source.title}, with "
            f"{count_of(len(pairs) - link.images, 'image')}:",
            unlisted,
        )
    pictured = set(link.ids)
    if absent := [
        sheet[at[0]][link.column] for key, at in link.rows.items() if key not in pictured
    ]:
        problems.warn(
            f"There is no image for {count_of(len(absent), 'id')} of {path.name}:", absent
        )


def _forget_patients_taken_for_classes(known: Catalogue, link: Link) -> None:
    """A single level of folders passes for the classes, until a sheet shows what it names."""
    column = known.derived.get("label")
    if column is None:
        return
    guessed = [row[column] for row in known.rows]
    if len(set(guessed)) < 2 or guessed == link.source.cells:
        del known.derived["label"]
        for row in known.rows:
            del row[column]


def _cells(known: Catalogue, path: Path, sheet: list[Row], link: Link, column: str) -> list[str]:
    """For each image. Where a patient's several rows disagree, the cell is empty, and disputed."""
    cell_of = {}
    for key in sorted(set(link.ids) - {""}):
        rows = [sheet[at] for at in link.rows[key] if sheet[at][column]]
        if column == link.column or len(set(columns.keys_in(rows, column))) == 1:
            cell_of[key] = rows[0][column]
        elif rows:
            values = listing(row[column] for row in rows)
            known.disputed[folded(column)].append(
                f"{rows[0][link.column]} in {path.name}: {values}"
            )
    if column == link.column and link.source.trust:
        # An image with no row still belongs to its patient.
        return [cell_of.get(key, own) for key, own in zip(link.ids, link.source.cells, strict=True)]
    return [cell_of.get(key, "") for key in link.ids]


def _add_column(known: Catalogue, name: str, cells: list[str], path: Path, data: Data) -> None:
    """One that the images have too is filled in. If the two disagree, it gets another name."""
    existing = columns.match_column(known.rows[0], name)
    pairs = list(zip(known.rows, cells, strict=True))
    if columns.is_named(name, columns.LABEL) and not data.label:
        _refuse_other_classes(known, pairs, name, path)
    if existing == "image" or (existing and not _agree(pairs, existing)):
        name = f"clinical {name}"
    elif existing:
        name = existing
    for row, cell in pairs:
        row[name] = row.get(name) or cell
    if name not in known.stated:
        known.stated.append(name)


def _agree(pairs: list[tuple[Row, str]], column: str) -> bool:
    both = {(row[column], cell) for row, cell in pairs if row[column] and cell}
    if columns.is_named(column, columns.GROUP):
        return all(link_key(new) in beginnings(link_key(old)) for old, new in both)
    return all(columns.cell_key(column, old) == columns.cell_key(column, new) for old, new in both)


def _refuse_other_classes(
    known: Catalogue, pairs: list[tuple[Row, str]], name: str, path: Path
) -> None:
    own = known.derived.get("label") or columns.find_column(known.stated, columns.LABEL)
    if own is None:
        return
    both = {(folded(row[own]), folded(cell)) for row, cell in pairs if row[own] and cell}
    if not len(both) == len(dict(both)) == len({theirs for _, theirs in both}):
        sheets = f"clinical {name}" if columns.match_column([own], name) else name
        raise InputError(
            f"The images' {own!r} and the column {name!r} of {path} give different classes. Pass "
            f"--label {sheets!r} for the sheet's, or --label {own!r} for the images' own."
        )
