"""Thresholds, glass, and images that are in memory."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import pcsearch
from pcsearch import Candidate, Data, InputError
from pcsearch.config.candidate import Decision, Ensemble
from pcsearch.config.preprocessing import Clahe
from pcsearch.evaluation.calibration import fit_threshold
from tests.helpers import on_backbone, read_rows, save, tissue, write_images


def glass(seed, tint=(245, 245, 245)):
    return np.random.default_rng(seed).normal(tint, 1.5, (64, 64, 3)).astype(np.uint8)


@pytest.mark.parametrize(
    ("benign", "cancers", "threshold"),
    [((0, 0.25), (0.94, 1), 0.5), ((0, 0.7), (0.94, 1), 0.7001), ((0, 0.6), (0.2, 1), 0.2)],
)
def test_a_threshold_rises_only_for_specificity(benign, cancers, threshold):
    probability = np.r_[np.linspace(*benign, 20), np.linspace(*cancers, 20)]
    found, _ = fit_threshold(np.arange(40) >= 20, probability, 0.95)
    assert found == pytest.approx(threshold, abs=1e-4)


def test_a_threshold_is_stated_and_is_not_applied_to_patients(images, backbones, cli):
    decision = Decision(positive="cancer", threshold=0.0)
    pcsearch.train(
        on_backbone(backbones["convnext"], decision=decision, pooling="pyramid"), images, "model"
    )
    write_images("new", count=8, first=100)
    said = cli("predict", "model", "new")[2]
    assert "cancer from a probability of 0 on" in said
    assert {(r["prediction"], r["threshold"]) for r in read_rows("predictions.csv")} == {
        ("cancer", "0.0")
    }
    model = pcsearch.load_model("model")
    by_patient = model.predict("new", by="patient")
    assert sorted(by_patient.labels) == ["cancer"] * 2 + ["normal"] * 2
    assert "threshold" not in by_patient.table()[0]
    scores = model.evaluate("new")
    assert (scores["threshold"], scores["accuracy"]) == (0, 0.5)
    assert (scores["by_patient"]["threshold"], scores["by_patient"]["accuracy"]) == (None, 1)
    shown = cli("evaluate", "model", "--data", "new", "--by", "label")[1]
    assert "from a probability of 0 on" in shown and "too few patients (2)" in shown


@pytest.mark.parametrize("unit", [None, "patient"])
def test_glass_is_flagged_and_has_no_say(unit, images, backbones):
    table = Path(shutil.copytree(images, "data"), "labels.csv")
    for number in range(4):
        save(f"data/g{number}.png", glass(number))
        table.write_text(f"{table.read_text()}g{number}.png,cancer,{2 * number + 1:03}\n")
    data = Data(path="data", unit=unit)
    assert sum(map(len, pcsearch.check(data).cohort.samples.bags)) == (30 if unit else 34)
    pcsearch.train(on_backbone(backbones["convnext"]), data, "model")
    model = pcsearch.load_model("model")
    table = write_images("new", count=4, first=100) / "labels.csv"
    without, before = model.predict("new", by="patient"), model.evaluate("new")
    for number in range(6):
        save(f"new/g{number}.png", glass(10 + number, (240, 232, 205)))
        table.write_text(f"{table.read_text()}g{number}.png,normal,050\n")
    assert model.predict("new", by="image").flags.count("no tissue") == 6
    found = model.predict("new", by="patient")
    order = [found.images.index(name) for name in without.images]
    np.testing.assert_allclose(found.probabilities[order], without.probabilities, atol=1e-5)
    scores = model.evaluate("new")
    losses = [(one["by_patient"] or one)["log_loss"] for one in (scores, before)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-4)


def test_a_class_of_glass_is_an_answer(backbones):
    for number in range(8):
        save(f"data/empty/{number}.png", glass(number))
        save(f"data/tissue/{number}.png", tissue(number))
    pcsearch.train(on_backbone(backbones["convnext"]), "data", "model")
    predictions = pcsearch.load_model("model").predict([glass(99)])
    assert predictions.labels == ["empty"] and predictions.flags != ["no tissue"]


def test_images_in_memory_get_the_answers_of_their_files(quick_model, images):
    model, files = pcsearch.load_model(quick_model), sorted(images.glob("*/*.png"))[13:17]
    expected = model.predict(files).probabilities
    opened = list(map(Image.open, files))
    mixed = [files[0], opened[1].convert("RGBA"), np.asarray(opened[2]), opened[3]]
    for given in (opened, np.stack(opened), mixed):
        np.testing.assert_allclose(model.predict(given).probabilities, expected, atol=1e-5)
    for given in (opened[0], np.asarray(opened[0])):
        np.testing.assert_allclose(model.predict(given).probabilities, expected[:1], atol=1e-5)
    with pytest.raises(InputError, match="height × width × 3"):
        model.predict(np.zeros((3, 64, 64), np.float32))


def test_an_ensembles_network_runs(images, backbones):
    first, second = (on_backbone(folder) for folder in backbones.values())
    second = second.changed(preprocessing=second.preprocessing.changed(clahe=Clahe()))
    config = Candidate(network=Ensemble(members=(first, second)), training=None)
    pcsearch.train(config, images, "model")
    model, pixels = pcsearch.load_model("model"), np.stack([tissue(1), tissue(2, spot=(9, 9))])
    mean, std = map(torch.tensor, config.preprocessing.scaling())
    scores = model.network(((torch.tensor(pixels) / 255 - mean) / std).permute(0, 3, 1, 2))
    np.testing.assert_allclose(scores.softmax(1), model.predict(pixels).probabilities, atol=1e-4)
    assert len(model.network) == 2


def test_running_out_of_memory_is_a_message(quick_model, images, monkeypatch, cli):
    def exhausted(*_, **__):
        raise MemoryError

    monkeypatch.setattr("pcsearch.inference.readings.decode", exhausted)
    with pytest.raises(InputError, match="Ran out of memory"):
        pcsearch.load_model(quick_model).predict(images)
    monkeypatch.setattr("pcsearch.inference.predictions.Predictions.save", exhausted)
    code, _, said = cli("predict", quick_model, images)
    assert code == 1 and "Ran out of memory" in said
