"""Keeping a config's calibration and threshold to the task that they were fitted for."""

import logging
import shlex
from collections.abc import Sequence

from pcsearch.config.candidate import Candidate
from pcsearch.data.cohort import Cohort
from pcsearch.data.headings import heading_key
from pcsearch.data.source import Data
from pcsearch.data.text import folded
from pcsearch.errors import InputError, listing

logger = logging.getLogger("pcsearch")


def for_cohort(candidate: Candidate, cohort: Cohort, data: Data) -> Candidate:
    """The candidate as it may be trained on the cohort that `data` gave."""
    task, asked_label = candidate.task, data.label
    if task is None:
        if candidate.decision:
            logger.warning(
                "The config has a `decision`, but no `task` that says what it was fitted for. If "
                f"that was not {cohort.label_column!r}, pass --label, or export the config again."
            )
        return for_classes(candidate, cohort.classes)
    other_classes = not task.has_classes(cohort.classes)
    if other_classes and asked_label is None:
        raise InputError(
            f"The config was chosen to tell {listing(task.classes)} apart, but "
            f"{cohort.label_column!r} has {listing(cohort.classes)} in {data.path}. "
            "Check --data and --where. To train the same network for this other task, name its "
            f"column: --label {shlex.quote(cohort.label_column)}"
        )
    if asked_label and task.label and heading_key(asked_label) != heading_key(task.label):
        return _for_another_task(candidate, f"it is to predict {cohort.label_column!r}")
    return for_classes(candidate, cohort.classes)


def for_classes(candidate: Candidate, classes: Sequence[str]) -> Candidate:
    decision = candidate.decision
    if decision and decision.positive:
        has_it = folded(decision.positive) in map(folded, classes)
        if len(classes) != 2 or not has_it:
            raise InputError(
                f"The config's threshold is for the class {decision.positive!r} and one other, but "
                f"the data has {listing(classes)}. Mend or remove its `decision`."
            )
    if candidate.task and not candidate.task.has_classes(classes):
        return _for_another_task(candidate, f"the classes are {listing(classes)}")
    return candidate


def _for_another_task(candidate: Candidate, difference: str) -> Candidate:
    assert candidate.task is not None
    chosen_for = f"{candidate.task.label or 'the classes'} ({listing(candidate.task.classes)})"
    if candidate.decision and candidate.decision.threshold is not None:
        raise InputError(
            f"The config's threshold was set for {chosen_for}, but here {difference}. Remove its "
            "`decision`, or export one from a study of this task."
        )
    if candidate.decision:
        logger.warning(
            f"The config was calibrated for {chosen_for}, but here {difference}. The model is "
            "trained without that calibration."
        )
    return candidate.changed(decision=None, task=None)
