"""A config and a model stay true to the task that they were made for."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import pcsearch
from pcsearch import Candidate, Data, InputError
from pcsearch.config.candidate import Decision
from pcsearch.config.task import Task
from pcsearch.inference.saved import read_card
from tests.helpers import TINY_SPACE, on_backbone, write_images


def with_grades(folder, **options):
    """Beside `diagnosis`, a `grade` of three classes and a `response` that has diagnosis's two."""
    table = write_images(folder, **options) / "labels.csv"
    lines = ["image,diagnosis,patient,grade,response"]
    for line in table.read_text().splitlines()[1:]:
        patient = int(line.split(",")[2])
        lines.append(f"{line},G{patient % 3},{('normal', 'cancer')[patient // 2 % 2]}")
    table.write_text("\n".join(lines))
    return table


@pytest.fixture
def search(backbones):
    names = json.dumps([backbones["convnext"]])
    Path("space.yaml").write_text(f"{TINY_SPACE}hybrids: false\nbackbones: {{names: {names}}}")
    with_grades("images")

    def exported(**options):
        data = Data(path="images", folds=2, **options)
        study = pcsearch.run(data, trials=1, space="space.yaml", baselines="none")
        return study, pcsearch.export(study, "best.yaml")

    return exported


@pytest.mark.parametrize("label", ["grade", "response"])
def test_a_config_and_its_model_keep_to_their_column(label, search):
    study, config = search(label=label)
    assert pcsearch.cross_validate("best.yaml", Data(path="images", folds=2)).fold_f1 == (
        study.best().scores.fold_f1
    )
    card = pcsearch.train("best.yaml", "images", "model")
    assert (card.label, card.candidate.decision) == (label, config.decision)
    with_grades("new", count=12, first=100)
    model = pcsearch.load_model("model")
    assert model.evaluate("new") == model.evaluate(Data(path="new", label=label))


def test_another_task_must_be_asked_for_and_gets_no_calibration(search, caplog):
    search(label="grade")
    with pytest.raises(InputError, match=r"chosen to tell G0, G1, G2 apart.*--label label"):
        pcsearch.train("best.yaml", write_images("other"), "model")
    card = pcsearch.train("best.yaml", Data(path="other", label="label"), "model")
    assert card.candidate.decision is None and "without that calibration" in caplog.text


def test_a_threshold_is_only_for_its_own_two_classes(backbones):
    decision = Decision(positive="G1", threshold=0.3)
    config = on_backbone(backbones["convnext"], decision=decision)
    data = Data(path=with_grades("images"), label="grade")
    with pytest.raises(InputError, match="'G1' and one other, but the data has G0, G1, G2"):
        pcsearch.train(config, data, "model")
    task = Task(label="diagnosis", classes=("cancer", "normal"))
    screening = config.changed(decision=decision.changed(positive="cancer"), task=task)
    with pytest.raises(InputError, match="threshold was set for diagnosis"):
        pcsearch.train(screening, data.changed(label="response"), "model")


def test_train_and_evaluate_use_the_studys_test_set_when_images_are_added(search):
    study, config = search(test_fraction=0.3)
    with_grades("images", count=50)
    data = Data(path="images", test_fraction=0.3)
    pcsearch.train("best.yaml", data, "model")
    trained = {row.tobytes().hex() for row in load_file("model/seen.safetensors")["digests"]}
    assert config.task.locked and not trained & set(config.task.locked)
    assert trained >= set(study.sample_digests)
    scores = pcsearch.load_model("model").evaluate(data)
    assert (scores["images"], scores["left_out"]) == (50 - len(trained), [])


@pytest.mark.parametrize("value", [0.5, np.nan])
def test_damaged_weights_are_refused(value, backbones, images, cli):
    pcsearch.train(on_backbone(backbones["convnext"]), images, "model")
    weights = load_file("model/model.safetensors")
    weights["head.bias"][0] = value
    save_file(weights, "model/model.safetensors")
    code, _, err = cli("predict", "model", images)
    assert code == 1 and "checksum" in err and not Path("predictions.csv").exists()
    if np.isnan(value):
        card = read_card(Path("model"))
        card.changed(checksums=None).save("model/config.yaml")
        assert "head.bias is not finite" in cli("predict", "model", images)[2]


def test_a_config_without_a_task_says_what_its_calibration_is_used_for(backbones, images, caplog):
    on_backbone(backbones["convnext"], decision=Decision(temperature=2)).save("config.yaml")
    pcsearch.train(Candidate.load("config.yaml"), images, "model")
    assert "If that was not 'label'" in caplog.text
