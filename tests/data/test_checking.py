import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pcsearch import Data, InputError, check
from pcsearch.data.demo import demo_data
from pcsearch.data.diseases import disease_class
from pcsearch.data.source import parse_merges
from tests.helpers import save, tissue, write_images


def errors(data):
    return "\n".join(check(data).problems.errors)


def with_column(name, values):
    table = write_images("data", count=20) / "labels.csv"
    lines = table.read_text().splitlines()
    table.write_text("\n".join(f"{a},{b}" for a, b in zip(lines, [name, *values], strict=True)))


@pytest.mark.parametrize(
    ("classes", "disease"),
    [
        (("Cancer", "normal"), "Cancer"),
        (("benign", "malignant"), "malignant"),
        (("non-tumor", "tumor"), "tumor"),
        (("abnormal", "normal"), "abnormal"),
        (("no_cancer", "cancer"), "cancer"),
        (("adenocarcinoma", "squamous carcinoma"), None),
        (("cancer", "normal", "stroma"), None),
        (("cancer-free", "non-small cell carcinoma"), "non-small cell carcinoma"),
        (("TumorFree", "tumor"), "tumor"),
        (("negative for malignancy", "malignant"), "malignant"),
        (("noncancerous", "cancerous"), "cancerous"),
        (("benign tumor", "malignant tumor"), "malignant tumor"),
        (("non-invasive carcinoma", "invasive carcinoma"), None),
        (("non-keratinizing", "keratinizing carcinoma"), None),
        (("normal-like carcinoma", "basal carcinoma"), None),
        (("tumor-free", "normal"), None),
        (("posterior", "normal"), None),
    ],
)
def test_the_disease_class(classes, disease):
    assert disease_class(classes) == disease


def test_patients_share_a_fold_by_default(cohort):
    assert len(set(zip(cohort.cells("patient"), cohort.folds, strict=True))) == 15


def test_a_patient_outranks_a_slide():
    with_column("slide", range(20))
    assert check("data").summary()["groups"] == 10
    assert check(Data(path="data", group="slide")).summary()["groups"] == 20


def test_copies_share_a_fold_even_without_groups(tmp_path):
    demo_data(tmp_path / "demo")
    for label in ("normal", "cancer"):
        for number in range(6):
            save(
                f"data/{label}/{number}.png",
                Image.open(f"demo/{label}/synthetic_40x_0{number}.png"),
            )
    original = Image.open("data/cancer/0.png")
    save("data/cancer/copy-same.tif", original)
    save("data/cancer/copy-turned.jpg", original.rotate(90), quality=70)
    save("data/cancer/copy-flipped.png", original.transpose(Image.FLIP_LEFT_RIGHT))
    save("data/cancer/copy-larger.jpg", original.resize((400, 300)))
    summary = check(Data(path="data", group="none")).summary()
    assert (summary["images"], summary["groups"], summary["copies"]) == (16, 12, 5)
    assert len({f for n, f in summary["folds"].items() if "copy" in n or n == "cancer/0.png"}) == 1


def test_identical_images_with_opposite_labels_are_named_and_left_out():
    write_images("data")
    Path("data/labels.csv").unlink()
    shutil.copy("data/normal/000.png", "data/cancer/twin.png")
    checked = check("data")
    assert len(checked.cohort.names) == 29
    assert "cancer/twin.png (cancer) = normal/000.png (normal)" in checked.problems.warnings[0]


def test_too_little_data_says_what_would_work():
    write_images("data", count=8)
    assert "pass --folds 4" in errors("data")
    assert errors(Data(path="data", folds=4)) == ""
    assert "only one class" in errors(Data(path="data", where={"label": "cancer"}))
    write_images("less", count=6)
    assert "All of class 'cancer' falls in one fold" in errors(Data(path="less", folds=3))


def test_an_image_without_a_patient_is_an_error():
    table = write_images("data") / "labels.csv"
    table.write_text(table.read_text().replace(",003", ",", 1))
    assert "cancer/006.png" in errors("data")
    assert errors(Data(path="data", group="none")) == ""


def test_pooling_magnifications_needs_groups_or_consent():
    with_column("magnification", ["40x", "100x"] * 10)
    assert errors("data") == ""
    table = Path("data/labels.csv")
    table.write_text(table.read_text().replace("patient", "note"))
    assert "may show the same tissue" in errors("data")
    assert errors(Data(path="data", group="none")) == ""


def test_the_users_own_folds_are_used_unless_they_leak():
    with_column("Fold", [1 + number // 8 for number in range(20)])
    checked = check("data")
    assert list(checked.cohort.folds) == [int(name[-7:-4]) // 8 for name in checked.cohort.names]
    with_column("mine", "ab" * 10)
    assert "split a patient" in errors(Data(path="data", fold_column="mine"))


def test_blank_images_are_named():
    write_images("data")
    save("data/normal/000.png", np.full_like(tissue(0), 255))
    assert "normal/000.png" in check("data").problems.warnings[0]


def test_the_demo_set_is_seeded_and_of_pcpams_shape(tmp_path):
    first, second = (check(Data(path=demo_data(tmp_path / name).path)) for name in "ab")
    assert first.cohort.fingerprint() == second.cohort.fingerprint() and first.cohort.synthetic
    assert first.cohort.class_counts == {"cancer": 110, "normal": 84}
    assert first.census.magnifications == {"100x": 97, "40x": 97}


def test_real_twins(shared):
    checked = check(shared / "oral-twins")
    assert checked.problems.warnings[0].startswith("Left out 14 sets of identical images")
    assert (len(checked.cohort.names), checked.summary()["groups"]) == (4, 2)


def test_real_slides_with_rare_classes(shared):
    checked = check(shared / "colorectal/search")
    assert checked.cohort.group_column == "slide" and set(checked.cohort.folds) == set(range(5))
    assert len(set(zip(checked.cohort.cells("slide"), checked.cohort.folds, strict=True))) == 6


def test_a_measurement_is_said_once_to_be_no_class_and_can_be_cut():
    with_column("Ki67", [f"{3 * (number // 2)}%" for number in range(20)])
    with pytest.raises(
        InputError, match=r"a measurement.*--merge 'low=<13.5' --merge 'high=>=13.5'"
    ):
        check(Data(path="data", label="Ki67"))
    merge = parse_merges(["low=<9", "middle=>=9,<18", "high=>=18"])
    counts = check(Data(path="data", label="Ki67", merge=merge)).census.classes
    assert counts == {"high": 8, "low": 6, "middle": 6}
