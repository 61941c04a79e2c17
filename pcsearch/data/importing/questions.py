"""Asking whether something that gathers images is the patient, where no column plainly is."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from pcsearch.data import headings
from pcsearch.data.cohort import Roles, leading_id
from pcsearch.data.ids import AT, beginnings, kept_together
from pcsearch.data.importing.draft import HANDFUL, Draft
from pcsearch.data.problems import Problems
from pcsearch.data.text import determines, folded, for_each, is_missing

_REPEATED_SHARE = 0.05
_CONTAINED_SHARE = 0.9
_FEWEST_PREFIXES = 3  # one or two are a year, a stain or a class
_ID_WORD = re.compile(r"\b(id|no|nr|num|number|code)\b|#")
_NO_PATIENT_WORD = re.compile(
    r"\b(age|sex|gender|site|organ|hospital|cent(er|re)|scanner|batch|stain|date|year|month|time|"
    r"days|grade|stage|gleason|(sub)?type|diagnosis|label|class|category|status|score|count|"
    r"percent|size|width|height|area|weight|bmi|mpp|x|y|[xy]coord|row|col|tile|patch|field|fov|"
    r"roi|note|comment|remark|description)s?\b"
)


def add_prefixes(draft: Draft, column: str | None) -> None:
    """Add the column 'prefix': how each id or file name begins, as 'P001' does 'P001_A1'."""
    cells = draft[column] if column else [_stem(name) for name in draft.names]
    parts = {cell: beginnings(cell.partition(AT)[0]) or [cell] for cell in set(cells)}
    chosen = {cell: own[-1] for cell, own in parts.items()}
    # The shortest that tells more than a handful apart, since a year or a stain may come first.
    for depth in range(max(map(len, parts.values()))):
        cut = {cell: own[min(depth, len(own) - 1)] for cell, own in parts.items()}
        count = len(set(cut.values()))
        if _FEWEST_PREFIXES <= count < len(parts):
            chosen = cut
            if count > HANDFUL:
                break
    draft.add_found("prefix", [chosen[cell] for cell in cells])


def possible_patients(
    draft: Draft, roles: Roles, label: str, used: Collection[str | None]
) -> list[str]:
    """The columns, folders and prefixes that gather images which the roles leave apart."""
    leading = leading_id(roles)
    ids = kept_together(draft[tie]) if (tie := leading or roles.get("source")) else draft.names
    groups = [key or name for key, name in zip(ids, draft.names, strict=True)]
    of_slides = leading is not None and leading == roles.get("slide")

    fewest = {column: HANDFUL + 1 for column in draft.stated if _may_be_an_id(draft, column)}
    if folder := draft.found.get("folder"):
        fewest[folder] = 2 if of_slides else HANDFUL + 1
    if leading and leading != roles.get("group"):
        fewest[draft.found["prefix"]] = _FEWEST_PREFIXES if of_slides else HANDFUL + 1
    gathering = [
        column
        for column, least in fewest.items()
        if column not in used and draft.count(column) >= least
        if not determines(draft[label], draft[column]) and _gathers(column, draft[column], groups)
    ]
    return sorted(gathering, key=draft.count)


def ask(draft: Draft, roles: Roles, suspects: Sequence[str], problems: Problems) -> None:
    leading = leading_id(roles)
    otherwise = "--group none if no column names a patient"
    if leading:
        otherwise = f"--group {shlex.quote(leading)} if it is not, or --group none"
    for column in suspects:
        example = Counter(filter(None, draft[column])).most_common(1)[0][0]
        problems.questions[column] = (
            f"Images that could fall in different folds share a value of {column!r} "
            f"({draft.count(column)} values, such as {example}), which may be the patient. Pass "
            f"--group {shlex.quote(column)} if it is, or {otherwise}."
        )


def note_shared_prefixes(draft: Draft, problems: Problems) -> None:
    """Without any id, the files' names are too weak a sign to stop for."""
    prefixes = draft[draft.found["prefix"]]
    if HANDFUL < len(set(prefixes)) <= len(prefixes) / 2:
        problems.account.notes.append(
            f"The files' names begin in {len(set(prefixes))} ways, such as {prefixes[0]}. If that "
            "is the patient, pass --group prefix."
        )


def _stem(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]


def _may_be_an_id(draft: Draft, column: str) -> bool:
    words = folded(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", column))
    if _NO_PATIENT_WORD.search(words) and not _ID_WORD.search(words):
        return False
    cells = set(draft[column])
    measurements = sum(bool(re.fullmatch(r"-?\d+[.,]\d*[1-9]", cell)) for cell in cells)
    filled = len(draft) - sum(for_each(is_missing, draft[column]))
    return 2 * filled >= len(draft) and 2 * measurements <= len(cells)


def _gathers(column: str, cells: Sequence[str], groups: Sequence[str]) -> bool:
    keys = kept_together(cells)
    pairs = {
        pair
        for pair, cell in zip(zip(keys, groups, strict=True), cells, strict=True)
        if not is_missing(cell)
    }
    groups_of = defaultdict(set)
    for value, group in pairs:
        groups_of[value].add(group)
    values_in = Counter(group for _, group in pairs)
    gathered = set[str]().union(*(many for many in groups_of.values() if len(many) > 1))
    if not gathered or len(gathered) < _REPEATED_SHARE * len(values_in):
        return False
    contains_groups = list(values_in.values()).count(1) >= _CONTAINED_SHARE * len(values_in)
    # Slides that are numbered 1, 2, 3 within each patient are fewer than the patients.
    outnumbers_groups = len(groups_of) > len(values_in)
    return contains_groups or (outnumbers_groups and not headings.id_kind(column))
