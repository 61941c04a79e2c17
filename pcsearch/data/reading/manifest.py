"""From a path and the data options to the rows that are meant, before any image is opened."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pcsearch.data.problems import Problems
from pcsearch.data.reading import columns
from pcsearch.data.reading.folders import (
    MAX_IMAGES,
    FileIndex,
    compile_pattern,
    find_images,
    rows_from_folders,
    split_name,
)
from pcsearch.data.reading.pixels import is_image_name
from pcsearch.data.reading.tables import TABLE_SUFFIXES, Row, read_table
from pcsearch.data.source import Data, tidy
from pcsearch.errors import InputError, choices_hint, count_of, listing

Purpose = Literal["cross-validate", "train", "evaluate"]


@dataclass(frozen=True)
class Manifest:
    root: Path
    rows: list[Row]
    label: str
    group: str | None
    fold: str | None
    magnification: str | None
    split: str | None


def read_manifest(data: Data, purpose: Purpose, problems: Problems) -> Manifest:
    root, rows = _all_rows(data, problems)
    header = list(rows[0])

    def column(given: str | None, usual: tuple[str, ...], option: str) -> str | None:
        if given:
            return columns.require_column(header, given, option=option)
        return columns.find_column(header, usual)

    label = column(data.label, columns.LABEL, "--label")
    if label is None:
        raise InputError(
            f"{data.path} has no column called 'label'. Name the one to predict with --label. "
            f"The columns are: {listing(header)}."
        )
    group = None
    if data.group is None:
        group = columns.find_column([name for name in header if name != label], columns.GROUP)
    elif data.group.lower() != "none":
        group = columns.require_column(header, data.group, option="--group")
    fold = column(data.fold_column, columns.FOLD, "--fold-column")
    magnification = columns.find_column(header, columns.MAGNIFICATION)

    split = columns.find_column(header, columns.SPLIT)
    rows = _keep_where(rows, data)
    labelled = [row for row in rows if row[label]]
    if not labelled:
        raise InputError(
            f"No image in {data.path} has a value for {label!r}. Put the images in one folder for "
            "each class, or list them in a labels.csv with the columns image and label."
        )
    if unlabelled := len(rows) - len(labelled):
        problems.warn(f"Left out {count_of(unlabelled, 'row')} with no {label!r}.")
    located = _locate(root, labelled, problems)
    return Manifest(root, located, label, group, fold, magnification, split)


def column_values(data: Data, name: str) -> list[str]:
    """The distinct values of one column, for running each in turn."""
    rows = _keep_where(_all_rows(data, Problems())[1], data)
    column = columns.require_column(rows[0], name, option="--each")
    return sorted({columns.cell_key(column, row[column]) for row in rows if row[column]})


def list_images(path: Path) -> tuple[Path, list[str]]:
    """A root and the images below it, labelled or not: one file, a folder, or a table's."""
    _require(path)
    if path.is_dir():
        return path, _images_in(path)
    if is_image_name(path.name):
        return path.parent, [path.name]
    problems = Problems()
    rows = _locate(path.parent, _table_rows(path), problems)
    problems.report()
    return path.parent, [row["image"] for row in rows]


def _require(path: Path) -> None:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}. Check the path.")


def _images_in(folder: Path) -> list[str]:
    if names := find_images(folder):
        return names
    raise InputError(f"{folder} holds no JPEG, PNG, TIFF, BMP or WebP image. Check the path.")


def _table_rows(table: Path) -> list[Row]:
    if table.suffix.lower() not in (*TABLE_SUFFIXES, ".txt"):
        raise InputError(
            f"{table} is not a table. Give a folder of images, or a .csv, .tsv or .xlsx file that "
            "lists them. Whole slides must be cut into fields of view first."
        )
    rows = read_table(table)
    if not 0 < len(rows) <= MAX_IMAGES:
        raise InputError(f"{table} lists {len(rows):,} images; it needs 1 to {MAX_IMAGES:,}.")
    return rows


def _find_table(folder: Path, problems: Problems) -> Path | None:
    tables = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in TABLE_SUFFIXES and not path.name.startswith((".", "~$"))
    ]
    named = [path for path in tables if path.stem.lower() == "labels"]
    if len(named) > 1:
        raise InputError(f"There are two tables, {listing(named)}. Pass the right one as --data.")
    if tables and not named:
        problems.warn(
            f"Labels come from the folder names, not from {listing(tables)}. To use a table's "
            "labels and patients, pass it as --data."
        )
    return named[0] if named else None


def _all_rows(data: Data, problems: Problems) -> tuple[Path, list[Row]]:
    _require(data.path)
    table = _find_table(data.path, problems) if data.path.is_dir() else data.path
    if table:
        root, rows = table.parent, _table_rows(table)
    elif data.pattern:
        root, rows = data.path, [{"image": name} for name in _images_in(data.path)]
        for row in rows:
            splits = filter(None, map(split_name, row["image"].split("/")[:-1]))
            row["split"] = next(splits, "")
    else:
        root, rows = data.path, rows_from_folders(_images_in(data.path))
    return root, _apply_pattern(rows, data.pattern, problems) if data.pattern else rows


def _apply_pattern(rows: list[Row], pattern: str, problems: Problems) -> list[Row]:
    compiled = compile_pattern(pattern)
    matches = [(row, compiled.search(tidy(row["image"]).replace("\\", "/"))) for row in rows]
    missed = [row["image"] for row, match in matches if not match]
    if len(missed) == len(rows):
        raise InputError(f"--pattern {pattern!r} must match the end of a path such as {missed[0]}.")
    if missed:
        problems.warn(f"Left out {count_of(len(missed), 'path')} that --pattern misses:", missed)
    return [row | match.groupdict() for row, match in matches if match]


def _keep_where(rows: list[Row], data: Data) -> list[Row]:
    for name, value in data.where.items():
        column = columns.require_column(rows[0], name, option="--where")
        keys = {cell: columns.cell_key(column, cell) for cell in {row[column] for row in rows}}
        wanted = columns.cell_key(column, value)
        rows = [row for row in rows if keys[row[column]] == wanted]
        if not rows:
            hint = choices_hint(value, sorted(set(keys.values())))
            raise InputError(f"--where: no row has {column} = {value!r}. {hint}")
    return rows


def _locate(root: Path, rows: list[Row], problems: Problems) -> list[Row]:
    """Rows with their real file names, sorted so that a table's order changes nothing."""
    index = FileIndex(root)
    located, ambiguous = [], []
    for row in rows:
        found = index.matches(row["image"]) if row["image"] else []
        if len(found) > 1:
            ambiguous.append(f"{row['image']}: {listing(found)}")
        elif row["image"]:
            located.append(row | {"image": found[0] if found else row["image"]})
    if ambiguous:
        problems.error("These names fit several files. Give their folder and ending:", ambiguous)
    if nameless := len(rows) - len(located) - len(ambiguous):
        problems.warn(f"Left out {count_of(nameless, 'row')} with no image.")
    counts = Counter(tuple(row.items()) for row in located)
    if repeated := [dict(row)["image"] for row, count in counts.items() if count > 1]:
        problems.warn("These rows are repeated, and count once:", repeated)
    return sorted(map(dict, counts), key=lambda row: row["image"])
