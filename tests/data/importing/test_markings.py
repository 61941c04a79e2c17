import shutil
from pathlib import Path

import pytest

from pcsearch import InputError
from tests.data.layouts import errors, left_out, read, usable, write


def sizes(**options):
    searched = usable(**options)
    return (
        len(searched.cohort.names),
        searched.census.locked,
        len(read(purpose="evaluate", **options).cohort.names),
    )


@pytest.mark.parametrize(
    ("column", "rest", "test"),
    [
        ("set", "train", "Test"),
        ("Subset", "development", "hold-out"),
        ("holdout", "no", "yes"),
        ("is_test", "", "x"),
        ("is_train", "TRUE", "FALSE"),
        ("role", "training", "testing"),
        ("fold", "train", "test"),
    ],
)
def test_a_marked_test_set_is_locked(column, rest, test):
    write(
        header=f"image,label,{column}", row=lambda n, path: f"{path},{n % 2},{(rest, test)[n > 17]}"
    )
    assert sizes() == (18, 6, 6)


@pytest.mark.parametrize("cell", ["{path}", "{n}"])
def test_a_test_folder_beside_a_table_is_locked(cell):
    write("{split}/{n}.png", "image,label", cell + ",{label}")
    assert sizes() == (18, 6, 6)
    assert len(read(where={"split": "test"}).cohort.names) == 6


def test_a_train_table_and_a_test_table():
    write(header="image,label", row="{path},{label}")
    header, *rows = Path("data/labels.csv").read_text().splitlines()
    Path("data/labels.csv").unlink()
    Path("data/train.csv").write_text("\n".join([header, *rows[:18]]))
    Path("data/test.csv").write_text("\n".join([header, *rows[18:]]))
    assert sizes() == (18, 6, 6)


def test_draws_that_where_chooses_between_are_no_marking():
    def row(n, path):
        return f"{path},{n % 2},{('search', 'test')[n > 17]},{('search', 'test')[n < 6]}"

    write(header="image,label,draw0,draw1", row=row)
    assert sizes(where={"draw0": "search"}) == (18, 0, 18)
    table = Path("data/labels.csv")
    table.write_text(table.read_text().replace("search", "train"))
    with pytest.raises(InputError, match="--where 'draw0!='"):
        read()
    assert sizes(where={"draw0!=": ""}) == (18, 6, 6)


def test_a_patient_or_copy_that_was_searched_is_no_test_image():
    write("{split}/{label}/patient_{p}/{k}.png")
    Path("data/test/normal/patient_6").rename("data/test/normal/patient_0")
    shutil.copy("data/train/cancer/patient_1/0.png", "data/test/cancer/patient_7/0.png")
    assert "No test image is left" in errors()
    assert read(same_patients="no").census.locked == 3
    assert errors(where={"split!": "test"}) == ""
    Path("data/test/cancer/patient_7/0.png").unlink()
    searched = usable()
    assert left_out(searched)["of the test split whose patient or copy is also outside it"] == 3
    assert searched.census.locked == 2


def test_fold_folders_are_the_folds():
    write("Fold {k}/{label}/{n}.png")
    checked = usable(folds=None)
    assert checked.cohort.group_column is None
    assert checked.cohort.folds.tolist() == [int(name[5]) for name in checked.cohort.names]
    assert set(read(fold_column="none").cohort.folds) == {0, 1}


def test_folds_that_each_hold_all_the_images():
    write("fold{k}/test/{label}/{n}.png")
    for fold, other in ((0, 1), (1, 2), (2, 0)):
        shutil.copytree(f"data/fold{other}/test", f"data/fold{fold}/train")
    checked = usable(folds=3)
    assert (len(checked.cohort.names), checked.census.locked, set(checked.cohort.folds)) == (
        24,
        0,
        {0, 1, 2},
    )
