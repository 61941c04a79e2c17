import pytest

from pcsearch import Data, InputError, check
from pcsearch.data.source import Lock
from tests.helpers import write_images


def sides(**options):
    data = Data(path="data", folds=2, **options)
    return check(data), check(data, purpose="evaluate")


def test_a_lock_holds_when_data_is_added():
    write_images("data", count=21)
    searched, locked = sides(test_fraction=0.4)
    assert set(searched.lock.locked) == {image.digest for image in locked.images}
    write_images("data", count=60)
    more_searched, more_locked = sides(test_fraction=0.4, lock=searched.lock)
    assert set(more_locked.names) > set(locked.names)
    assert set(more_searched.names) > set(searched.names)
    assert not set(more_searched.group_names) & set(more_locked.group_names)
    assert more_searched.locked == len(more_locked.names) == 24
    assert sides(lock=more_searched.lock)[1].names == more_locked.names


def test_a_searched_image_is_never_locked():
    write_images("data", count=20)
    first = check("data")
    assert first.lock is None
    lock = Lock(searched=[image.digest for image in first.images])
    with pytest.raises(InputError, match="searched all of these"):
        sides(test_fraction=0.2, lock=lock)
    write_images("data", count=40)
    locked = sides(test_fraction=0.2, lock=lock)[1]
    assert len(locked.names) == 8 and not set(locked.names) & set(first.names)


def test_a_patient_keeps_their_side_without_their_first_images():
    table = write_images("data", count=40) / "labels.csv"
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *rows[::2]]))
    searched, locked = sides(test_fraction=0.2)
    table.write_text("\n".join([header, *rows[1:30:2]]))
    now_searched, now_locked = sides(test_fraction=0.5, lock=searched.lock)
    assert set(now_locked.group_names) <= set(locked.group_names)
    assert set(now_searched.group_names) <= set(searched.group_names)


def test_a_group_on_both_sides_stops():
    write_images("data", count=20)
    first, second = check("data").images[:2]
    with pytest.raises(InputError, match=r"cancer/002\.png, cancer/003\.png"):
        sides(lock=Lock(locked=[first.digest], searched=[second.digest]))
