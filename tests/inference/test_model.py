import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import pcsearch
from pcsearch import Data, InputError, baseline
from pcsearch.config.preprocessing import Clahe, Preprocessing
from pcsearch.features.devices import Runtime
from pcsearch.features.extractor import Extractor
from pcsearch.inference.predictions import Predictions
from pcsearch.search.baselines import all_baselines
from pcsearch.training.fitting import fit_once
from tests.helpers import brief, small, write_images

CANDIDATE = small(
    "M", "T", epochs=6, unfreeze=1, preprocessing=Preprocessing(size=64, clahe=Clahe())
)


@pytest.fixture(scope="module")
def model(tmp_path_factory, images, weights):
    folder = tmp_path_factory.mktemp("model")
    pcsearch.train(CANDIDATE, images, folder, weights=weights, device="cpu")
    return pcsearch.load_model(folder)


def test_a_saved_model_predicts_what_training_predicted(cohort, weights, monkeypatch):
    exact = Runtime(torch.device("cpu"), bfloat16=False)
    monkeypatch.setattr(Runtime, "choose", lambda _: exact)
    pcsearch.train(CANDIDATE, cohort.root, "model", weights=weights)
    trainer = fit_once(Extractor.start("cpu", weights), CANDIDATE, cohort.samples)
    predicted = pcsearch.load_model("model").predict(cohort.root).probabilities
    np.testing.assert_allclose(predicted, trainer.probabilities(np.arange(30)), atol=1e-4)


def test_a_fresh_offline_process_predicts_the_same(model, images, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    command = [sys.executable, "-m", "pcsearch", "predict", model.folder, images, "-o", "there.csv"]
    subprocess.run(command, env=offline, check=True)
    model.predict(images).save("here.csv")
    assert Path("here.csv").read_text() == Path("there.csv").read_text()


@pytest.mark.parametrize(
    "name", [n for n in all_baselines() if "aug" not in n and n != "DenseNet-201"]
)
def test_every_kind_of_baseline_trains_saves_and_predicts(name, weights):
    images = write_images("few", count=12)
    candidate = baseline(name)
    if name == "DenseNet+RF":
        candidate = candidate.changed(network=candidate.network.changed(grid={"n_estimators": [5]}))
    pcsearch.train(brief(candidate), images, "model", weights=weights)
    probabilities = pcsearch.load_model("model").predict(images).probabilities
    np.testing.assert_allclose(probabilities.sum(1), np.ones(12), atol=1e-5)


def test_evaluate_scores_new_images_whatever_the_classes_case(model):
    table = write_images("new", count=12, first=100) / "labels.csv"
    table.write_text(table.read_text().replace(",normal", ",NORMAL"))
    scores = model.evaluate("new")
    assert (scores["images"], scores["metric"]) == (12, "F1 of cancer") and scores["auc"] > 0.9
    assert model.evaluate(Data(path="new", where={"label": "normal"}))["specificity"] > 0.8
    table.write_text(table.read_text().replace(",NORMAL", ",stroma"))
    with pytest.raises(InputError, match="and not stroma"):
        model.evaluate("new")


def test_evaluate_names_and_leaves_out_training_images(model, images):
    table = write_images("new", count=8, first=100) / "labels.csv"
    shutil.copy(images / "normal/000.png", "new/renamed.png")
    table.write_text(table.read_text() + "renamed.png,normal,999\n")
    scores = model.evaluate("new")
    assert (scores["images"], scores["left_out"]) == (8, ["renamed.png"])


def test_evaluate_asks_whether_equal_patient_ids_are_the_same_people(model):
    table = write_images("new", count=8, first=100) / "labels.csv"
    table.write_text(table.read_text().replace(",050", ",007"))
    with pytest.raises(InputError, match=r"007.*--same-patients"):
        model.evaluate("new")
    assert model.evaluate(Data(path="new", same_patients="yes"))["images"] == 6
    assert model.evaluate(Data(path="new", same_patients="no"))["images"] == 8


def test_predict_names_every_unreadable_file_or_skips_them(model):
    write_images("new", count=4, first=100)
    Path("new/a.png").touch()
    Path("new/z.jpg").write_text("no image")
    with pytest.raises(InputError, match=r"(?s)a.png: empty.*z.jpg"):
        model.predict("new")
    assert len(model.predict("new", skip_unreadable=True).images) == 4


def test_names_never_become_spreadsheet_formulas():
    Predictions(["=1+1.png"], ["@a", "b"], np.array([[0.75, 0.25]]), [0], [""], False).save(
        "out.csv"
    )
    rows = list(csv.reader(Path("out.csv").read_text().splitlines()))
    assert rows == [
        ["image", "prediction", "p_@a", "p_b", "flag"],
        ["'=1+1.png", "'@a", "0.75", "0.25", ""],
    ]
