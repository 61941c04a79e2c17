"""`audit`: a reviewer's questions about a study."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pcsearch.analysis.audit import Findings
from pcsearch.analysis.audit.refitting import Refitter
from pcsearch.analysis.estimate import estimate
from pcsearch.errors import wording_hardware_faults
from pcsearch.files import TABLE_ENDINGS, check_output, write_table
from pcsearch.reporting.wording.audit import learning_sentence
from pcsearch.study.locations import files_of
from pcsearch.study.rescoring import with_positive
from pcsearch.study.storage import Study


class Audit(Findings):
    """The audit's findings, with the forms in which a user takes them away."""

    def summary(self) -> dict[str, Any]:
        return {
            "study": self.study.name,
            "synthetic": self.study.settings.synthetic,
            "shortcuts": [shortcut.model_dump() for shortcut in self.shortcuts],
            "sites": [asdict(one) for one in self.sites],
            "suspects": [asdict(one) for one in self.suspects],
            "learning_curve": {
                "unit": self.learning_curve.unit,
                "points": [asdict(point) for point in self.learning_curve.points],
                "sentence": learning_sentence(self.learning_curve),
            },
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


@wording_hardware_faults()
def audit(
    study: Study,
    *,
    positive: str | None = None,
    device: str = "auto",
    weights: str | Path | None = None,
) -> Audit:
    """It needs the study's images, and never reads those of a locked test set into a model."""
    study = with_positive(study, positive)
    trials = study.trials()
    refitter = Refitter.of(study, trials, device, weights)
    expected = estimate(study, trials)
    assert expected is not None
    return Audit.of(refitter, expected)
