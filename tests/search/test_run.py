import errno
import itertools
import shutil
import sqlite3
from pathlib import Path
from unittest import mock

import numpy as np
import optuna
import pytest
import torch

import pcsearch
from pcsearch import Data, InputError
from pcsearch.evaluation.metrics import f1_score
from pcsearch.search.sampler import BLIND_TRIALS
from pcsearch.search.workers import runner
from pcsearch.study.names import check_name, default_name, name_for_value
from pcsearch.study.trials import ranked
from pcsearch.training.loop import _Loop
from tests.helpers import TINY_SPACE, harsh_pruning, save, tissue


@pytest.fixture
def run(images, space, weights):
    def start(data=images, **options):
        defaults = {"trials": 2, "space": space, "baselines": "none", "device": "cpu"}
        return pcsearch.run(data, **(defaults | options), weights=weights)

    return start


def searched(study):
    return [(t.stored.params, t.scores.fold_f1, t.state) for t in study.trials() if t.searched]


def test_a_study_holds_distinct_trials_and_whole_baselines(study):
    trials = study.trials()
    counted = [trial for trial in trials if trial.counted]
    assert len({trial.candidate for trial in counted}) == len(counted) == 22
    assert all(trial.scores for trial in counted)
    assert {(t.blind, t.state.name) for t in counted} == {(True, "COMPLETE"), (False, "PRUNED")}
    pairs = {(t.stored.params["stage2"], t.stored.params["stage3"]) for t in counted}
    assert pairs == set(itertools.product("DMT", repeat=2))
    baselines = [trial for trial in trials if trial.baseline]
    assert [len(trial.scores) for trial in baselines] == [5, 5, 5]
    assert baselines[0].number == 22


def test_stored_probabilities_give_the_stored_scores(study):
    with sqlite3.connect(study.folder / "study.db") as database:
        rows = database.execute(
            "SELECT label, fold FROM pcsearch_images ORDER BY position"
        ).fetchall()
    for trial in study.trials():
        for result in trial.scores:
            labels = np.array([int(name == "normal") for name, fold in rows if fold == result.fold])
            assert (
                f1_score(labels, result.probabilities.argmax(1), positive=0) == result.metrics["f1"]
            )


def test_plain_optuna_opens_the_study_and_passes_over_baselines(study):
    plain = optuna.load_study(study_name=None, storage=f"sqlite:///{study.folder}/study.db")
    assert "baseline" not in plain.best_trial.user_attrs
    assert plain.best_trial.number == study.best().number
    assert plain.best_value == pytest.approx(study.best().scores.f1)


@harsh_pruning()
def test_neither_baselines_nor_stops_on_the_way_change_the_search(study, run):
    run(trials=10)

    def stop(progress):
        if progress.trial.number == BLIND_TRIALS + 1 and len(progress.trial.scores) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(trials=22, on_progress=stop)
    assert searched(run(trials=22)) == searched(study)


def test_resuming_keeps_the_studys_settings_and_can_add_baselines(run, images, weights):
    first = run(Data(path=images, group="none", folds=2), study="mine", seed=3, effort="full")
    again = pcsearch.run(study="mine", trials=3, baselines="DenseNet+DT", device="cpu")
    assert (again.settings.effort, again.settings.seed, again.settings.folds) == ("full", 3, 2)
    assert searched(again)[:2] == searched(first)[:2]
    assert [t.baseline for t in pcsearch.run(study="mine", trials=3).trials()] == [None] * 3 + [
        "DenseNet+DT"
    ]


def test_conflicting_options_and_changed_data_are_refused_and_moved_data_is_not(run, images):
    run(study="mine", trials=0)
    for option, value in (("seed", 1), ("effort", "full"), ("space", "default")):
        with pytest.raises(InputError, match=f"another --{option}"):
            run(study="mine", **{option: value})
    moved = Path(shutil.copytree(images, "moved"))
    assert run(moved, study="mine", trials=0).settings.data.path == moved.resolve()
    table = moved / "labels.csv"
    table.write_text(table.read_text().replace("000.png,normal", "000.png,cancer"))
    with pytest.raises(InputError, match=r"Another label: normal/000.png"):
        run(moved, study="mine")
    save(moved / "normal/001.png", tissue(999))
    with pytest.raises(InputError, match=r"(?s)Other pixels: normal/001.png.*--start-from mine"):
        run(moved, study="mine")
    with pytest.raises(InputError, match=r"another --folds \(5\)"):
        run(Data(path=images, folds=3), study="mine")
    with pytest.raises(InputError, match=r"another --group \(patient\)"):
        run(Data(path=images, group="none"), study="mine")
    Path("edited.yaml").write_text(TINY_SPACE.replace("dense_layers: [1, 2]", "dense_layers: 1"))
    with pytest.raises(InputError, match=r"they differ in stage3\.dense_layers"):
        run(study="mine", space="edited.yaml")


def test_a_renamed_data_folder_finds_its_study(run, images):
    run(shutil.copytree(images, "first"), trials=1)
    study = run(Path("first").rename("second"), trials=1)
    assert (study.name, study.settings.data.path.name, len(study.trials())) == (
        "first",
        "second",
        1,
    )


def test_a_new_study_starts_from_an_old_ones_best_and_does_not_call_them_blind(study, run):
    shutil.copytree(study.folder, "studies/old")
    best = ranked(trial for trial in study.trials() if trial.searched)[:5]
    trials = run(Data(path=study.settings.data.path, folds=2), trials=6, start_from="old").trials()
    assert [trial.candidate for trial in trials[:5]] == [trial.candidate for trial in best]
    assert [trial.blind for trial in trials] == [False] * 5 + [True]


def test_a_failing_candidate_fails_alone_with_its_reason(run, monkeypatch):
    fit, calls = _Loop._run_phase, itertools.count()

    def run_phase(*arguments):
        if next(calls) in (1, 2):  # and again, with less room for features
            raise torch.OutOfMemoryError("CUDA out of memory")
        fit(*arguments)

    monkeypatch.setattr(_Loop, "_run_phase", run_phase)
    trials = run().trials()
    assert [trial.state.name for trial in trials] == ["FAIL", "COMPLETE", "COMPLETE"]
    assert "out of memory" in trials[0].summary()["failure"]


def fail_once(monkeypatch, name, fault):
    """`fault` runs in place of the first call of that function in the runner."""
    original = getattr(runner, name)

    def faulty(*arguments, **options):
        monkeypatch.setattr(runner, name, original)
        fault()

    monkeypatch.setattr(runner, name, faulty)


@pytest.mark.parametrize("place", ["score_folds", "parameter_count"])
@pytest.mark.parametrize("error", [KeyError("odd"), InputError("odd"), OSError("odd")], ids=repr)
def test_any_error_of_a_candidate_fails_only_its_trial(place, error, run, monkeypatch):
    fail_once(monkeypatch, place, mock.Mock(side_effect=error))
    failed, scored = run(trials=1).trials()
    assert failed.state.name == "FAIL" and "odd" in failed.failure and scored.complete


def test_a_fault_of_the_machine_stops_the_run_and_fails_no_trial(run, images, monkeypatch):
    copy = Path(shutil.copytree(images, "copy"))
    full = OSError(errno.ENOSPC, "No space left on device")
    fail_once(monkeypatch, "score_folds", mock.Mock(side_effect=full))
    with pytest.raises(InputError, match="No space left"):
        run(copy, trials=1)

    def unmount():
        copy.rename("elsewhere")
        raise ValueError("nothing to decode")

    fail_once(monkeypatch, "score_folds", unmount)
    with pytest.raises(InputError, match="Cannot find 30 images"):
        run(copy, trials=1)
    Path("elsewhere").rename(copy)
    assert [trial.state.name for trial in run(copy, trials=1).trials()] == ["COMPLETE"]


def test_baselines_none_drops_those_that_are_still_to_come(run):
    run(baselines="DenseNet+DT", timeout=0)
    assert [trial.baseline for trial in run(trials=1).trials()] == [None]


def test_a_space_in_which_everything_diverges_stops_with_the_cause(run):
    Path("wild.yaml").write_text(TINY_SPACE.replace("{low: 1e-4, high: 1e-2, log: true}", "1e36"))
    with pytest.raises(InputError, match=r"all failed.*diverged"):
        run(space="wild.yaml")


def test_a_small_space_ends_when_it_is_used_up(run, space):
    whole = pcsearch.config.space.load_space(space)
    hybrids, *others = whole.families
    dense = {name: getattr(hybrids, name).changed(block="D") for name in ("stage2", "stage3")}
    quick = whole.quick.changed(fine_tune_layers=0)
    fixed = {"dropout": 0, "learning_rate": 1e-3, "clahe": False, "augmentation": "none"}
    whole.changed(families=[hybrids.changed(**dense), *others], **fixed, quick=quick).save(
        "two.yaml"
    )
    assert len(run(space="two.yaml", trials=5).trials()) == 2


def test_a_timeout_starts_no_more_trials(run):
    assert run(timeout=0).trials() == []


@pytest.mark.parametrize("name", ["../up", "/tmp/x", "a/b", ".", "a?b"])
def test_a_name_cannot_leave_the_studies_folder(name, run):
    with pytest.raises(InputError, match="cannot be a study's name"):
        run(study=name)


def test_default_names_tell_data_filter_and_label_apart():
    path = Path("oral/search")
    assert default_name(Data(path=path, where={"magnification": "400X"})) == "oral-search-400x"
    assert default_name(Data(path=path, where={"sex": "F"}, label="HPV")) == "oral-search-sex=f-hpv"


def test_different_conditions_never_share_a_name():
    values = ["h&e", "h/e", "h e", "h-e", "h" * 120 + "a", "a" + "h" * 120, "b" + "h" * 120]
    conditions = [{"stain": value} for value in values] + [{"stain!": "h-e"}, {"stain>": "h-e"}]
    conditions += [{"magnification": "40x"}, {"magnification!": "40x"}]
    names = [default_name(Data(where=where)) for where in conditions]
    names += [name_for_value("mine", value) for value in values]
    assert len(set(names)) == len(names) and "mine-h-e" in names
    for name in names:
        check_name(name)


def test_a_stage_that_cannot_even_be_counted_fails_alone(images, weights):
    def broken(*arguments):
        raise KeyError("no such kernel")

    pcsearch.register_stage("Broken", broken)
    Path("space.yaml").write_text(TINY_SPACE.replace("block: [D, M, T]", "block: [Broken, M]", 1))
    options = {"space": "space.yaml", "baselines": "none", "weights": weights}
    trials = pcsearch.run(Data(path=images, folds=2), trials=1, **options).trials()
    assert [trial.state.name for trial in trials] == ["FAIL", "FAIL", "FAIL", "COMPLETE"]
    assert "no such kernel" in trials[0].failure


def test_a_study_of_bags_stores_one_prediction_for_each(images, quick_space):
    data = pcsearch.Data(path=images, unit="patient")
    study = pcsearch.run(data, trials=1, space=quick_space)
    assert study.samples.names[:2] == ["001", "003"] and len(set(study.sample_digests)) == 15
    probabilities = study.out_of_fold(study.best().scores)
    assert probabilities.shape == (15, 2) and np.allclose(probabilities.sum(1), 1)
    assert pcsearch.estimate(study).groups == 15
