"""One row for each image that a folder or its tables offer, before any is chosen."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pcsearch.data.pixels.formats import SLIDE_SUFFIXES
from pcsearch.data.problems import Problems
from pcsearch.data.reading import columns, masks
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.folders import folder_labels, read_places
from pcsearch.data.reading.index import FileIndex
from pcsearch.data.reading.markings import split_name
from pcsearch.data.reading.tables import TABLE_SUFFIXES, Table, open_table
from pcsearch.data.reading.walking import MAX_IMAGES, Survey, as_text, file_named, survey
from pcsearch.data.source import Data, folded
from pcsearch.errors import InputError, listing

_OUTPUT_TABLE = re.compile(r"prediction|submission|^folds$")


@dataclass
class Listing:
    """Each row has its file's name under 'image'.

    `tiles` gives the folder through which a table named an image, and `ambiguous` the files that
    fit a name that fits several. The rows are `from_folders` if no table chose the images.
    """

    root: Path
    rows: list[Row] = field(default_factory=list)
    from_folders: bool = False
    image_columns: set[str] = field(default_factory=set)
    masks: set[str] = field(default_factory=set)
    tiles: dict[str, str] = field(default_factory=dict)
    ambiguous: dict[str, list[str]] = field(default_factory=dict)


def list_data(data: Data, problems: Problems) -> Listing:
    """From the table that is given, a folder's labels table, its class folders, or its tables."""
    require_path(data.path)
    if not data.path.is_dir():
        return list_table(data, problems)
    files = survey(data.path)
    if labels := _labels_table(files, data):
        return _from_tables(files, labels, problems)
    tables, faults = _other_tables(files, data)
    if tables and _tables_give_the_labels(files, tables, data):
        return _from_tables(files, tables, problems)
    if data.image_column and not tables:
        raise InputError(f"--image-column needs a table, and {data.path} has none. Drop it.")
    names = tissue_in(files, problems)
    if faults and not (data.pattern or data.clinical or folder_labels(names)):
        raise InputError("\n".join(faults))
    result = Listing(data.path, [{"image": name} for name in names], from_folders=True)
    if tables:
        _add_table_columns(result, files, tables, data, problems)
    elif faults:
        problems.warn("These tables are not read. Mend any that holds labels or patients:", faults)
    files.account_for_the_rest(problems, tolerate=data.skip_unreadable)
    return result


def list_folder(data: Data, problems: Problems) -> Listing:
    """Every image below a folder, labelled or not, with the columns of its labels table."""
    files = survey(data.path)
    rows = [{"image": name} for name in tissue_in(files, problems)]
    result = Listing(data.path, rows)
    try:
        listed = _located(files, _labels_table(files, data), problems)
    except InputError as error:
        problems.warn(f"The folder's table is not read. {error}")
    else:
        images = {row["image"] for row in rows}
        described = [row for row in listed.rows if row["image"] in images]
        images -= {row["image"] for row in described}
        others = [row for row in rows if row["image"] in images]
        result.rows = columns.with_every_column(described + others)
        result.image_columns, result.tiles = listed.image_columns, listed.tiles
    files.account_for_the_rest(problems, tolerate=True)
    return result


def list_table(data: Data, problems: Problems) -> Listing:
    files = survey(data.path.parent)
    table = open_table(
        data.path, FileIndex(files), image_column=data.image_column, label=data.label
    )
    return _from_tables(files, {as_text(data.path.name): table}, problems)


def tissue_in(files: Survey, problems: Problems) -> list[str]:
    """A folder's images, less its masks."""
    files.require_complete()
    if len(files.images) > MAX_IMAGES:
        raise InputError(f"{files.root} holds over {MAX_IMAGES:,} images, the limit. Use a subset.")
    mask_names = masks.masks_among(files.root, files.images)
    problems.leave_out("file", masks.REASON, sorted(mask_names))
    if names := [name for name in files.images if name not in mask_names]:
        return names
    files.account_for_the_rest(problems, tolerate=True)
    raise InputError(
        f"{files.root} holds no image of tissue in a format that is read, such as JPEG, PNG or "
        f"TIFF. Check the path. {problems.account.text(used=0)}"
    )


def require_path(path: Path) -> None:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}. Check the path.")


def _labels_table(files: Survey, data: Data) -> dict[str, Table]:
    """The one that is called labels, if there is one."""
    named = [
        name
        for name in files.documents + files.broken_links
        if name.lower() in [f"labels{suffix}" for suffix in TABLE_SUFFIXES]
        and not _is_clinical(files, name, data)
    ]
    if len(named) > 1:
        raise InputError(f"There are two tables, {listing(named)}. Pass the right one as --data.")
    for name in named:
        require_path(data.path / name)
    return {name: _open(files, name, data) for name in named}


def _is_clinical(files: Survey, name: str, data: Data) -> bool:
    return file_named(files.root, name).resolve() in data.absolute().clinical


def _open(files: Survey, name: str, data: Data) -> Table:
    path = file_named(files.root, name)
    return open_table(path, _index(files, name), image_column=data.image_column, label=data.label)


def _index(files: Survey, table: str) -> FileIndex:
    return FileIndex(files, table.removesuffix(PurePosixPath(table).name))


def _other_tables(files: Survey, data: Data) -> tuple[dict[str, Table], list[str]]:
    """The tables at the top, or one folder down, and why some of them cannot be read."""
    tables, faults = {}, []
    for name in files.documents:
        path = PurePosixPath(name.lower())
        is_table = path.suffix in (*TABLE_SUFFIXES, ".xls", ".ods") and len(path.parts) <= 2
        if is_table and not _OUTPUT_TABLE.search(path.stem) and not _is_clinical(files, name, data):
            try:
                table = _open(files, name, data)
            except InputError as error:
                faults.append(str(error))
                continue
            if "prediction" not in table.rows[0]:
                tables[name] = table
    return tables, faults


def _tables_give_the_labels(files: Survey, tables: dict[str, Table], data: Data) -> bool:
    """Otherwise the paths do, and the tables only add their other columns."""
    if data.pattern:
        return "{label}" not in data.pattern
    mask_names = masks.masks_among(files.root, files.images)
    by_folder = folder_labels([name for name in files.images if name not in mask_names])
    if len(set(by_folder.values())) < 2:
        return True
    listed = _located(files, tables, Problems())
    if not listed.rows:
        return False
    if data.label:
        return columns.match_column(listed.rows[0], data.label) is not None
    label = columns.find_column(listed.rows[0], columns.LABEL)
    if label is None:
        return False
    labelled = [row for row in listed.rows if row[label] and row["image"] in by_folder]
    pairs = {(by_folder[row["image"]], folded(row[label])) for row in labelled}
    if len(pairs) == len(dict(pairs)) == len({theirs for _, theirs in pairs}):
        return False
    if listed.tiles:
        return True
    raise InputError(
        f"The folders of {data.path} and the column {label!r} of {listing(tables)} give different "
        f"classes. Pass --label {label!r} for the table's, or a --pattern such as '{{label}}/*' "
        "for the folders'."
    )


def _add_table_columns(
    result: Listing, files: Survey, tables: dict[str, Table], data: Data, problems: Problems
) -> None:
    """A table beside class folders may know the patients."""
    listed = _located(files, tables, problems)
    problems.account.notes.append(
        f"The classes come from the paths, and any other columns from {listing(tables)}."
    )
    images = {row["image"] for row in result.rows}
    absent = [row["image"] for row in listed.rows if row["image"] not in images]
    problems.leave_out("row", "whose image is not in the folders", absent, warn=True)
    by_name = {row["image"]: row for row in listed.rows}
    result.rows = columns.with_every_column([by_name.get(row["image"], row) for row in result.rows])
    result.image_columns = listed.image_columns
    result.tiles = listed.tiles
    if not data.label and (label := columns.match_column(result.rows[0], "label")):
        for row in result.rows:
            del row[label]


def _from_tables(files: Survey, tables: dict[str, Table], problems: Problems) -> Listing:
    result = _located(files, tables, problems)
    if not result.rows:
        raise InputError(f"No row of {listing(tables)} names an image. Check --image-column.")
    named = {row["image"] for row in result.rows}.union(*result.ambiguous.values())
    if not named.issubset(files.images):
        named |= {_from_root(files.root, name) for name in named}
    unlisted = [name for name in files.images if name not in named]
    mask_names = result.masks | masks.named_as_masks(files.images if unlisted else [])
    problems.leave_out("file", masks.REASON, [name for name in unlisted if name in mask_names])
    unlisted = [name for name in unlisted if name not in mask_names]
    problems.leave_out("image", "that no row names", unlisted, warn=True)
    # The table says which files matter, and any of those that is missing is reported with its row.
    files.take_as_images(named)
    files.account_for_the_rest(problems, tolerate=True)
    return result


def _from_root(root: Path, name: str) -> str:
    """A table's own spelling of a path, such as an absolute one, as a survey has it."""
    return Path(os.path.relpath(root / name, root)).as_posix()


def _located(files: Survey, tables: dict[str, Table], problems: Problems) -> Listing:
    result = Listing(files.root)
    tables_of_image: Counter[str] = Counter()
    for name, table in tables.items():
        problems.account.tables.append(name)
        problems.account.rows += len(table.rows) + len(table.headings)
        problems.leave_out("row", "of titles", [f"row {number}" for number in table.headings])
        if table.other_sheets:
            problems.account.notes.append(f"Sheets not read: {listing(table.other_sheets)}.")
        result.image_columns.add(table.image_column)
        rows = _locate(files, name, table, result, problems)
        if len(tables) > 1 and (split := _split_of(name)):
            rows = [{"split": split} | row for row in rows]
        tables_of_image.update({row["image"] for row in rows})
        result.rows += rows
    if max(tables_of_image.values(), default=0) > 1:
        raise InputError(
            f"The tables {listing(tables)} list the same images. Pass the right one as --data."
        )
    if len(result.rows) > MAX_IMAGES:
        raise InputError(f"{listing(tables)} names over {MAX_IMAGES:,} images, the limit.")
    result.rows = columns.with_every_column(result.rows)
    return result


def _locate(
    files: Survey, table_name: str, table: Table, result: Listing, problems: Problems
) -> list[Row]:
    """The rows with their files' real names, and a row for each tile of a folder that is named."""
    index = _index(files, table_name)
    rows, nameless = [], []
    for row, number in zip(table.rows, table.numbers, strict=True):
        cell = row[table.image_column]
        if not cell or columns.is_spreadsheet_error(cell):
            nameless.append(f"row {number}")
            continue
        names = index.files(cell)
        whole_slides = all(name.lower().endswith(SLIDE_SUFFIXES) for name in names)
        folders = index.tiles(cell) if whole_slides else {}
        if _differ_in_class(list(folders)):
            result.ambiguous[cell] = list(folders)
            rows.append(row | {"image": cell})
            continue
        if folders:
            names = sorted(set[str]().union(*folders.values()))
        if len(names) > 1:
            mask_names = masks.masks_among(files.root, names)
            result.masks |= mask_names
            names = [name for name in names if name not in mask_names]
        if folders:
            result.tiles.update(dict.fromkeys(names, cell))
            rows += [row | {"image": name} for name in names]
            continue
        if len(names) > 1 and (split := _split_of(table_name)):
            names = [name for name in names if _split_of(name) == split] or names
        if len(names) > 1:
            result.ambiguous[cell] = names
        rows.append(row | {"image": names[0] if len(names) == 1 else cell})
    problems.leave_out("row", "with no image", nameless, warn=True)
    return rows


def _differ_in_class(folders: list[str]) -> bool:
    """40x/s1 and 100x/s1 are one slide, but cancer/s1 and normal/s1 need not be."""
    return len({tuple(place.rest) for place in read_places(folders)}) > 1


def _split_of(name: str) -> str | None:
    """'train' for train_labels.csv, or for train/1.png."""
    return next(filter(None, map(split_name, re.split(r"[/_. -]", name))), None)
