from dataclasses import replace

import pytest

from pcsearch import Data, InputError, check
from pcsearch.data.combining import combine
from pcsearch.data.roster import Lock, Roster
from tests.helpers import write_images


def sides(lock=None, **options):
    """The searched images, the locked ones, and the lock that a study of them would keep."""
    whole = check(Data(path="data", folds=2, **options), lock=lock).whole
    return whole.searched(), whole.subset(whole.locked), (lock or Lock()).with_sides_of(whole)


def patients(cohort):
    return set(cohort.cells("patient"))


def test_a_lock_holds_when_data_is_added():
    write_images("data", count=21)
    searched, locked, lock = sides(test_fraction=0.4)
    assert set(lock.locked.digests) == set(locked.digests)
    write_images("data", count=60)
    more_searched, more_locked, lock = sides(lock, test_fraction=0.4)
    assert set(more_locked.names) > set(locked.names)
    assert set(more_searched.names) > set(searched.names)
    assert not patients(more_searched) & patients(more_locked) and len(more_locked) == 24
    assert sides(lock)[1].names == more_locked.names


def test_a_searched_image_is_never_locked():
    write_images("data", count=20)
    first, _, lock = sides()
    with pytest.raises(InputError, match="searched all of these"):
        sides(lock, test_fraction=0.2)
    write_images("data", count=40)
    locked = sides(lock, test_fraction=0.2)[1]
    assert len(locked) == 8 and not set(locked.names) & set(first.names)


def test_a_patient_keeps_their_side_without_their_first_images():
    table = write_images("data", count=40) / "labels.csv"
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *rows[::2]]))
    searched, locked, lock = sides(test_fraction=0.2)
    table.write_text("\n".join([header, *rows[1:30:2]]))
    now_searched, now_locked, _ = sides(lock, test_fraction=0.5)
    assert patients(now_locked) <= patients(locked)
    assert patients(now_searched) <= patients(searched)


def test_a_group_on_both_sides_stops():
    write_images("data", count=20)
    first, second = (Roster(digests=[digest]) for digest in sides()[0].digests[:2])
    with pytest.raises(InputError, match=r"cancer/002\.png, cancer/003\.png"):
        sides(Lock(locked=first, searched=second))


def test_new_patients_join_no_old_group_however_those_are_numbered():
    old = check(write_images("old", count=8), purpose="train").cohort
    new = check(write_images("new", count=8, first=100), purpose="train").cohort
    both = combine(replace(old, groups=old.groups + len(old)), new, Data())
    assert len(set(both.groups)) == 8
