"""However a cohort is written out, each command's reading of it stops or agrees with the truth."""

import random
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

from pcsearch import InputError, check
from pcsearch.config.task import Task
from pcsearch.data.combining import combine
from pcsearch.data.importing import cohort_to_predict
from pcsearch.data.pixels import scanning
from pcsearch.data.roster import Lock
from pcsearch.data.splitting.locks import met_by
from pcsearch.data.text import determines, is_one_to_one
from pcsearch.data.training_record import TrainingRecord
from tests.data.cohorts import MOST_IMAGES, draw_truth, write
from tests.helpers import save, tissue


@contextmanager
def pool_in(folder):
    """Distinct images, which are decoded once and not searched for copies, to save time."""
    files = [Path(folder, f"{number}.png") for number in range(MOST_IMAGES)]
    for number, file in enumerate(files):
        save(file, tissue(number))
    known = {image.path.stat().st_ino: image for image in scanning.scan(files)}

    def scan(paths):
        return [replace(known[path.stat().st_ino], path=path) for path in paths]

    with (
        mock.patch("pcsearch.data.checks.files.scan", scan),
        mock.patch.object(scanning, "find_copies", lambda signatures: np.arange(len(signatures))),
    ):
        yield Path(folder)


def reading_for_run(written, folder):
    """`check`, `run`, `cv` and `train`, and the table of samples that `check` writes."""
    checked = check(written.data.changed(folds=2))
    cohort = checked.require_usable()
    true = [written.files[name] for name in cohort.names]
    people = [image.person for image in true]
    assert set(true) == {i for i in written.files.values() if i.person not in written.unlabelled}
    assert cohort.cells("label") == [image.label for image in true]
    if checked.census.has_patients:
        assert is_one_to_one(people, cohort.cells("patient"))
        assert determines(people, cohort.folds.tolist())
    else:
        assert not written.readable
    checked.save(folder / "samples.csv")
    again = check(folder / "samples.csv")
    assert not again.problems.errors and again.cohort.fingerprint() == cohort.fingerprint()
    assert again.cohort.cells("patient") == cohort.cells("patient")
    return cohort


def reading_for_predict(written):
    cohort = cohort_to_predict(written.data.changed(unit="patient"), Task(label=None, classes=()))
    people = [written.files[name].person for name in cohort.names]
    assert len(cohort) == len(written.files)
    assert is_one_to_one(people, cohort.sample_of_image.tolist())


def reading_for_a_test(old, old_people, written, command):
    """A score is never said to be on new patients if one of them was trained on."""
    new = check(written.data, purpose="evaluate").require_usable()
    person_of = {d: written.files[n].person for d, n in zip(new.digests, new.names, strict=True)}
    if command == "evaluate":
        tested = new.subset(~TrainingRecord.of(old).rows_in(new, "yes"))
    else:
        both, lock = combine(old, new, written.data), Lock().with_sides_of(old)
        tested = both.subset(~met_by(lock.searched, lock, both, written.data))
    if "patient" in old.roles and all(tested.cells("patient")):
        assert old_people.isdisjoint(person_of[digest] for digest in tested.digests)


def outcomes(seed, folder, pool):
    """The layout's kind, whether it is readable, and by command whether it stopped."""
    rng = random.Random(seed)
    truth = draw_truth(rng)
    # Four patients are new, and the first comes back with another slide.
    later = [i for i in truth.images if i.person % 4 == 3 or (i.person, i.slide) == (0, 1)]
    first = write(truth, [i for i in truth.images if i not in later], folder / "a", pool, rng)
    second = write(truth, later, folder / "b", pool, rng)
    stopped = {}

    def attempt(command, read, *arguments):
        try:
            stopped[command] = ""
            return read(*arguments)
        except InputError as error:
            stopped[command] = str(error)

    attempt("predict", reading_for_predict, first)
    if (old := attempt("run", reading_for_run, first, folder)) is not None:
        people = {first.files[name].person for name in old.names}
        for command in ("evaluate", "update"):
            attempt(command, reading_for_a_test, old, people, second, command)
    return first.kind, first.readable, stopped


def test_every_reading_stops_or_is_true_and_most_do_not_stop():
    with pool_in("pool") as pool:
        results = [outcomes(n, Path(str(n)), pool) for n in range(60)]
    stops = [bool(stopped["run"]) for _, readable, stopped in results if readable]
    assert sum(stops) <= 0.1 * len(stops)
