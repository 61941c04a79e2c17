"""All the studies in one place."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import RenderableType

from pcsearch.errors import InputError
from pcsearch.reporting.tables.text_table import TextTable
from pcsearch.study.locations import STUDIES, StudyLocation


def list_studies(*, root: str | Path = STUDIES, storage: str | None = None) -> list[dict[str, Any]]:
    """One that cannot be opened is listed with its `problem`, and does not hide the others."""
    location = StudyLocation(Path(root), storage)
    studies = []
    for name in location.names():
        row: dict[str, Any] = {"study": name, "problem": None}
        try:
            study = location.open(name)
            trials = study.trials()
            row |= {
                "effort": study.settings.effort,
                "trials": sum(trial.counted for trial in trials),
                "baselines": sum(bool(trial.baseline) and trial.complete for trial in trials),
                "data": study.settings.description,
            }
        except InputError as error:
            row["problem"] = str(error)
        studies.append(row)
    return studies


def studies_table(studies: list[dict[str, Any]]) -> Iterator[RenderableType]:
    if not studies:
        return iter(["There is no study yet. Start one with `pcsearch run`."])
    keys = ("study", "effort", "trials", "baselines", "data")
    rows = [[str(row.get(key, "")) for key in keys] for row in studies]
    problems = [row["problem"] for row in studies if row["problem"]]
    return TextTable(
        ["Study", "Effort", ">Trials", ">Baselines", "Data"], rows, problems
    ).for_terminal()
