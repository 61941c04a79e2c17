"""Which column gathers images into one sample, for --unit and for `predict --by`."""

import logging
from collections.abc import Collection

from pcsearch.config.task import Task
from pcsearch.data import headings
from pcsearch.data.cohort import Roles, leading_id
from pcsearch.data.importing.draft import Draft
from pcsearch.data.importing.folders import read_places
from pcsearch.data.importing.paths import own_paths
from pcsearch.data.source import Data, Purpose
from pcsearch.data.text import folded
from pcsearch.errors import InputError, choices_hint

logger = logging.getLogger("pcsearch")


def settle_unit(
    draft: Draft,
    roles: Roles,
    data: Data,
    purpose: Purpose,
    task: Task | None,
    classes: Collection[str],
) -> tuple[str | None, Roles]:
    """The column whose images are one sample, and the roles once the user has called it so."""
    name = data.unit or (task.unit if task and purpose != "predict" else None)
    if name is None or name.lower() == "image":
        return None, roles
    kind = headings.id_kind(name)
    # A model may know its patients by a heading of the laboratory's own.
    means_patients = kind in ("patient", "case") or (not kind and task and name == task.unit)
    if folded(name) == "folder" and "folder" not in draft.stated:
        draft.columns["folder"] = _parent_folders(draft)
    column = headings.match_column(draft.columns, name)
    # A folder may be called a patient's, where the user's own table knows better.
    if means_patients and (column is None or column not in draft.stated):
        column = roles.get("patient") or column or roles.get("group")
    if column is None and kind == "slide":
        column = roles.get("slide")
    if column is None and kind and purpose == "predict":
        column = _lone_folder_level(draft, roles, name, classes)
    if column is None and purpose == "predict" and len(draft) == 1:
        return None, roles
    if column is None and purpose == "predict":
        raise InputError(
            f"Nothing says which {name} each image belongs to. List that in a table, take it from "
            f"the paths with --pattern '{{{headings.heading_key(name)}}}_*', or give --by another "
            f"column. {choices_hint(name, dict.fromkeys([*draft.columns, 'folder']))}"
        )
    column = column or headings.require_column(draft.columns, name, option="--unit")
    if kind in ("patient", "case") and "patient" not in roles:
        return column, {role: own for role, own in roles.items() if own != column} | {
            "patient": column
        }
    if leading_id(roles) is None and (kind or purpose != "predict"):
        return column, roles | {"slide" if kind in ("slide", "specimen") else "group": column}
    return column, roles


def _parent_folders(draft: Draft) -> list[str]:
    return [name.rpartition("/")[0] or draft.root.resolve().name for name in draft.names]


def _lone_folder_level(
    draft: Draft, roles: Roles, name: str, classes: Collection[str]
) -> str | None:
    """The one level of folders that nothing else explains, unless they are the classes."""
    places = read_places(own_paths(draft))
    slides = draft[roles["slide"]] if "slide" in roles else [""] * len(draft)
    rests = [
        [one for one in p.rest if one != slide] for p, slide in zip(places, slides, strict=True)
    ]
    if any(len(rest) != 1 or folded(rest[0]) in classes for rest in rests):
        return None
    logger.info(f"No column is called {name!r}, so each folder is taken as one.")
    draft.columns[name] = [rest[0] for rest in rests]
    draft.in_paths.add(name)
    return name
