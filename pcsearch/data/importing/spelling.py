"""One spelling for each id, so that equal cells are one patient or slide, and others are not."""

from collections.abc import Collection, Sequence

from pcsearch.data import headings
from pcsearch.data.cohort import Roles, leading_id
from pcsearch.data.ids import doubts, kept_apart
from pcsearch.data.importing.draft import Draft
from pcsearch.data.importing.sites import places_of
from pcsearch.data.problems import Problems
from pcsearch.data.source import Data
from pcsearch.data.text import commonest_spellings, folded, without_missing
from pcsearch.errors import listing

_WITHIN_A_PATIENT = ("case", "specimen", "slide")


def spell_ids(
    draft: Draft,
    roles: Roles,
    label: str | None,
    unit: str | None,
    data: Data,
    classes: Collection[str],
    sides: Sequence[str],
) -> None:
    """Give each id one spelling, and tell apart the same id in several places.

    `sides` name each image's side of a test set, where the sides have their own ids.
    """
    if not draft.is_settled:
        for column in roles.values():
            draft.columns[column] = without_missing(draft[column])
    if site := roles.get("site"):
        draft.columns[site] = commonest_spellings(draft[site])
    leading = leading_id(roles)
    if leading:
        places = [""] * len(draft)
        if data.same_patients != "yes" and leading != site:
            in_paths = leading in draft.in_paths
            places = places_of(draft, draft[leading], site, classes, in_paths=in_paths)
        places = [
            place if side in place else f"{place} {side}".strip()
            for place, side in zip(places, sides, strict=True)
        ]
        draft.columns[leading] = kept_apart(draft[leading], places)
    for column in draft.columns.keys() - {leading, label}:
        is_within = column == roles.get("slide") or headings.id_kind(column) in _WITHIN_A_PATIENT
        if is_within and "patient" in roles:
            draft.columns[column] = kept_apart(
                without_missing(draft[column]), draft[roles["patient"]]
            )
        elif column == unit:
            draft.columns[column] = commonest_spellings(without_missing(draft[column]), folded)


def note_doubts(cells: Sequence[str], column: str, problems: Problems) -> None:
    if alike := doubts(cells):
        problems.account.notes.append(
            f"These values of {column!r} may be the same. They share a fold, but no label or "
            f"answer: {listing((' ~ '.join(names) for names in alike), 5)}."
        )
