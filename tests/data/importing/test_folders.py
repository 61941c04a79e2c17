from collections import Counter
from pathlib import Path

import pytest

from pcsearch import Data, InputError, check
from pcsearch.data.importing.folders import compile_pattern
from tests.helpers import save, tissue

BREAKHIS = "{label}/SOB/*/*/*/SOB_*-{patient}-{magnification}-*.png"


def write(layout, classes=("normal", "cancer")):
    for number in range(24):
        place = layout.format(
            label=classes[number % 2],
            patient=number // 4,
            power=("40X", "100x")[number // 2 % 2],
            split=("Train", "test")[number >= 20],
        )
        save(f"data/{place}/{number}.png", tissue(number))


@pytest.mark.parametrize("classes", [("normal", "cancer"), ("stroma", "mucosa")])
@pytest.mark.parametrize(
    "layout",
    [
        "{label}/{power}/patient_{patient}",
        "{power}/00{patient}/{label}",
        "all/H23-{patient}/{label}/{power}",
        "{label}/case {patient}/{power}/images",
    ],
)
def test_class_patient_and_magnification_folders_in_any_order(layout, classes):
    write(layout, classes)
    summary = check("data").summary()
    assert summary["classes"] == dict.fromkeys(classes, 12) and summary["problems"] == []
    assert (summary["groups"], summary["magnifications"]) == (6, {"100x": 12, "40x": 12})


@pytest.mark.parametrize("layout", ["{split}/{label}", "{label}/{split}"])
def test_a_test_folder_is_no_class_and_is_kept_for_evaluation(layout):
    write(layout)
    assert check("data").cohort.class_counts == {"cancer": 10, "normal": 10}
    assert check("data", purpose="evaluate").cohort.class_counts == {"cancer": 2, "normal": 2}
    assert len(check(Data(path="data", where={"split": "test"})).cohort.names) == 4


def test_train_and_test_folders_alone_are_not_classes():
    write("{split}")
    with pytest.raises(InputError, match="one folder for each class"):
        check("data")


def test_an_unclear_layout_asks_for_a_pattern():
    write("grade{label}/H{patient}", classes="12")
    with pytest.raises(InputError, match="--pattern"):
        check("data")
    summary = check(Data(path="data", pattern="grade{label}/{patient}/*")).summary()
    assert (summary["classes"], summary["groups"]) == ({"1": 12, "2": 12}, 6)


def test_named_patients_under_numbered_classes_are_not_taken_for_classes():
    for number, name in enumerate(["ana", "bia", "caio", "davi"]):
        save(f"data/grade{number % 2}/{name}/0.png", tissue(number))
    with pytest.raises(InputError, match="--pattern"):
        check("data")


def test_litter_is_ignored_and_a_link_loop_ends():
    write("{label}")
    for name in (".DS_Store", "normal/._1.jpg", "normal/Thumbs.db", "__MACOSX/normal/1.png"):
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_text("litter")
    Path("data/normal/loop").symlink_to("..")
    summary = check("data").summary()
    assert (summary["images"], summary["problems"]) == (24, [])


def test_a_pattern_reads_all_of_breakhis(shared):
    pattern = compile_pattern(BREAKHIS)
    rows = [pattern.search(path) for path in (shared / "breakhis-paths.txt").read_text().split()]
    assert Counter(row["label"] for row in rows) == {"benign": 2480, "malignant": 5429}
    powers = Counter(row["magnification"] for row in rows)
    assert powers == {"40": 1995, "100": 2081, "200": 2013, "400": 1820}
    # The set has 82 patient folders; one patient has two tumour types.
    assert len({row["patient"] for row in rows}) == 81
