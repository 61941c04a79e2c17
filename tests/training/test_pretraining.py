from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import pcsearch
from pcsearch import Data, InputError
from pcsearch.reporting.tables.leaderboard import summary
from pcsearch.training.loop.checkpoints import Checkpoint
from tests.helpers import brief, small, write_images


@pytest.fixture(scope="module")
def larger(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("larger"), count=20, first=200)


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory, larger, weights):
    folder = tmp_path_factory.mktemp("pretrained")
    pcsearch.pretrain(
        small("M", "M"), larger, folder, effort="quick", weights=weights, device="cpu"
    )
    return folder


def test_an_interrupted_run_resumes_to_the_same_weights(larger, pretrained, weights, monkeypatch):
    saved, save = [], Checkpoint.save

    def save_and_stop(self, network, optimiser, epochs):
        save(self, network, optimiser, epochs)
        saved.append(epochs)
        if epochs == 1:
            raise KeyboardInterrupt

    def pretrain():
        pcsearch.pretrain(
            small("M", "M"), larger, "out", effort="quick", weights=weights, device="cpu"
        )

    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        pretrain()
    pretrain()
    pretrain()
    assert saved == [1, 2]
    assert (
        Path("out/model.safetensors").read_bytes()
        == (pretrained / "model.safetensors").read_bytes()
    )


def test_training_starts_from_the_weights_and_records_them(pretrained, images, larger, weights):
    card = pcsearch.train(small("M", "M"), images, "model", pretrained=pretrained, weights=weights)
    before, after = (load_file(Path(f, "model.safetensors")) for f in (pretrained, "model"))
    changed = {
        name.split(".")[0]
        for name in before
        if before[name].ndim and not torch.equal(before[name], after[name])
    }
    assert changed == {"head"}
    assert card.candidate.pretrained.path == str(pretrained)
    with pytest.raises(InputError, match="trained on all of these"):
        pcsearch.load_model("model").evaluate(larger)


def test_weights_that_do_not_fit_or_saw_the_images_are_refused(pretrained, images, larger, weights):
    with pytest.raises(InputError, match=r"are for I\+D\+M32x1\+M32x1, not for"):
        pcsearch.cross_validate(small("M", "T"), images, pretrained=pretrained, weights=weights)
    with pytest.raises(InputError, match=r"20 of the images to be scored.*pre-training"):
        pcsearch.cross_validate(small("M", "M"), larger, pretrained=pretrained, weights=weights)
    with pytest.raises(InputError, match="pre-training"):
        pcsearch.run(images, pretrain_data=images, weights=weights)


def test_a_study_pretrains_its_hybrids_and_finalists_once(images, larger, space, weights, caplog):
    def run(name, trials):
        return pcsearch.run(
            Data(path=images, folds=2),
            study=name,
            trials=trials,
            space=space,
            baselines="I+D+D+T",
            pretrain_data=larger,
            weights=weights,
            device="cpu",
        )

    caplog.set_level("INFO", "pcsearch")
    study = run("first", 4)
    assert caplog.text.index("will take about") < caplog.text.index("Pre-trained")
    trials = summary(study)["trials"]
    assert [t["pretrained"] for t in trials] == [False] * 4 + [True] * 4
    best = sorted(study.trials()[:4], key=lambda trial: trial.scores.rank())[:3]
    assert [t["rescored"] for t in trials[5:]] == [trial.number for trial in best]

    pcsearch.export(study, "hybrid.yaml", trial="I+D+D+T")
    again = pcsearch.cross_validate(
        "hybrid.yaml", study.settings.data, weights=weights, device="cpu"
    )
    assert again.fold_f1 == trials[4]["fold_f1"]
    caplog.clear()
    assert summary(run("second", 0))["trials"][0]["fold_f1"] == trials[4]["fold_f1"]
    assert "Already pre-trained" in caplog.text


def test_a_hybrid_whose_pretraining_fails_fails_alone(images, larger, space, weights, monkeypatch):
    def exhausted(*arguments):
        raise MemoryError

    monkeypatch.setattr(Checkpoint, "save", exhausted)
    options = {"space": space, "pretrain_data": larger, "weights": weights, "device": "cpu"}
    study = pcsearch.run(images, trials=0, baselines="I+D+D+T,DenseNet+KNN", **options)
    failed, scored = summary(study)["trials"]
    assert "In pre-training: Ran out of memory" in failed["failure"]
    assert scored["state"] == "COMPLETE"


def test_a_study_gives_the_users_weights_to_the_baselines_they_fit(images, larger, space, weights):
    where = {"weights": weights, "device": "cpu"}
    pcsearch.pretrain(
        brief(pcsearch.baseline("LeNet-SE")), larger, "lenet", effort="quick", **where
    )
    options = {"trials": 0, "space": space, "pretrained": ["lenet"], **where}
    with pytest.raises(InputError, match="none of this study's baselines"):
        pcsearch.run(images, baselines="DenseNet+KNN", **options)
    study = pcsearch.run(images, baselines="DenseNet+KNN,LeNet-SE", **options)
    assert [trial["pretrained"] for trial in summary(study)["trials"]] == [False, True]
