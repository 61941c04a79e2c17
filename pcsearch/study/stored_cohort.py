"""A Cohort as a study's database holds it: as JSON, with its root relative to the study."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pcsearch.data.cohort import Cohort

_ARRAYS = ("groups", "locked", "folds")
_PLAIN = ("columns", "roles", "own", "digests", "unit", "positive", "merges")


def as_stored(cohort: Cohort, folder: Path) -> dict[str, Any]:
    root, start = cohort.root.resolve(), folder.resolve()
    content = {
        "root": Path(os.path.relpath(root, start) if root.drive == start.drive else root).as_posix()
    }
    content |= {name: getattr(cohort, name) for name in _PLAIN}
    return content | {name: getattr(cohort, name).tolist() for name in _ARRAYS}


def from_stored(content: dict[str, Any], folders: list[Path]) -> Cohort:
    """`folders` are where the study lies and where it lay. The images may have moved with it."""
    fields: dict[str, Any] = content | {name: np.array(content[name]) for name in _ARRAYS}
    roots = [Path(os.path.normpath(folder / content["root"])) for folder in folders]
    places = [replace(Cohort(**fields), root=root) for root in roots]
    return next((cohort for cohort in places if cohort.file(0).exists()), places[-1])
