"""A study's images, from the table of samples that it stored."""

import logging
from dataclasses import replace

from pcsearch.data.checks.files import with_images
from pcsearch.data.cohort import Cohort
from pcsearch.data.problems import Problems, with_names
from pcsearch.data.splitting.folds import without_fold
from pcsearch.errors import InputError, listing
from pcsearch.study.earlier_cohort import earlier_cohort
from pcsearch.study.schema import COHORTS
from pcsearch.study.settings import checksums
from pcsearch.study.storage import INNER_MARK, Study
from pcsearch.study.stored_cohort import from_stored

logger = logging.getLogger("pcsearch")


def stored_cohort(study: Study) -> Cohort:
    """Every image of the study, its test set included. No file is opened."""
    settings = study.settings
    if settings.stores_cohort:
        (row,) = study.database.execute(COHORTS.select().filter_by(study=study.key))
        cohort = from_stored(row.content, [study.folder.resolve(), settings.folder or study.folder])
    else:
        cohort = earlier_cohort(study, study.source())
    return replace(cohort, positive=settings.positive)


def searched_cohort(study: Study) -> Cohort:
    """The images that the study scores its trials on."""
    if (fold := study.settings.outer_fold) is not None:
        outer = Study(study.database, study.key.rpartition(INNER_MARK)[0], study.folder)
        return inner_cohort(study, without_fold(searched_cohort(outer), fold, study.settings.seed))
    _warn_of_changed_tables(study)
    return opened(study, stored_cohort(study).searched())


def inner_cohort(inner: Study, cohort: Cohort) -> Cohort:
    """The images of a nested study's inner search, in the folds that it stored."""
    return replace(cohort, folds=inner.samples.folds[cohort.sample_of_image])


def opened(study: Study, cohort: Cohort) -> Cohort:
    """The cohort with its images, which must be as the study found them."""
    readable = with_images(cohort, Problems())
    present = set(zip(readable.names, readable.digests, strict=True))
    pairs = zip(cohort.names, cohort.digests, strict=True)
    if lost := [name for name, digest in pairs if (name, digest) not in present]:
        message = (
            f"These images of the study {study.name!r} are gone or changed, below {cohort.root}. "
            f"Restore them. If they have moved, say where with `pcsearch run --study {study.name} "
            "--trials 0 --data PATH`:"
        )
        raise InputError(with_names(message, lost))
    return readable


def sample_columns(study: Study) -> dict[str, list[object]]:
    """Each sample's name, label, patient and fold, under the user's own headings."""
    census, samples = study.settings.census, study.samples
    cells: dict[str, list[object]] = {
        census.unit or "image": list(samples.names),
        "label": [samples.classes[label] for label in samples.labels],
    }
    if census.id_column and census.id_column not in cells:
        ids = census.sample_ids
        if not ids:  # format 1 stored only numbers for them
            cohort = stored_cohort(study).searched()
            ids = cohort.of_samples(cohort.id_column)
        if ids:
            cells[census.id_column] = list(ids)
    return cells | {"fold": samples.folds.tolist()}


def _warn_of_changed_tables(study: Study) -> None:
    stored = {
        study.located(path).resolve(): own for path, own in study.settings.tables.items() if own
    }
    now = checksums(path for path in stored if path.is_file())
    if changed := [path for path, checksum in now.items() if checksum != stored[path]]:
        logger.warning(
            f"{listing(changed)} has changed, and the study goes on with the samples that it "
            f"stored. `pcsearch run --study {study.name} --trials 0` takes in new columns, and "
            "says what to do about other changes."
        )
