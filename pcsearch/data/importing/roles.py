"""Which columns say who each image is from."""

import re
from collections.abc import Sequence

from pcsearch.data import headings
from pcsearch.data.cohort import Role, Roles, leading_id
from pcsearch.data.ids import kept_together
from pcsearch.data.importing import questions
from pcsearch.data.importing.draft import HANDFUL, Draft
from pcsearch.data.importing.names import barcode_in
from pcsearch.data.importing.sites import plain_site
from pcsearch.data.problems import Problems
from pcsearch.data.source import Data, Purpose
from pcsearch.data.splitting.splits import join_groups
from pcsearch.data.text import determines, without_missing

_ID_ROLES: tuple[Role, ...] = ("patient", "slide", "group", "source")


def settle_ids(
    draft: Draft,
    label: str | None,
    site: str | None,
    data: Data,
    purpose: Purpose,
    splitting: Sequence[str | None],
    problems: Problems,
) -> Roles:
    """The columns of ids. Where something else may be the patient, the user is asked."""
    roles = _usual_roles(draft, label)
    is_plain = _is_plainly_the_patient(draft, roles)
    if label and not draft.is_settled and (not is_plain or data.group == "prefix"):
        questions.add_prefixes(draft, leading_id(roles))
    if data.group is not None:
        return _with_group(draft, roles, data.group, site)
    if label is None or draft.is_settled or is_plain:
        return roles
    used = {label, *roles.values(), *splitting, *draft.image_columns, data.site and site}
    suspects = questions.possible_patients(draft, roles, label, used)
    # A test has no folds, so there a folder or a prefix need only hold its slides together.
    if purpose == "evaluate" and (ties := [c for c in suspects if c in draft.found.values()]):
        roles["source"] = _joined_ties(draft, [*ties, *filter(None, [roles.get("source")])])
        suspects = [column for column in suspects if column not in ties]
    questions.ask(draft, roles, suspects, problems)
    if not roles and not suspects:
        questions.note_shared_prefixes(draft, problems)
    return roles


def _usual_roles(draft: Draft, label: str | None) -> Roles:
    """The columns of ids, by their headings and the paths."""
    if draft.is_settled:
        return {role: role for role in _ID_ROLES if any(draft.columns.get(role, ()))}
    stated = [column for column in draft.stated if column != label and draft.count(column)]

    def of_kind(kind: str) -> list[str]:
        return [column for column in stated if headings.id_kind(column) == kind]

    def found(*things: str) -> list[str]:
        return [
            c for thing in things if (c := draft.found.get(thing)) and c != label and draft.count(c)
        ]

    slides = [*of_kind("slide")[:1], *found("slide", "sheet's slide")]
    patients = [*found("patient"), *of_kind("case")[:1], *found("case", "sheet's patient")]
    patients.sort(key=lambda column: _may_be_slides(draft, column))
    # A level of folders is the patient's only if it is broader than any id that is stated.
    finest = min(map(draft.count, filter(headings.id_kind, stated)), default=None)
    patients += [c for c in found("level") if not finest or HANDFUL < draft.count(c) < finest]
    if plain := headings.find_column(stated, headings.PATIENT) or next(
        iter(of_kind("patient")), None
    ):
        barcodes = [column for column in found("patient") if barcode_in(draft[column][0])]
        # TCGA's own 'patient_id' is only the end of the barcode.
        is_whole = not barcodes or plain in found("sheet's patient") or barcode_in(draft[plain][0])
        patients = [plain, *barcodes] if is_whole else [*barcodes, plain]

    roles: Roles = {}
    ties = [
        *draft.ties,
        *found("source"),
        *filter(None, [headings.find_column(stated, headings.SOURCE)]),
    ]
    if patients:
        roles["patient"] = _broadest(draft, patients)
    if slides:
        roles["slide"] = _broadest(draft, slides)
    if not plain and not of_kind("case") and not of_kind("slide") and of_kind("group"):
        roles["group"] = of_kind("group")[0]
    others = [column for column in patients or slides if column not in roles.values()]
    if ties := ties + [column for column in others if draft.count(column) > HANDFUL]:
        roles["source"] = _joined_ties(draft, ties)
    return roles


def _is_plainly_the_patient(draft: Draft, roles: Roles) -> bool:
    column = roles.get("patient")
    if column is None or (column == draft.found.get("level") and column not in draft.stated):
        return False
    return headings.id_kind(column) == "patient" and not _may_be_slides(draft, column)


def _may_be_slides(draft: Draft, column: str) -> bool:
    """Whether the paths go on past a patient's number, as the folder patient_1_A1 does."""
    in_paths = set(draft[column]) if column not in draft.stated else ()
    return any(re.match(r"(?i)(patient|subject)[ _-]*\d+[ _-]", cell) for cell in in_paths)


def _with_group(draft: Draft, roles: Roles, name: str, site: str | None) -> Roles:
    """The roles under --group. A patient or slide that it splits is no longer known."""
    if name.lower() == "none":
        return {}
    column = headings.require_column(draft.columns, name, option="--group")
    kind = headings.id_kind(column)
    whole: Roles = {
        role: own
        for role, own in roles.items()
        if role in ("patient", "slide") and determines(draft[own], kept_together(draft[column]))
    }
    is_no_person = kind == "group" or column == site or plain_site([(column, draft[column])])
    has_patients = _is_plainly_the_patient(draft, roles) and column != roles["patient"]
    if kind in ("slide", "specimen"):
        return whole | {"slide": column}
    if is_no_person or has_patients or headings.is_named(column, headings.SOURCE):
        return whole | {"group": column}
    if "slide" in roles and roles["slide"] != column:
        return {"patient": column, "slide": roles["slide"]}
    return {"patient": column}


def _joined_ties(draft: Draft, ties: Sequence[str]) -> str:
    """One column that holds together whatever any of these does."""
    if len(set(ties)) == 1:
        return ties[0]
    keys = [kept_together(without_missing(draft[tie])) for tie in ties]
    numbers = join_groups(*([key or row for row, key in enumerate(own)] for own in keys))
    return draft.add_found("tie", [f"set {number}" for number in numbers])


def _broadest(draft: Draft, columns: Sequence[str]) -> str:
    """The first column, unless a later one holds its images together with others."""
    best = columns[0]
    for other in columns[1:]:
        is_broader = draft.count(other) < draft.count(best) and all(draft[other])
        if is_broader and determines(draft[best], draft[other]):
            best = other
    return best
