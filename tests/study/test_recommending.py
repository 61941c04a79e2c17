"""The recommended model, from the study to a saved model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import pcsearch
from pcsearch.models.backbone.parts import TokenEmbedding
from pcsearch.study.recommending import recommended
from tests.helpers import TINY_SPACE, write_images


@pytest.fixture(scope="module")
def searched(tmp_path_factory, backbones):
    """Its anchor is a poor head, so that others join it."""
    folder = tmp_path_factory.mktemp("recommending")
    choices = {"names": backbones["vit"], "head": ["ridge", "logistic"]}
    choices |= {"pooling": ["late", "pyramid"], "ridge_penalty": {"low": 0.1, "high": 500}}
    start = {"head": "ridge", "pooling": "late", "ridge_penalty": 500}
    (folder / "space.yaml").write_text(
        f"{TINY_SPACE}hybrids: false\nbackbones: {json.dumps(choices)}\n"
        f"starts: [{json.dumps(start)}]\nanchors: [1]"
    )
    data = pcsearch.Data(path=write_images(folder / "images", count=40), folds=2, test_fraction=0.2)
    options = {"space": folder / "space.yaml", "root": folder / "studies", "baselines": "none"}
    return pcsearch.run(data, trials=8, **options)


@pytest.fixture(autouse=True)
def copied(searched, scratch_directory):
    shutil.copytree(searched.folder.parent, "studies")


def test_every_command_means_the_same_model(cli, searched):
    shown = json.loads(cli("show", "--json")[1])
    members = shown["recommended"]["members"]
    assert (members[0]["trial"], members[0]["share"], len(members)) == (0, 0.75, 5)
    assert shown["recommended"]["f1"] == shown["estimate"]["f1"]

    assert cli("train", "-o", "model")[0] == cli("export", "--ensemble")[0] == 0
    model = pcsearch.load_model("model")
    assert model.card.candidate == pcsearch.Candidate.load("best.yaml")
    assert model.card.training_images == len(searched.samples.names) == 32
    assert json.loads(cli("unlock", "--json")[1])["trials"] == [one["trial"] for one in members]

    cli("export", "--ensemble", "-o", "blend.csv")
    each = [searched.out_of_fold(searched.trials()[one["trial"]].scores) for one in members]
    expected = np.average(each, axis=0, weights=[one["share"] for one in members])
    np.testing.assert_allclose(pd.read_csv("blend.csv").p_cancer, expected[:, 0], atol=1e-5)
    again = pcsearch.cross_validate("best.yaml", searched.settings.data)
    np.testing.assert_allclose(
        again[0].probabilities, expected[searched.samples.folds == 0], atol=1e-5
    )


def test_members_share_one_copy_of_their_backbone_and_one_pass(searched, monkeypatch):
    pcsearch.train_recommended(searched, "model")
    names = load_file("model/model.safetensors")
    assert {name.split(".")[1] for name in names if not name.startswith("0.")} == {"head"}
    passes, forward = [], TokenEmbedding.forward
    monkeypatch.setattr(TokenEmbedding, "forward", lambda *a: passes.append(1) or forward(*a))
    images = write_images("new", count=4, first=100)
    model = pcsearch.load_model("model")
    blended = model.predict(images).probabilities
    assert len(passes) == 1

    choice, each = recommended(searched), []
    for trial in choice.trials:
        pcsearch.train(trial.candidate, searched.settings.data, "one", overwrite=True)
        each.append(pcsearch.load_model("one").predict(images).probabilities)
    mean = np.average(each, axis=0, weights=choice.shares) ** (1 / model.decision.temperature)
    np.testing.assert_allclose(blended, mean / mean.sum(1, keepdims=True), atol=1e-4)
    assert len(pcsearch.explain(model, images, "heat").labels) == 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--label", "other"], "study's own data"),
        (["I+D+D+M", "--study", "images"], "not both"),
        (["I+D+D+M"], "with --data"),
    ],
)
def test_train_takes_a_study_or_a_config_with_data(words, message, cli):
    code, _, err = cli("train", *words)
    assert code == 1 and message in err and not Path("model").exists()
