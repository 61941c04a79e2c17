"""`audit`: a reviewer's questions about a study, answered from stored features and predictions."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pcsearch.data.shortcuts import Shortcut, find_shortcuts
from pcsearch.files import TABLE_ENDINGS, check_output, write_table
from pcsearch.reporting.audit.learning import LearningCurve, learning_curve
from pcsearch.reporting.audit.refitting import Refitter
from pcsearch.reporting.audit.robustness import Robustness, robustness
from pcsearch.reporting.audit.sites import Sites, sites_of
from pcsearch.reporting.audit.suspects import Suspect, suspects_of
from pcsearch.study.locations import files_of
from pcsearch.study.rescoring import with_positive
from pcsearch.study.storage import Study

_MOST_SITE_COLUMNS = 3


@dataclass(frozen=True)
class Audit:
    """`refitted` names the part of the recommended model that was trained again for it."""

    study: Study
    shortcuts: list[Shortcut]
    sites: list[Sites]
    suspects: list[Suspect]
    learning_curve: LearningCurve
    robustness: list[Robustness]
    refitted: str

    def summary(self) -> dict[str, Any]:
        return {
            "study": self.study.name,
            "synthetic": self.study.settings.synthetic,
            "shortcuts": [shortcut.model_dump() for shortcut in self.shortcuts],
            "sites": [asdict(one) for one in self.sites],
            "suspects": [asdict(one) for one in self.suspects],
            "learning_curve": asdict(self.learning_curve),
            "robustness": [asdict(one) for one in self.robustness],
            "refitted": self.refitted,
        }

    def save_suspects(self, path: str | Path, *, overwrite: bool = False) -> None:
        """All of them, as .csv, .tsv or .xlsx."""
        inputs = files_of(self.study)
        check_output(Path(path), overwrite=overwrite, endings=TABLE_ENDINGS, inputs=inputs)
        rows = [asdict(one) | {"probability": round(one.probability, 6)} for one in self.suspects]
        if self.study.settings.synthetic:
            rows = [row | {"images": "synthetic"} for row in rows]
        write_table(Path(path), [list(rows[0]), *(list(row.values()) for row in rows)])


def audit(
    study: Study,
    *,
    positive: str | None = None,
    device: str = "auto",
    weights: str | Path | None = None,
) -> Audit:
    """It needs the study's images, and never reads those of a locked test set into a model."""
    study = with_positive(study, positive)
    return audit_with(Refitter.of(study, study.trials(), device, weights))


def audit_with(refitter: Refitter) -> Audit:
    shortcuts = find_shortcuts(refitter.dataset)
    site_columns = [one.source for one in shortcuts if one.kind == "site"][:_MOST_SITE_COLUMNS]
    return Audit(
        study=refitter.study,
        shortcuts=shortcuts,
        sites=[sites_of(refitter, column) for column in site_columns],
        suspects=suspects_of(refitter.choice, refitter.dataset),
        learning_curve=learning_curve(refitter),
        robustness=robustness(refitter),
        refitted=str(refitter.part),
    )
