"""`--update`: a new study of an old one's images and some more, after a true test on those."""

import logging
import re
from dataclasses import dataclass, replace
from itertools import count
from typing import TYPE_CHECKING, Self

from pcsearch.data.checks import Checked, assess, usable_images
from pcsearch.data.cohort import Cohort
from pcsearch.data.combining import combine, relinked
from pcsearch.data.importing import read_cohort
from pcsearch.data.problems import Problems
from pcsearch.data.samples import bag_digest
from pcsearch.data.source import Data
from pcsearch.data.splitting.locks import met_by
from pcsearch.errors import InputError, listing
from pcsearch.evaluation.held_out import HeldOut
from pcsearch.search.inheriting import Inheritance
from pcsearch.search.planning import StudyPlan
from pcsearch.search.request import Request
from pcsearch.study.cohorts import opened, stored_cohort
from pcsearch.study.locations import TABLE_FILE
from pcsearch.study.recommending import recommended, task_of
from pcsearch.study.rescoring import UPDATE_ANSWERS
from pcsearch.study.storage import Study

if TYPE_CHECKING:
    from pcsearch.features.extractor import Extractor

# They say how the first images were split, which is now settled.
_SPLITTING = {"folds": None, "fold_column": None, "test_fraction": None}
logger = logging.getLogger("pcsearch")


@dataclass(frozen=True)
class Update:
    """`old` is the earlier study's cohort. `checked` has the images that `more` read too."""

    request: Request
    inheritance: Inheritance
    old: Cohort
    more: Data
    checked: Checked

    @classmethod
    def of(cls, request: Request) -> Self:
        _refuse_other_options(request)
        earlier = request.location.open(request.study)
        if earlier.best() is None:
            raise InputError(f"--update: no trial of {earlier.name!r} has finished. Run it first.")
        given, settings, problems = request.source.given(), earlier.settings, Problems()
        more = earlier.source(settings.first_read).changed(
            **_SPLITTING, image_column=None, same_patients=None
        )
        more = more.changed(**given)
        new = read_cohort(more, "train", problems, task_of(earlier), inherited="where" not in given)
        new = usable_images(new, more, problems)
        problems.errors += problems.questions.values()
        logger.info(problems.account.text(used=len(new)))
        problems.report()

        old = opened(earlier, relinked(stored_cohort(earlier), new))
        both = combine(old, new, more)
        if len(both) == len(old):
            raise InputError(
                f"--update: {earlier.name!r} has all of these images already. Check --data."
            )
        if not task_of(earlier).has_classes(both.classes):
            raise InputError(
                f"The study tells {listing(settings.classes)} apart, and with the new images "
                f"there are {listing(both.classes)}. Mend their labels, or use --merge or --where."
            )
        inheritance = Inheritance.of(earlier)
        options = more.changed(positive=settings.positive, group=more.group or "none")
        checked = assess(
            both, options, Problems(), seed=0, purpose="cross-validate", lock=inheritance.lock
        )
        checked.problems.report()
        logger.info(f"{checked.cohort}.")
        return cls(request, inheritance, old, more, checked)

    def plan(self) -> StudyPlan:
        """The plan for the first of mine-2, mine-3… that is free, or that this update began."""
        earlier, location = self.inheritance.study, self.request.location
        settings, stem, first = earlier.settings, earlier.name, 2
        if settings.first_read and (match := re.fullmatch(r"(.+)-(\d+)", stem)):
            stem, first = match[1], int(match[2]) + 1
        names = (f"{stem}-{number}" for number in count(first))
        while (study := location.find(name := next(names))) and not self._is_this(study):
            continue
        logger.info(
            f"The study {earlier.name!r} stays as it is. With the new images it is {name!r}."
        )
        if study:
            return StudyPlan.resuming(self.request, study, Data())
        unit = self.checked.cohort.unit
        table = self.checked.for_table(location.folder(name) / TABLE_FILE).changed(group=None)
        kept = {
            name: getattr(settings, name) for name in ("effort", "seed", "objective", "weights")
        }
        terms = (
            kept
            | self.request.terms(unit)
            | {"data": table.absolute(), "first_read": self.more.absolute()}
        )
        request = replace(
            self.request, baselines=self.request.baselines or ",".join(settings.baselines) or "none"
        )
        return StudyPlan.starting(request, name, self.checked, terms, self.inheritance)

    def _is_this(self, study: Study) -> bool:
        samples = self.checked.cohort.samples
        ours = sorted(zip(map(bag_digest, samples.bags), samples.labels.tolist(), strict=True))
        theirs = sorted(zip(study.sample_digests, study.samples.labels.tolist(), strict=True))
        return study.settings.start_from == self.inheritance.study.name and ours == theirs

    def test_present_model(self, extractor: "Extractor", study: Study) -> None:
        """Train what the earlier study recommends on its own images, and score the new patients."""
        from pcsearch.training.fitting import fit_once

        cohort, lock = self.checked.cohort, self.inheritance.lock
        new = cohort.subset(~met_by(lock.searched, lock, cohort, self.more))
        if not len(new):
            logger.warning(
                "Every new image is of a patient who was met before, so there is no test."
            )
        elif UPDATE_ANSWERS not in study.outcomes():
            candidate = recommended(self.inheritance.study).candidate()
            fitted = fit_once(extractor, candidate, self.old.searched().samples)
            probabilities = fitted.probabilities_of(new.samples.bags)
            answers = HeldOut.of(new, cohort.classes, probabilities, probabilities.argmax(1))
            study.record(UPDATE_ANSWERS, answers.model_dump(mode="json"))


def _refuse_other_options(request: Request) -> None:
    given = request.source.given()
    if "path" not in given:
        raise InputError("--update needs the new images. Give them with --data.")
    fixed = [name for name in (*_SPLITTING, "unit", "positive") if name in given]
    if request.start_from or fixed:
        flag = "--" + (fixed[0] if fixed else "start_from").replace("_", "-")
        raise InputError(f"--update takes that from the study which it updates. Drop {flag}.")
