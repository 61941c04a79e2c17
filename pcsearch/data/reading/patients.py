"""Which column holds the patients, and which unused column might."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from pcsearch.data.ids import id_key
from pcsearch.data.reading import columns
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.names import SOURCE_IMAGE
from pcsearch.data.reading.paths import Catalogue
from pcsearch.data.source import Data, folded

TIE = "shares a fold by "  # the start of a heading in a table of our own
_LEVELS = ("patient", "subject", "case", "slide")
_REPEATED_SHARE = 0.05
_CONTAINED_SHARE = 0.9
_ID_WORD = re.compile(r"\b(id|no|nr|num|number|code)\b|#")
_NO_PATIENT_WORD = re.compile(
    r"\b(age|sex|gender|site|organ|hospital|cent(er|re)|scanner|stain|date|year|month|time|"
    r"grade|stage|gleason|(sub)?type|diagnosis|label|class|category|status|score|count|percent|"
    r"size|width|height|area|weight|bmi|mpp|x|y|[xy]coord|row|col|tile|patch|field|fov|roi|"
    r"note|comment|remark|description)s?\b"
)


@dataclass(frozen=True)
class Grouping:
    """`column` holds the patients, or the best that is known. `ties` also hold images together."""

    column: str | None
    ties: list[str]


def choose_grouping(known: Catalogue, rows: list[Row], label: str, data: Data) -> Grouping:
    if data.group is not None:
        ties = [column for column in known.stated if column.startswith(TIE)]
        if data.group.lower() == "none":
            return Grouping(None, ties)
        return Grouping(columns.require_column(rows[0], data.group, option="--group"), ties)
    header = [column for column in known.stated if column != label]
    stated = columns.find_column(header, columns.GROUP)
    sources = (columns.find_column(header, columns.SOURCE), known.derived.get(SOURCE_IMAGE))
    ties = [column for column in sources if column]
    from_paths = [known.derived[level] for level in _LEVELS if level in known.derived]
    from_paths = [column for column in from_paths if column != label and _ids(rows, column)]
    if stated and columns.is_named(stated, columns.PATIENT):
        barcodes = known.from_names.intersection([known.derived.get("patient")])
        return Grouping(stated, [*ties, *barcodes])
    best = None
    for column in from_paths:
        # A few file names may hold an id by chance, where a missing folder is a gap to be filled.
        if column in known.from_names and not all(row[column] for row in rows):
            ties.append(column)
        else:
            best = column
            break
    if stated and best and best == known.derived.get("slide"):
        is_a_case = columns.is_named(stated, ("case", "accession"))
        if is_a_case and len(_ids(rows, best)) <= columns.HANDFUL < len(_ids(rows, stated)):
            return Grouping(stated, ties)  # each case has its own slide 1
    if stated and best:
        broader = all(row[best] for row in rows) and len(_ids(rows, best)) < len(_ids(rows, stated))
        return Grouping(best, [*ties, stated]) if broader else Grouping(stated, [*ties, best])
    return Grouping(stated or best, ties)


def possible_patients(
    rows: list[Row], unused: list[str], label: str, grouping: Grouping
) -> dict[str, int]:
    """Unused columns that gather images which the groups leave apart, and their value counts."""
    if grouping.column and columns.is_named(grouping.column, columns.PATIENT):
        return {}
    chosen = grouping.column or next(iter(grouping.ties), "")
    groups = [id_key(row.get(chosen, "")) or row["image"] for row in rows]
    return {
        column: len(_ids(rows, column))
        for column in unused
        if _could_be_an_id(rows, column, label) and _gathers(rows, column, groups)
    }


def _ids(rows: list[Row], column: str) -> set[str]:
    cells = {row[column] for row in rows}
    return {id_key(cell) for cell in cells if not columns.means_missing(cell)}


def _could_be_an_id(rows: list[Row], column: str, label: str) -> bool:
    words = folded(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", column))
    if _NO_PATIENT_WORD.search(words) and not _ID_WORD.search(words):
        return False
    filled = [row for row in rows if not columns.means_missing(row[column])]
    cells = {row[column] for row in filled}
    if 2 * len(filled) < len(rows) or len(_ids(rows, column)) <= columns.HANDFUL:
        return False
    measurements = 2 * sum(bool(re.fullmatch(r"-?\d+[.,]\d*[1-9]", cell)) for cell in cells)
    pairs = {(row[label], row[column]) for row in filled}
    restates_the_label = len(pairs) == len(dict(pairs))
    return measurements <= len(cells) and not restates_the_label


def _gathers(rows: list[Row], column: str, groups: list[str]) -> bool:
    keys = {cell: id_key(cell) for cell in {row[column] for row in rows}}
    pairs = {
        (keys[row[column]], group)
        for row, group in zip(rows, groups, strict=True)
        if not columns.means_missing(row[column])
    }
    groups_of = defaultdict(set)
    for value, group in pairs:
        groups_of[value].add(group)
    values_in = Counter(group for _, group in pairs)
    gathered = set[str]().union(*(many for many in groups_of.values() if len(many) > 1))
    if len(gathered) < _REPEATED_SHARE * len(values_in):
        return False
    contains_groups = list(values_in.values()).count(1) >= _CONTAINED_SHARE * len(values_in)
    # Slides that are numbered 1, 2, 3 within each patient are fewer than the patients.
    outnumbers_groups = len(groups_of) > len(values_in)
    return contains_groups or (outnumbers_groups and not columns.is_named(column, columns.GROUP))
