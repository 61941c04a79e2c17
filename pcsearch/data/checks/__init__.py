"""From the data options to a Cohort that is fit to train on, or to all that is wrong with it."""

import logging
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from pcsearch.config.task import Task
from pcsearch.data import sample_table
from pcsearch.data.checks import files, rules
from pcsearch.data.checks.census import Census
from pcsearch.data.checks.shortcuts import Shortcut, find_shortcuts
from pcsearch.data.cohort import NO_FOLD, SYNTHETIC_NOTICE, Cohort
from pcsearch.data.importing import read_cohort
from pcsearch.data.problems import Problems
from pcsearch.data.roster import Lock, Roster
from pcsearch.data.source import Data, DataLike, Purpose, as_data
from pcsearch.data.splitting.folds import check_spread, settled_folds
from pcsearch.data.splitting.locks import with_test_set
from pcsearch.errors import InputError, wording_hardware_faults
from pcsearch.files import TABLE_ENDINGS, check_output

logger = logging.getLogger("pcsearch")


@dataclass(frozen=True)
class Checked:
    """The outcome of a check. `cohort` is what the command works on, and `whole` adds the rest.

    The rest is the test set, or for `evaluate` all but the test set.
    """

    data: Data
    whole: Cohort
    cohort: Cohort
    census: Census
    problems: Problems

    def account(self) -> str:
        return self.problems.account.text(used=len(self.cohort))

    def disease(self) -> str:
        if self.cohort.positive is None:
            return "No class is plainly the disease. If one is, name it with --positive."
        if self.data.positive:
            return f"The disease class is {self.cohort.positive!r}."
        return (
            f"The disease class is {self.cohort.positive!r}, by its name. --positive changes that."
        )

    def summary(self) -> dict[str, Any]:
        cohort, problems = self.cohort, self.problems
        folds = zip(cohort.names, cohort.folds.tolist(), strict=True)
        private = {"sample_ids", "glass", "id_role", "id_column", "left_out"}
        return self.census.model_dump(mode="json", exclude=private) | {
            "positive": cohort.positive,
            "roles": cohort.roles,
            "folds": {name: fold for name, fold in folds if fold != NO_FOLD},
            "synthetic": cohort.synthetic,
            "account": problems.account.summary(used=len(cohort)),
            "usable": not problems.errors,
            "problems": problems.errors + problems.warnings,
        }

    def require_usable(self) -> Cohort:
        """Log what was found, and raise if it cannot be used."""
        cohort = self.cohort
        logger.info(self.account())
        self.problems.report()
        logger.info(f"{cohort}.")
        if cohort.positive or (len(cohort.classes) == 2 and cohort.folds[0] != NO_FOLD):
            logger.info(self.disease())
        if cohort.synthetic:
            logger.info(SYNTHETIC_NOTICE)
        return cohort

    def for_table(self, path: Path) -> Data:
        """The options that read the table of samples at this path as the data was read."""
        roles = {column: role for role, column in self.whole.roles.items()}
        unit = self.whole.unit
        return Data(
            path=path,
            unit=unit and roles.get(unit, unit),
            positive=self.data.positive,
            same_patients=self.data.same_patients,
            group="none" if self.data.has_no_ids else None,
        )

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the table of samples, as .csv, .tsv or .xlsx."""
        inputs = [self.data.path, *self.problems.account.sources]
        check_output(Path(path), overwrite=overwrite, endings=TABLE_ENDINGS, inputs=inputs)
        if self.problems.errors:
            raise InputError(f"{path} is not written, since it would hide the errors. Mend them.")
        sample_table.write(self.whole, Path(path))


@wording_hardware_faults()
def check(
    data: DataLike,
    *,
    seed: int = 0,
    purpose: Purpose = "cross-validate",
    task: Task | None = None,
    lock: Lock | None = None,
) -> Checked:
    """Read the data. Faults are gathered in the result's `problems`, not raised.

    A config's or a model's `task` fills in what the data leaves unsaid. `lock` is an earlier
    study's, whose patients keep their sides.
    """
    data, problems = as_data(data), Problems()
    cohort = usable_images(read_cohort(data, purpose, problems, task), data, problems)
    problems.errors += problems.questions.values()
    if task and task.searched and data.test_fraction and lock is None:
        lock = Lock(searched=Roster(digests=task.searched), locked=Roster(digests=task.locked))
    if task and task.positive and not data.positive and task.has_classes(cohort.searched().classes):
        data = data.changed(positive=task.positive)
    return assess(cohort, data, problems, seed=seed, purpose=purpose, lock=lock)


def usable_images(cohort: Cohort, data: Data, problems: Problems) -> Cohort:
    cohort = files.with_images(cohort, problems, skip_unreadable=data.skip_unreadable)
    cohort = files.without_masks(cohort, problems.account.named, problems)
    # With a unit, a label is its patient's, and says nothing of one image.
    return cohort if cohort.unit else files.without_contradictions(cohort, problems)


def assess(
    whole: Cohort, data: Data, problems: Problems, *, seed: int, purpose: Purpose, lock: Lock | None
) -> Checked:
    """Settle the test set, the disease class and the folds of images that can be read."""
    own_folds, copies = bool((whole.folds != NO_FOLD).any()), files.copies_in(whole)
    with_copies = set(compress(whole.names, np.bincount(copies)[copies] > 1))
    whole = files.with_copies_together(whole, copies, problems)
    # A model that is tested knows what it has seen, so all of a marked test set is offered to it.
    is_offered = purpose == "evaluate" and whole.locked.any()
    if len(whole) and not is_offered and (lock or data.test_fraction or whole.locked.any()):
        whole = with_test_set(whole, data, lock or Lock(), problems)
    side = ~whole.locked
    reason = "of the test set, kept for `pcsearch unlock` or `evaluate`"
    if purpose == "evaluate" and whole.locked.any():
        side, reason = whole.locked, "outside the test set"
    problems.leave_out("image", reason, list(compress(whole.names, ~side)))
    cohort = whole if side.all() else whole.subset(side)

    folds, shortcuts = np.full(len(cohort), NO_FOLD), list[Shortcut]()
    if rules.is_sound(cohort, data, purpose, problems) and purpose == "cross-validate":
        folds = settled_folds(cohort, data.folds, seed, problems)
    positive = None if purpose == "evaluate" else rules.positive_class(cohort, data, problems)
    cohort = replace(cohort, folds=folds, positive=positive, locked=np.zeros(len(cohort), bool))
    if (folds != NO_FOLD).any():
        check_spread(cohort, problems)
        shortcuts = [] if problems.errors else find_shortcuts(cohort)
    problems.warnings += [str(shortcut) for shortcut in shortcuts if shortcut.flagged]

    every_fold = np.full(len(whole), NO_FOLD)
    every_fold[side] = folds
    census = Census.of(cohort).changed(
        locked=int((~side).sum()),
        copies=len(with_copies.intersection(cohort.names)),
        own_folds=own_folds,
        left_out=list(map(str, problems.account.left_out)),
        problems=problems.warnings,
        shortcuts=shortcuts,
    )
    return Checked(
        data, replace(whole, folds=every_fold, positive=positive), cohort, census, problems
    )
