"""Which column is predicted, and which rows have a value in it."""

from pcsearch.config.task import Merges
from pcsearch.data.problems import Problems
from pcsearch.data.reading import columns
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.folders import folder_labels
from pcsearch.data.reading.markings import marks_in
from pcsearch.data.reading.paths import Catalogue
from pcsearch.data.source import Data, folded
from pcsearch.errors import InputError, choices_hint, listing

MAX_CLASSES = 100
_UNDERSTOOD = (
    *columns.GROUP,
    *columns.IMAGE,
    *columns.SOURCE,
    *columns.MAGNIFICATION,
    *columns.FOLD,
    *columns.TILE,
    "synthetic",
)
_NO_LABEL = ("unlabeled", "unlabelled")
_ONE_HOT_SHARE = 0.8


def choose_label(known: Catalogue, data: Data, problems: Problems) -> str:
    """One-hot columns are first made into one, which is added to the rows."""
    rows = known.rows
    header = list(rows[0])
    if data.label and (column := columns.match_column(header, data.label)):
        return column
    usual = known.derived.get("label") or columns.find_column(known.stated, columns.LABEL)
    if usual and not data.label:
        return usual
    spare = [
        column
        for column in known.stated
        if not columns.is_named(column, _UNDERSTOOD) and marks_in(rows, column) is None
    ]
    if not usual and data.label in (None, "label") and (classes := _one_hot_columns(rows, spare)):
        _merge_one_hot(known, classes, problems)
        return "label"
    if data.label:
        return columns.require_column(header, data.label, option="--label")
    in_folders = len(set(folder_labels([row["image"] for row in rows]).values())) > 1
    # Beside a clinical sheet, the folders are the patients.
    in_folders &= not data.clinical
    spare = [column for column in spare if _could_be_classes(rows, column)]
    if len(spare) == 1 and not in_folders:
        problems.account.notes.append(
            f"The classes are in {spare[0]!r}, the only column that could hold them."
        )
        return spare[0]
    from_folders = ", or take the folders' names with --pattern '{label}/*'" if in_folders else ""
    raise InputError(
        f"{data.path} has no column called 'label'. Name the one to predict with --label, add a "
        f"sheet of diagnoses with --clinical{from_folders}. The columns are: {listing(header)}."
    )


def labelled(rows: list[Row], label: str, problems: Problems) -> list[Row]:
    cells = {row[label] for row in rows}
    missing = {cell for cell in cells if not cell or columns.is_spreadsheet_error(cell)}
    words = {cell for cell in cells - missing if columns.means_missing(cell)}
    # Beside 'NB' or '+', an 'NA' or a '-' is the other class.
    if len({folded(cell) for cell in cells - missing - words} - {"none"}) > 1:
        missing |= words
    reason = f"with no {label!r}"
    if shown := sorted(missing - {""}):
        reason += f" (or only {listing(shown)})"
    unlabelled = [row["image"] for row in rows if row[label] in missing]
    problems.leave_out("row", reason, unlabelled, warn=True)
    return [row for row in rows if row[label] not in missing]


def merge_classes(
    known: Catalogue, rows: list[Row], label: str, data: Data, usual: Merges
) -> list[Row]:
    """`usual` are a config's or a model's own merges, whose classes this data need not have."""
    merges = data.merge or usual
    if not merges:
        return rows
    spelt = sorted({row[label] for row in known.rows} | known.sheet_values[folded(label)])
    new_name: dict[str, str] = {}
    for name, members in merges.items():
        for member in members:
            key = columns.cell_key(label, member)
            if key not in columns.cell_keys(label, spelt) and member not in usual.get(name, ()):
                hint = choices_hint(member, filter(None, spelt))
                raise InputError(f"--merge: {label!r} has no class {member!r}. {hint}")
            if new_name.setdefault(key, name) != name:
                raise InputError(f"--merge: {member!r} is in two classes. Keep it in one.")
    keys = columns.keys_in(rows, label)
    return [
        row | {label: new_name.get(key, row[label])} for row, key in zip(rows, keys, strict=True)
    ]


def _one_hot_columns(rows: list[Row], spare: list[str]) -> dict[str, list[bool]]:
    """The yes-or-no columns, if nearly every row has a yes in exactly one of them."""
    flags = {column: marks for column in spare if (marks := columns.flags_in(rows, column))}
    flags = {column: marks for column, marks in flags.items() if any(row[column] for row in rows)}
    single = sum(sum(marks) == 1 for marks in zip(*flags.values(), strict=True))
    return flags if len(flags) > 1 and single >= _ONE_HOT_SHARE * len(rows) else {}


def _merge_one_hot(known: Catalogue, flags: dict[str, list[bool]], problems: Problems) -> None:
    rows, several = [], []
    for at, row in enumerate(known.rows):
        names = [name for name in flags if flags[name][at] and folded(name) not in _NO_LABEL]
        if len(names) > 1:
            several.append(row["image"])
        else:
            rows.append(row | {"label": "".join(names)})
    known.rows = rows
    problems.leave_out("row", "with several classes", several, warn=True)
    problems.account.notes.append(f"The classes are the one-hot columns {listing(flags)}.")


def _could_be_classes(rows: list[Row], column: str) -> bool:
    values = {row[column] for row in rows} - {""}
    return 2 <= len(values) <= min(MAX_CLASSES, len(rows) // 2)
