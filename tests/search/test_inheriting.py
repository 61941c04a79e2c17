"""What a study keeps when it is resumed, and hands on through --start-from."""

import json
import shutil
from pathlib import Path

import pytest

import pcsearch
from pcsearch import Data, InputError
from pcsearch.study.cohorts import searched_cohort
from tests.helpers import TINY_SPACE, save, tissue, write_images


@pytest.fixture
def run(weights):
    def start(study, data=None, *, trials=1, **options):
        fixed = {"baselines": "none", "device": "cpu", "weights": weights}
        return pcsearch.run(data, study=study, trials=trials, **fixed, **options)

    return start


def halves(path, **options):
    return Data(path=path, folds=2, **options)


def searched(study):
    return set(study.sample_digests)


def locked(study):
    return set(study.settings.lock.locked.digests)


def test_the_space_and_data_are_kept_and_a_resume_checks_the_origin(run, images, space):
    first = run("first", halves(images), space=space)
    second = run("second", start_from="first")
    assert second.settings.space == first.settings.space and searched(second) == searched(first)
    assert second.trials()[0].candidate == first.best().candidate
    for study, origin in (("first", "second"), ("second", "second"), ("second", "other")):
        with pytest.raises(InputError, match="was not started from"):
            run(study, start_from=origin)
    assert len(run("second", start_from="first").trials()) == 1


def test_trials_that_another_space_cannot_hold_are_named(run, images, space, backbones, caplog):
    run("first", halves(images), space=space)
    Path("other.yaml").write_text(TINY_SPACE.replace("{low: 0, high: 0.3}", "[0.5, 0.6]"))
    run("second", start_from="first", space="other.yaml", trials=0)
    assert "trial 0" in caplog.text and "other values for dropout" in caplog.text
    names = json.dumps(list(backbones.values()))
    Path("other.yaml").write_text(f"{TINY_SPACE}hybrids: false\nbackbones: {{names: {names}}}")
    with pytest.raises(InputError, match="none of the networks"):
        run("third", start_from="first", space="other.yaml")
    assert not Path("studies/third").exists()


def test_no_image_that_any_forebear_searched_is_ever_locked(run, space):
    first = run("first", halves(write_images("a", count=12)), space=space)
    with pytest.raises(InputError, match="none can be locked"):
        run("second", halves("a", test_fraction=0.25), start_from="first")
    second = run("second", halves(write_images("b", count=12, first=12)), start_from="first")
    write_images("all", count=32)
    third = run("third", halves("all", test_fraction=0.25), start_from="second")
    assert len(locked(third)) == 8 and not locked(third) & (searched(first) | searched(second))

    write_images("all", count=48)
    fourth = run("fourth", halves("all"), start_from="third", trials=0)
    assert locked(fourth) == locked(third) and not searched(fourth) & locked(third)
    assert pcsearch.unlock(third)["images"] == 8
    with pytest.raises(InputError, match="unlocked before, by the related study 'third'"):
        pcsearch.unlock(run("fourth"))
    fifth = run("fifth", halves("all", test_fraction=0.25), start_from="third", trials=0)
    assert len(locked(fifth)) == 12 and not locked(fifth) & (locked(third) | searched(third))


def test_a_study_keeps_its_folds_lock_and_disease_class_however_they_would_be_chosen_now(
    run, images, space, monkeypatch
):
    def other_folds(labels, groups, count, seed):
        return groups // 2 % count

    def other_test_set(pool, *_):
        return pool.groups % 5 < 2

    with monkeypatch.context() as then:
        then.setattr("pcsearch.data.splitting.folds.assign_folds", other_folds)
        then.setattr("pcsearch.data.splitting.locks._drawn", other_test_set)
        then.setattr("pcsearch.data.checks.rules.disease_class", lambda *_: "normal")
        old = run("old", halves(images, test_fraction=0.2), space=space)
    cohort = searched_cohort(pcsearch.open_study("old"))
    assert cohort.fingerprint() == old.settings.fingerprint and cohort.positive == "normal"
    resumed = run("old", halves(images, test_fraction=0.2), trials=2)
    assert resumed.settings.lock.locked.digests == old.settings.lock.locked.digests
    scores = pcsearch.unlock(resumed)
    assert (scores["images"], scores["metric"], scores["left_out"]) == (12, "F1 of normal", [])


def test_patients_found_later_stop_a_study_only_if_its_folds_split_them(run, images, space):
    table = Path(shutil.copytree(images, "data"), "labels.csv")
    table.unlink()
    study = run("mine", halves("data"), space=space, trials=0)

    def add_patients(patients):
        rows = zip(study.samples.names, patients, strict=True)
        lines = [f"{name},{name.split('/')[0]},p{patient}" for name, patient in rows]
        table.write_text("\n".join(["image,label,patient", *lines]))

    add_patients(10 * study.samples.folds + study.samples.groups % 5)
    assert run("mine", trials=0).samples.folds.tolist() == study.samples.folds.tolist()
    add_patients(study.samples.groups // 3)
    with pytest.raises(InputError, match=r"split \d+ groups by patient.*--group none"):
        run("mine")
    assert run("mine", Data(group="none")).best() and run("mine").best()


def test_a_test_set_that_was_picked_over_is_not_unlocked(run, space):
    write_images("data/train", count=12)
    write_images("data/test", count=8, first=100)
    for table in Path("data").rglob("labels.csv"):
        table.unlink()
    run("mine", halves("data"), space=space)
    save("data/test/normal/100.png", tissue(999))
    with pytest.raises(InputError, match=r"(?s)gone or changed.*test/normal/100.png"):
        pcsearch.unlock(run("mine"))
    save("data/test/normal/100.png", tissue(100))
    assert pcsearch.unlock(run("mine"))["images"] == 8


def test_a_column_that_may_be_the_patient_stops_a_study_only_if_its_folds_split_it(
    run, images, space
):
    table = Path(shutil.copytree(images, "data"), "labels.csv")
    table.write_text(table.read_text().replace("patient", "slide"))
    study = run("mine", halves("data"), space=space, trials=0)
    stored = study.samples

    def add_column(values):
        rows = zip(stored.names, stored.groups, values, strict=True)
        lines = [f"{name},{name.split('/')[0]},s{slide},k{value}" for name, slide, value in rows]
        table.write_text("\n".join(["image,label,slide,kennung", *lines]))
        assert "may be the patient" in pcsearch.check("data").problems.errors[0]

    add_column(stored.groups % 12)
    with pytest.raises(InputError, match=r"groups by kennung.*--group slide"):
        run("mine", trials=0)
    in_first_fold = sorted(set(stored.groups[stored.folds == 0]))
    add_column([in_first_fold[0] if g in in_first_fold[:3] else g for g in stored.groups])
    assert searched_cohort(run("mine", trials=0)).fingerprint() == study.settings.fingerprint
