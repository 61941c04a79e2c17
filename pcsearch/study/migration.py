"""Studies of formats 1 and 2, which stored a check's JSON and no table of samples."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pcsearch.data.headings import id_kind
from pcsearch.data.ids import loose_key
from pcsearch.data.roster import LEADING, Lock, Roster, hashed
from pcsearch.errors import count_of

_COUNTS = ("images", "classes", "label_column", "unit", "group_column", "groups", "copies")
_FINDINGS = ("magnifications", "sizes", "own_folds", "locked", "problems")


def current_settings(stored: dict[str, Any], digests: Callable[[], list[str]]) -> dict[str, Any]:
    """A study's stored settings in the present format. `digests` gives those of its samples."""
    if stored.get("format_version") not in (1, 2):
        return stored
    settings = dict(stored)
    check, data = settings.pop("check"), settings["data"]
    column = check["group_column"]
    kind = id_kind(column or "")
    role = {"patient": "patient", "case": "patient", "slide": "slide", "specimen": "slide"}.get(
        kind or ""
    )
    account = check.get("account", {})
    settings["census"] = {key: check[key] for key in (*_COUNTS, *_FINDINGS) if key in check} | {
        "id_role": role or ("group" if column else None),
        "id_column": column,
        "sample_ids": settings.pop("sample_ids", []),
        "left_out": [
            f"{count_of(one['count'], one['unit'])} {one['reason']}"
            for one in account.get("left_out", [])
        ],
        "shortcuts": [
            one | {"kind": one["kind"].replace("diagnosis", "column")}
            for one in check.get("shortcuts", [])
        ],
    }

    def side(name: str) -> Roster:
        locks = [lock for lock in (data.get("lock"), stored.get("history")) if lock]
        hashes = tuple(hashed(loose_key(key)) for lock in locks for key in lock[f"{name}_groups"])
        ids = dict.fromkeys([LEADING, kind or LEADING], hashes) if hashes else {}
        return Roster(digests=tuple(digest for lock in locks for digest in lock[name]), ids=ids)

    settings.pop("history", None)
    for name in ("data", "first_read", "pretrain_data"):
        if settings.get(name):
            settings[name] = {key: value for key, value in settings[name].items() if key != "lock"}
    return settings | {
        "lock": Lock(
            searched=side("searched") + Roster(digests=tuple(digests())),
            locked=side("locked") + Roster(),
        ),
        "forebears": list(filter(None, [settings.get("start_from")])),
        # An update's data was a table in its own folder.
        "folder": Path(data["path"]).parent if settings.get("first_read") else None,
        "tables": {Path(data["path"], name): "" for name in account.get("tables", [])},
        "stores_cohort": False,
        "description": settings["description"].partition(" (if a patient")[0],
    }


def current_test_scores(stored: dict[str, Any]) -> dict[str, Any]:
    """A test set's scores with the keys that format 1 lacked. It kept no answers to score again."""
    lacking = dict.fromkeys(["unit", "by_patient", "by_class", "patient_ids", "rule"])
    known = {"trials": [stored["trial"]], "class_means": stored["metric"] == "macro-F1"}
    return lacking | {"intervals": {}} | known | stored
