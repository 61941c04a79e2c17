"""A reviewer's questions about a study, answered from stored features and predictions."""

from dataclasses import dataclass
from typing import Self

from pcsearch.analysis.audit.learning import LearningCurve, learning_curve
from pcsearch.analysis.audit.refitting import Refitter
from pcsearch.analysis.audit.robustness import Robustness, robustness
from pcsearch.analysis.audit.sites import Sites, sites_of
from pcsearch.analysis.audit.suspects import Suspect, suspects_of
from pcsearch.analysis.estimate import Estimate
from pcsearch.data.checks.shortcuts import Shortcut, beside_a_model, find_shortcuts
from pcsearch.study.storage import Study


@dataclass(frozen=True)
class Findings:
    """`balanced_accuracy` is the recommended model's. `refitted` names the part trained again."""

    study: Study
    balanced_accuracy: float
    shortcuts: list[Shortcut]
    sites: list[Sites]
    suspects: list[Suspect]
    learning_curve: LearningCurve
    robustness: list[Robustness]
    refitted: str

    @classmethod
    def of(cls, refitter: Refitter, expected: Estimate) -> Self:
        score = expected.corrected["balanced_accuracy"]
        shortcuts = beside_a_model(find_shortcuts(refitter.cohort), score)
        site_columns = [one.source for one in shortcuts if one.kind == "site"]
        return cls(
            study=refitter.study,
            balanced_accuracy=score,
            shortcuts=shortcuts,
            sites=[sites_of(refitter, column) for column in site_columns],
            suspects=suspects_of(refitter.blend, refitter.cohort),
            learning_curve=learning_curve(refitter),
            robustness=robustness(refitter),
            refitted=str(refitter.part),
        )
