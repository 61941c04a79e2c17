"""A reviewer's questions about a study, answered from stored features and predictions."""

from dataclasses import dataclass
from typing import Self

from pcsearch.analysis.audit.learning import LearningCurve, learning_curve
from pcsearch.analysis.audit.refitting import Refitter
from pcsearch.analysis.audit.robustness import Robustness, robustness
from pcsearch.analysis.audit.sites import Sites, sites_of
from pcsearch.analysis.audit.suspects import Suspect, suspects_of
from pcsearch.data.checks.shortcuts import Shortcut, find_shortcuts
from pcsearch.study.storage import Study


@dataclass(frozen=True)
class Findings:
    """`refitted` names the part of the recommended model that was trained again for it."""

    study: Study
    shortcuts: list[Shortcut]
    sites: list[Sites]
    suspects: list[Suspect]
    learning_curve: LearningCurve
    robustness: list[Robustness]
    refitted: str

    @classmethod
    def of(cls, refitter: Refitter) -> Self:
        shortcuts = find_shortcuts(refitter.cohort)
        site_columns = [one.source for one in shortcuts if one.kind == "site"]
        return cls(
            study=refitter.study,
            shortcuts=shortcuts,
            sites=[sites_of(refitter, column) for column in site_columns],
            suspects=suspects_of(refitter.blend, refitter.cohort),
            learning_curve=learning_curve(refitter),
            robustness=robustness(refitter),
            refitted=str(refitter.part),
        )
