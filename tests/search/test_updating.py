import shutil
from itertools import compress
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import pcsearch
from pcsearch import Data, InputError
from pcsearch.features.passes import Passes
from pcsearch.search.planning import StudyPlan
from pcsearch.study.cohorts import stored_cohort
from pcsearch.study.rescoring import update_scores
from tests.helpers import read_rows, save, tissue, write_images, write_patients


@pytest.fixture
def start(quick_space, hasty_attention):
    def run(data):
        return pcsearch.run(data, study="mine", space=quick_space, trials=3, baselines="none")

    return run


def update(data, study="mine"):
    return pcsearch.run(data, study=study, update=True, trials=3)


def folds_of(study):
    return dict(zip(study.settings.census.sample_ids, study.samples.folds.tolist(), strict=True))


def test_new_patients_are_a_true_test_and_then_join_the_old_folds(start):
    old = start(Data(path=write_images("old", count=40), test_fraction=0.2, folds=3))
    pcsearch.train_recommended(old, "model")
    before = Path("studies/mine/study.db").read_bytes()
    whole = stored_cohort(old)
    locked_patient = next(compress(whole.cells("patient"), whole.locked))
    table = write_images("more", count=12, first=5000) / "labels.csv"
    expected = pcsearch.load_model("model").evaluate("more")
    save("more/a.png", tissue(7001))
    save("more/b.png", tissue(7002))
    extra = f"a.png,normal,{old.settings.census.sample_ids[0]}\nb.png,normal,{locked_patient}\n"
    table.write_text(table.read_text().replace("patient", "Case No") + extra)

    with mock.patch.object(
        Passes, "_compute", autospec=True, side_effect=Passes._compute
    ) as passes:
        new = update("more")
    encoded = {image.digest for call in passes.call_args_list for image in call.args[2]}
    assert encoded and encoded.isdisjoint(old.sample_digests)
    assert new.name == "mine-2" and Path("studies/mine/study.db").read_bytes() == before
    scores = update_scores(new)
    assert scores["images"] == 12 and scores["f1"] == expected["f1"]
    assert scores["log_loss"] == pytest.approx(expected["log_loss"], abs=0.02)
    assert folds_of(old).items() < folds_of(new).items() and len(new.samples.names) == 32 + 13
    assert np.ptp(np.bincount(new.samples.folds)) <= 3
    assert set(old.settings.lock.locked.digests) < set(new.settings.lock.locked.digests)
    assert new.settings.census.locked == 8 + 1
    assert new.trials()[0].candidate == old.best().candidate
    assert sum(trial.anchor for trial in new.trials()) == 2

    assert update("more").name == "mine-2"
    third = update(write_images("later", count=4, first=6000), "mine-2")
    assert third.name == "mine-3" and folds_of(new).items() < folds_of(third).items()
    assert pcsearch.unlock(third)["images"] == 9


def test_the_same_folder_may_have_grown_and_the_unit_is_kept(start):
    old = start(Data(path=write_patients("data", fields=3), unit="patient", folds=3))
    with pytest.raises(InputError, match="all of these images already"):
        update("data")
    new = update(write_patients("data", count=16, fields=4))
    assert new.settings.census.unit == "patient" and update_scores(new)["images"] == 4
    assert folds_of(old).items() < folds_of(new).items() and new.settings.census.images == 64


def test_what_cannot_be_added_is_refused_and_starts_no_study(start):
    start(write_images("old"))
    table = write_images("more", count=8, first=100) / "labels.csv"
    with pytest.raises(InputError, match="Drop --folds"):
        update(Data(path="more", folds=3))
    text = table.read_text()
    table.write_text(text.replace(",normal", ",polyp"))
    with pytest.raises(InputError, match="cancer, normal, polyp"):
        update("more")
    table.unlink()
    with pytest.raises(InputError, match="which images share a patient"):
        update("more")
    table.write_text(text)
    shutil.rmtree("old")
    with pytest.raises(InputError, match="gone or changed"):
        update("more")
    assert [folder.name for folder in Path("studies").iterdir()] == ["mine"]


def test_a_test_set_that_was_unlocked_is_not_new_and_only_one_relative_unlocks_it(start, cli):
    old = start(Data(path=write_images("old", count=40), test_fraction=0.2, folds=3))
    sibling = pcsearch.run(study="sibling", start_from="mine", trials=3, baselines="none")
    pcsearch.unlock(old)
    with pytest.raises(InputError, match="unlocked before"):
        pcsearch.unlock(sibling)
    assert "they are spent" in " ".join(cli("show", "--study", "sibling")[1].split())
    new = update(write_images("more", count=8, first=5000))
    assert update_scores(new)["images"] == 8
    assert (new.settings.census.images, new.settings.census.locked) == (48, 0)


def test_a_respelt_patient_is_no_test_and_gets_no_other_persons_bag(start):
    start(Data(path=write_images("old"), unit="patient", folds=3))
    table = write_images("more", count=8, first=200) / "labels.csv"
    table.write_text(table.read_text().replace(",100", ",P7"))
    new = update("more")
    assert update_scores(new)["images"] == 3 and len(new.samples.names) == 19
    assert folds_of(new)["P7"] == folds_of(new)["007"]


def test_an_update_keeps_a_condition_that_its_rows_lack_and_opens_when_moved(start, monkeypatch):
    Path("here").mkdir()
    monkeypatch.chdir("here")
    table = write_images("old") / "labels.csv"
    table.write_text(table.read_text().replace("000.png,normal", "000.png,unsure"))
    start(Data(path="old", where={"label!=": "unsure"}))
    update(write_images("more", count=8, first=200))
    monkeypatch.chdir("..")
    monkeypatch.chdir(shutil.move("here", "there"))
    assert pcsearch.train_recommended(pcsearch.open_study("mine-2"), "model").training_images == 37
    assert len(pcsearch.run(study="mine-2", trials=4).trials()) == 4


def test_two_updates_at_once_take_two_names(start, monkeypatch):
    start(write_images("old"))
    write_images("may", count=8, first=200)
    save_plan = StudyPlan.save

    def save_after_the_other(plan, settings):
        monkeypatch.setattr(StudyPlan, "save", save_plan)
        update(write_images("june", count=4, first=300))
        return save_plan(plan, settings)

    monkeypatch.setattr(StudyPlan, "save", save_after_the_other)
    assert update("may").name == "mine-3"
    assert [len(read_rows(f"studies/mine-{n}/images.csv")) for n in (2, 3)] == [34, 38]
