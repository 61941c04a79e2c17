import shutil
from pathlib import Path

import numpy as np
import pytest

import pcsearch
from pcsearch import Data, InputError
from tests.helpers import on_backbone, read_rows, save, tissue, write_images


@pytest.fixture
def model(quick_model):
    return pcsearch.load_model(quick_model)


def test_one_row_for_each_patient_and_otherwise_the_tables_own_columns(quick_model, cli):
    table = write_images("new", count=6, first=100) / "labels.csv"
    rows = [f"{row['image']};{row['patient']};=x" for row in read_rows(table)]
    rows[1] = rows[1].replace(";050;", ";50;")
    rows[2] = rows[2].replace(";051;", ";050;")
    rows[4] = rows[4].replace(";052;", ";050;")
    table.write_text("\n".join(["File;Patient ID;prediction", *rows]))
    assert cli("predict", quick_model, table, "-o", "each.csv")[0] == 0
    each = {row["image"]: row for row in read_rows("each.csv")}
    assert each["normal/101.png"]["Patient ID"] == "50" and "File" in each["normal/101.png"]
    assert each["normal/101.png"]["input prediction"] == "'=x"
    code, _, err = cli("predict", quick_model, "new", "--by", "patient", "-o", "by.csv")
    by = {row["Patient ID"]: row for row in read_rows("by.csv")}
    assert code == 0 and "by Patient ID" in err and sorted(by) == ["050", "051", "052", "50"]
    first = by["050"]
    assert list(first)[:6] == [
        "Patient ID",
        "images",
        "prediction",
        "p_cancer",
        "p_normal",
        "agreement",
    ]
    own = [each[name] for name in ("normal/100.png", "normal/104.png", "cancer/102.png")]
    mean = np.mean([float(row["p_cancer"]) for row in own])
    assert float(first["p_cancer"]) == pytest.approx(mean, abs=1e-5)
    assert (first["images"], first["prediction"], first["agreement"]) == ("3", "normal", "0.667")


def test_patients_come_from_folders_but_never_from_class_folders(model):
    for number in range(4):
        save(f"folders/Ana {number // 2}/{number}.png", tissue(number))
        save(f"classes/{('normal', 'cancer')[number % 2]}/A{number}_1.png", tissue(number))
    assert model.predict("folders", by="patient").images == ["Ana 0", "Ana 1"]
    assert model.predict("folders/Ana 1", by="folder").images == ["Ana 1"]
    with pytest.raises(InputError, match="Nothing says which patient"):
        model.predict("classes", by="patient")
    assert len(model.predict("classes", by="patient", pattern="{patient}_*").images) == 4
    Path("folders/labels.csv").write_text("image,patient\n0.png,a\n")
    with pytest.raises(InputError, match="'patient' is empty for 3 images"):
        model.predict("folders", by="patient")


def test_evaluate_scores_patients_too_and_one_cancer_field_makes_a_cancer_patient(
    model, quick_model, cli
):
    table = write_images("new", count=12, first=100) / "labels.csv"
    table.write_text(table.read_text().replace("101.png,normal", "101.png,cancer"))
    scores = model.evaluate("new")
    assert scores["accuracy"] == pytest.approx(11 / 12)
    patients = scores["by_patient"]
    assert (patients["patients"], patients["mixed"], patients["recall"]) == (6, 0, 3 / 4)
    assert "if any of its images has" in cli("evaluate", quick_model, "--data", "new")[1]


def test_a_model_keeps_its_merged_classes_and_its_magnification(images, backbones):
    table = Path(shutil.copytree(images, "old")) / "labels.csv"
    header, *rows = table.read_text().replace(",normal", ",benign", 4).splitlines()
    table.write_text("\n".join([f"{header},mag", *(f"{row},40" for row in rows)]))
    data = Data(path=table, merge={"healthy": ["benign", "normal"]})
    pcsearch.train(on_backbone(backbones["convnext"]), data, "model")
    model = pcsearch.load_model("model")
    assert model.evaluate(write_images("new", count=4, first=100))["classes"] == [
        "cancer",
        "healthy",
    ]
    save("lens/40X/a.png", tissue(0))
    save("lens/100x/a.png", tissue(0))
    assert model.predict("lens").flags == ["other magnification", ""]
