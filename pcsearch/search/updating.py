"""`--update`: a new study of an old one's images and some more, after a true test on those.

Both sets are listed in one table in the new study's folder, with each old patient's fold. From
there on, it is a study with folds of its own that starts from another.
"""

import logging
import re
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from pcsearch.data.checking import check
from pcsearch.data.combining import Combined, combine
from pcsearch.data.dataset import Dataset
from pcsearch.data.samples import Samples, bag_digest
from pcsearch.data.source import Lock, folded
from pcsearch.data.splitting.splits import extend_folds
from pcsearch.errors import InputError, count_of, listing
from pcsearch.evaluation.held_out import HeldOut
from pcsearch.search.inheriting import Inheritance
from pcsearch.search.opening import Request
from pcsearch.study.locations import StudyLocation
from pcsearch.study.recommending import recommended
from pcsearch.study.rescoring import UPDATE_ANSWERS, update_scores
from pcsearch.study.storage import Study

if TYPE_CHECKING:
    from pcsearch.features.extractor import Extractor

TABLE_FILE = "images.csv"
# They say how the first images were split, which is now settled.
_SPLITTING = {"folds": None, "fold_column": None, "test_fraction": None, "lock": None}

logger = logging.getLogger("pcsearch")


@dataclass(frozen=True)
class Update:
    """`request` is for the new study. `searched` holds the digests of the earlier one's images."""

    earlier: Study
    request: Request
    searched: frozenset[str]

    @classmethod
    def prepare(cls, location: StudyLocation, request: Request) -> "Update":
        _refuse_other_options(request)
        earlier = location.open(request.name)
        settings = earlier.settings
        if earlier.best() is None:
            raise InputError(f"--update: no trial of {earlier.name!r} has finished. Run it first.")
        lock = Inheritance.of(earlier).lock
        first_read = settings.first_read or settings.data
        more = first_read.changed(**_SPLITTING, image_column=None, same_patients=None)
        more = more.changed(**request.source.given())
        both = combine(settings.data, more, lock, positive=settings.positive)
        searched = _searched_images(earlier, both, lock)
        folds = _folds(earlier, both, lock, searched)
        name = _next_name(location, earlier, both.text(folds))
        table = (location.folder(name) / TABLE_FILE).resolve()
        both.write(table, folds)
        logger.info(
            f"The study {earlier.name!r} stays as it is. With the new images it is {name!r}."
        )
        kept = {"effort": settings.effort, "seed": settings.seed, "objective": settings.objective}
        following = replace(
            request,
            name=name,
            source=both.data(table).changed(fold_column="fold"),
            terms=kept | request.terms | {"first_read": more.absolute()},
            baselines=request.baselines or ",".join(settings.baselines) or "none",
            start_from=earlier.name,
            weights=request.weights or settings.weights,
        )
        return cls(earlier, following, searched)

    def test_present_model(self, extractor: "Extractor", study: Study, dataset: Dataset) -> None:
        """Train what the earlier study recommends on its own images, and score the new patients."""
        from pcsearch.training.fitting import fit_once

        is_old = np.array([image.digest in self.searched for image in dataset.images])
        is_new = ~np.isin(dataset.groups, dataset.groups[is_old])
        if not is_new.any():
            logger.warning("Every new image is of a patient who was searched, so there is no test.")
            return
        if UPDATE_ANSWERS not in study.outcomes():
            old, new = (dataset.subset(np.flatnonzero(rows)).samples for rows in (is_old, is_new))
            old = replace(old, labels=self._labels_as_they_were(old))
            fitted = fit_once(extractor, recommended(self.earlier).candidate(), old)
            probabilities = fitted.probabilities_of(new.bags)
            answers = HeldOut(
                classes=dataset.classes,
                labels=new.labels.tolist(),
                groups=new.groups.tolist(),
                probabilities=probabilities.tolist(),
                answers=probabilities.argmax(1).tolist(),
                left_out=[],
                patient_ids=dataset.group_column is not None,
                synthetic=dataset.synthetic,
                unit=dataset.unit,
                group_column=dataset.group_column,
            )
            study.record(UPDATE_ANSWERS, answers.model_dump(mode="json"))
        logger.info(update_sentence(study))

    def _labels_as_they_were(self, old: Samples) -> np.ndarray:
        stored = self.earlier.images
        label_of = dict(zip(stored.digests, stored.labels.tolist(), strict=True))
        pairs = zip(old.bags, old.labels.tolist(), strict=True)
        return np.array([label_of.get(bag_digest(bag), label) for bag, label in pairs])


def update_sentence(study: Study) -> str | None:
    """None unless the study is an update that had new patients."""
    if (scores := update_scores(study)) is None:
        return None
    tested = count_of(scores["images"], f"new {study.settings.sample_noun}")
    return (
        f"A true test: the model of {study.settings.start_from!r}, on {tested} that it had not "
        f"seen, scored {scores['metric']} {100 * scores['f1']:.1f} (95% interval "
        f"{100 * scores['low']:.1f} to {100 * scores['high']:.1f})."
    )


def _refuse_other_options(request: Request) -> None:
    given = request.source.given()
    if "path" not in given:
        raise InputError("--update needs the new images. Give them with --data.")
    fixed = [name for name in (*_SPLITTING, "unit", "positive") if name in given]
    if request.start_from or fixed:
        flag = "--" + (fixed[0] if fixed else "start_from").replace("_", "-")
        raise InputError(f"--update takes that from the study which it updates. Drop {flag}.")


def _searched_images(earlier: Study, both: Combined, lock: Lock) -> frozenset[str]:
    settings = earlier.settings
    searched = set(earlier.images.digests)
    if settings.unit:
        # Its history also holds what earlier studies searched or unlocked.
        searched = set(settings.history.searched if settings.history else ())
        searched -= set(settings.data.lock.locked if settings.data.lock else ())
        searched &= set(both.digests)
    present = set(both.digests)
    if not settings.unit and (gone := searched - present):
        names = [
            n
            for n, d in zip(earlier.images.names, earlier.images.digests, strict=True)
            if d in gone
        ]
        raise InputError(
            f"The study {earlier.name!r} searched images that are gone or changed: "
            f"{listing(names)}. Restore them, or start afresh with --study NAME --start-from "
            f"{earlier.name}."
        )
    if present <= {*lock.searched, *lock.locked}:
        raise InputError(
            f"--update: {earlier.name!r} has all of these images already. Check --data."
        )
    return frozenset(searched)


def _folds(earlier: Study, both: Combined, lock: Lock, searched: frozenset[str]) -> dict[str, int]:
    """By each searched image's path."""
    with TemporaryDirectory() as scratch:
        table = Path(scratch, TABLE_FILE)
        both.write(table, {})
        dataset = check(both.data(table).changed(lock=lock, positive=None), purpose="train")
    if dataset.problems.errors:
        dataset.problems.report()
    known = list(map(folded, earlier.settings.classes))
    if list(map(folded, dataset.classes)) != known:
        raise InputError(
            f"The study tells {listing(earlier.settings.classes)} apart, and with the new images "
            f"there are {listing(dataset.classes)}. Mend their labels, or use --merge or --where."
        )
    old_rows = np.flatnonzero([image.digest in searched for image in dataset.images])
    old = dataset.subset(old_rows)
    fold_of = dict(zip(earlier.images.digests, earlier.images.folds.tolist(), strict=True))
    digests = [bag_digest(bag) for bag in old.samples.bags]
    if changed := [n for n, d in zip(old.samples.names, digests, strict=True) if d not in fold_of]:
        raise InputError(
            f"These have lost images since {earlier.name!r} searched them: {listing(changed)}. "
            "Restore them."
        )
    folds = np.full(len(dataset.names), -1)
    folds[old_rows] = np.array([fold_of[digest] for digest in digests])[old.sample_of_image]
    # A bag counts once. Any of its images may be the one that has a fold.
    by_sample = np.full(len(dataset.first_images), -1)
    np.maximum.at(by_sample, dataset.sample_of_image, folds)
    samples = dataset.samples
    extended = extend_folds(samples.labels, samples.groups, by_sample)[dataset.sample_of_image]
    if len(moved := np.flatnonzero((folds >= 0) & (folds != extended))):
        joined = np.flatnonzero(dataset.groups == dataset.groups[moved[0]])
        raise InputError(
            "A new image is a copy, or has an id, that joins patients of different folds: "
            f"{listing(dataset.names[row] for row in joined)}. Remove it, or mend its id."
        )
    return dict(zip(dataset.names, extended.tolist(), strict=True))


def _next_name(location: StudyLocation, earlier: Study, table: str) -> str:
    """mine-2, mine-3 and so on: the first that is free, or that this same update began."""
    stem, first = earlier.name, 2
    if earlier.settings.first_read and (match := re.fullmatch(r"(.+)-(\d+)", stem)):
        stem, first = match[1], int(match[2]) + 1
    for number in count(first):
        name = f"{stem}-{number}"
        study, file = location.find(name), location.folder(name) / TABLE_FILE
        if study is None:
            return name
        is_this = file.is_file() and file.read_bytes().decode("utf-8-sig") == table
        if is_this and study.settings.start_from == earlier.name:
            return name
    raise AssertionError
