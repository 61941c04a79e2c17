"""One row for each image that a folder or its tables offer, before any is chosen."""

import os
import re
from collections import Counter
from pathlib import Path, PurePosixPath

from pcsearch.data import headings, sample_table
from pcsearch.data.cohort import Columns
from pcsearch.data.importing import masks
from pcsearch.data.importing.draft import Draft, stacked
from pcsearch.data.importing.folders import folder_labels, read_places
from pcsearch.data.importing.image_column import find_images
from pcsearch.data.importing.index import FileIndex
from pcsearch.data.importing.markings import split_name
from pcsearch.data.importing.tables import TABLE_SUFFIXES, NoImagesError, Sheet, read_sheets
from pcsearch.data.importing.walking import MAX_IMAGES, Survey, survey
from pcsearch.data.pixels.formats import SLIDE_SUFFIXES, is_image_name
from pcsearch.data.problems import Problems
from pcsearch.data.source import Data
from pcsearch.data.text import folded, is_one_to_one, is_surely_missing
from pcsearch.errors import InputError, listing
from pcsearch.files import as_text, file_named, without_guard

_OUTPUT_TABLE = re.compile(r"prediction|submission|^folds$")

# By its file's name: the sheet that lists images, and its column of them.
Tables = dict[str, tuple[Sheet, str]]


def list_images(data: Data, problems: Problems, *, labelled: bool) -> Draft:
    """From a table, a folder's labels table, its class folders, or its other tables.

    Where no labels are needed, a folder gives all of its images, listed or not.
    """
    path = data.path
    if not path.exists():
        raise InputError(f"There is no file or folder {path}. Check the path.")
    if not path.is_dir():
        return _from_table(path, data, problems)
    files = survey(path)
    if (name := _labels_table(files, data)) and labelled:
        return _from_table(file_named(path, name), data, problems, files)
    # Answers for single images need no patients.
    needed = labelled or folded(data.unit or "image") != "image"
    offered = files.documents if needed and not name else list(filter(None, [name]))
    tables, hints = _side_tables(files, offered, data, problems, needed=needed)
    if tables and labelled and _tables_give_the_labels(files, tables, data):
        return _only_listed(files, tables, problems)
    if data.image_column and not tables:
        raise InputError(f"--image-column needs a table, and {path} has none. Drop it.")
    names = _tissue_in(files, problems)
    if hints and labelled and not (data.pattern or data.clinical or folder_labels(names)):
        raise InputError("\n".join(hints))
    draft = _with_unlisted(_located(files, tables, problems), names, problems)
    if tables and labelled:
        problems.account.notes.append(
            f"The classes come from the paths, and any other columns from {listing(tables)}."
        )
        if not data.label and (label := headings.match_column(draft.columns, "label")):
            draft.drop(label)
    files.account_for_the_rest(problems, tolerate=data.skip_unreadable or not labelled)
    return draft


def _from_table(path: Path, data: Data, problems: Problems, files: Survey | None = None) -> Draft:
    if is_image_name(path.name):
        raise InputError(
            f"{path} is one image. Give a folder of images, or a table that lists them. Whole "
            "slides must be cut with `pcsearch tile` first."
        )
    sheets = read_sheets(path)
    problems.account.sources.append(path)
    if sample_table.is_ours(sheets[0].columns):
        return _settled(path, sheets[0], problems)
    files = files or survey(path.parent)
    table = find_images(path, sheets, FileIndex(files), data)
    if others := [sheet.name for sheet in sheets if sheet is not table[0]]:
        problems.account.notes.append(f"Sheets not read: {listing(others)}.")
    return _only_listed(files, {as_text(path.name): table}, problems)


def _settled(path: Path, sheet: Sheet, problems: Problems) -> Draft:
    """A table that pcsearch wrote is taken at its word."""
    columns = {
        without_guard(name): list(map(without_guard, own)) for name, own in sheet.columns.items()
    }
    draft = Draft(path.parent, columns, list(columns), named=set(columns["image"]), is_settled=True)
    draft.stated.remove("image")
    problems.account.tables.append(as_text(path.name))
    problems.account.rows = len(draft)
    problems.account.files = len(draft.named)
    draft.leave_out([not name for name in draft.names], "with no image", problems)
    return draft


def _tissue_in(files: Survey, problems: Problems) -> list[str]:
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


def _labels_table(files: Survey, data: Data) -> str | None:
    """The table that is called labels, if there is one."""
    named = [
        name
        for name in files.documents + files.broken_links
        if name.lower() in [f"labels{suffix}" for suffix in TABLE_SUFFIXES]
        and not _is_clinical(files, name, data)
    ]
    if len(named) > 1:
        raise InputError(f"There are two tables, {listing(named)}. Pass the right one as --data.")
    if named and named[0] in files.broken_links:
        raise InputError(f"There is no file {files.root / named[0]}. Mend the link.")
    return next(iter(named), None)


def _is_clinical(files: Survey, name: str, data: Data) -> bool:
    return file_named(files.root, name).resolve() in data.absolute().clinical


def _index(files: Survey, table: str) -> FileIndex:
    return FileIndex(files, table.removesuffix(PurePosixPath(table).name))


def _side_tables(
    files: Survey, names: list[str], data: Data, problems: Problems, *, needed: bool
) -> tuple[Tables, list[str]]:
    """The tables at the top, or one folder down, and why others of them list no image."""
    tables, hints = {}, []
    for name in names:
        lowered, path = PurePosixPath(name.lower()), file_named(files.root, name)
        is_table = lowered.suffix in (*TABLE_SUFFIXES, ".xls", ".ods") and len(lowered.parts) <= 2
        if not is_table or _OUTPUT_TABLE.search(lowered.stem) or _is_clinical(files, name, data):
            continue
        try:
            sheets = read_sheets(path)
            if sample_table.is_ours(sheets[0].columns) and lowered.stem != "labels":
                problems.warn(f"{path} is not read. To use it, pass it in place of the folder.")
            elif "prediction" not in sheets[0].columns or lowered.stem == "labels":
                tables[name] = find_images(path, sheets, _index(files, name), data)
                problems.account.sources.append(path)
        except NoImagesError as error:
            hints.append(str(error))
        except InputError as error:
            if needed and data.group is None and not data.skip_unreadable:
                raise InputError(
                    f"{error} That table may say who the patients are. If it does not, move it "
                    "away, or pass --skip-unreadable."
                ) from None
            hints.append(str(error))
    if hints:
        problems.warn("These tables are not read. Give a sheet of patients as --clinical:", hints)
    return tables, hints


def _tables_give_the_labels(files: Survey, tables: Tables, data: Data) -> bool:
    """Otherwise the paths do, and the tables only add their other columns."""
    if data.pattern:
        return "{label}" not in data.pattern
    mask_names = masks.masks_among(files.root, files.images)
    by_folder = folder_labels([name for name in files.images if name not in mask_names])
    if len(set(by_folder.values())) < 2:
        return True
    listed = _located(files, tables, Problems())
    if data.label:
        return headings.match_column(listed.columns, data.label) is not None
    label = headings.find_column(listed.columns, headings.LABEL)
    if label is None:
        return False
    rows = [
        row for row, name in enumerate(listed.names) if listed[label][row] and name in by_folder
    ]
    folders = [by_folder[listed.names[row]] for row in rows]
    if is_one_to_one(folders, [folded(listed[label][row]) for row in rows]):
        return False
    if not listed.named:
        return True  # its rows name the folders, which are then no classes
    raise InputError(
        f"The folders of {data.path} and the column {label!r} of {listing(tables)} give different "
        f"classes. Pass --label {label!r} for the table's, or a --pattern such as '{{label}}/*' "
        "for the folders'."
    )


def _with_unlisted(listed: Draft, names: list[str], problems: Problems) -> Draft:
    """A row for each of these images, with what the tables say of it."""
    if listed.ambiguous:
        raise InputError(listed.describe_ambiguous(list(listed.ambiguous)))
    present = set(names)
    absent = [name not in present for name in listed.names]
    listed.leave_out(absent, "whose image is not in the folders", problems)
    unlisted = sorted(present - set(listed.names))
    listed.columns = stacked([listed.columns, {"image": unlisted}])
    listed.from_folders, listed.named = True, set()
    return listed


def _only_listed(files: Survey, tables: Tables, problems: Problems) -> Draft:
    draft = _located(files, tables, problems)
    if not len(draft):
        raise InputError(f"No row of {listing(tables)} names an image. Check --image-column.")
    named = set(draft.names).union(*draft.ambiguous.values())
    if not named.issubset(files.images):
        # A table may spell a path otherwise than the survey does, as with an absolute one.
        named |= {Path(os.path.relpath(files.root / n, files.root)).as_posix() for n in named}
    unlisted = [name for name in files.images if name not in named]
    mask_names = masks.masks_among(files.root, files.images) if unlisted else set()
    problems.leave_out("file", masks.REASON, [name for name in unlisted if name in mask_names])
    unlisted = [name for name in unlisted if name not in mask_names]
    problems.leave_out("image", "that no row names", unlisted, warn=True)
    # The table says which files matter, and any of those that is missing is reported with its row.
    files.take_as_images(named)
    files.account_for_the_rest(problems, tolerate=True)
    return draft


def _located(files: Survey, tables: Tables, problems: Problems) -> Draft:
    """The tables' rows, with their files' real names."""
    draft = Draft(files.root, {})
    parts: list[Columns] = [{"image": []}]
    for name, (sheet, image_column) in tables.items():
        problems.account.tables.append(name)
        problems.account.rows += len(sheet.numbers) + len(sheet.titles)
        problems.leave_out("row", "of titles", [f"row {number}" for number in sheet.titles])
        part = _locate(draft, _index(files, name), name, sheet, image_column, problems)
        if len(tables) > 1 and (split := _split_of(name)):
            part.setdefault("split", [split] * len(part["image"]))
        parts.append(part)
    tables_of_image = Counter(name for part in parts for name in set(part["image"]))
    if max(tables_of_image.values(), default=0) > 1:
        raise InputError(
            f"The tables {listing(tables)} list the same images. Pass the right one as --data."
        )
    draft.columns = stacked(parts)
    if len(draft) > MAX_IMAGES:
        raise InputError(f"{listing(tables)} names over {MAX_IMAGES:,} images, the limit.")
    draft.stated = [
        name for name in draft.columns if name not in ("image", draft.found.get("tiles"))
    ]
    return draft


def _locate(
    draft: Draft, index: FileIndex, table: str, sheet: Sheet, column: str, problems: Problems
) -> Columns:
    """A sheet's rows with their files under 'image', and a row for each tile of a named folder."""
    cells = sheet.columns[column]
    nameless = set(filter(is_surely_missing, set(cells)))
    files = index.files(set(cells) - nameless)
    slides = [c for c, own in files.items() if all(n.lower().endswith(SLIDE_SUFFIXES) for n in own)]
    tiles = {cell: own for cell, own in index.tiles(slides).items() if own} if slides else {}
    images_of: dict[str, list[str]] = {cell: [] for cell in nameless} | {
        cell: _images_meant(draft, cell, own, tiles.get(cell), table) for cell, own in files.items()
    }
    rows = [row for row, cell in enumerate(cells) for _ in images_of[cell]]
    part = {name: [own[row] for row in rows] for name, own in sheet.columns.items()}
    if tiles and not headings.id_kind(column):
        part["tiles of"] = [cell if cell in tiles else "" for cell in part[column]]
        draft.found["tiles"] = "tiles of"
    if column != "image" and not headings.id_kind(column):
        draft.image_columns.append(column)
    part["image"] = [name for cell in cells for name in images_of[cell]]
    numbers = [f"row {n}" for n, cell in zip(sheet.numbers, cells, strict=True) if cell in nameless]
    problems.leave_out("row", "with no image", numbers, warn=True)
    return part


def _images_meant(
    draft: Draft, cell: str, names: list[str], folders: dict[str, list[str]] | None, table: str
) -> list[str]:
    """A cell that leads to no file, or to several, stands for itself, and is reported later."""
    if folders and _are_different_slides(list(folders)):
        draft.ambiguous[cell] = list(folders)
        return [cell]
    if folders:
        names = sorted(set[str]().union(*folders.values()))
    if len(names) > 1:
        mask_names = masks.masks_among(draft.root, names)
        names = [name for name in names if name not in mask_names]
    if folders:
        return names
    if len(names) > 1 and (split := _split_of(table)):
        names = [name for name in names if _split_of(name) == split] or names
    if len(names) > 1:
        draft.ambiguous[cell] = names
    draft.named.add(names[0] if len(names) == 1 else cell)
    return names if len(names) == 1 else [cell]


def _are_different_slides(folders: list[str]) -> bool:
    """40x/s1 and 100x/s1 are one slide, but cancer/s1 and normal/s1 need not be."""
    places = read_places(folders)
    return len({(*p.rest, p.folders.get("site"), p.folders.get("patient")) for p in places}) > 1


def _split_of(name: str) -> str | None:
    """'train' for train_labels.csv, or for train/1.png."""
    return next(filter(None, map(split_name, re.split(r"[/_. -]", name))), None)
