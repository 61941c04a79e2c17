import csv
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

import pcsearch
from pcsearch import Data
from pcsearch.analysis.estimate import pooled
from pcsearch.evaluation.correction import correct, winners
from pcsearch.evaluation.metrics import score
from pcsearch.evaluation.resampling import Resampler
from pcsearch.reporting.wording.verdict import details
from pcsearch.training import fitting
from tests.helpers import small

LABELS = np.arange(100) % 2
SINGLE = Resampler(LABELS, np.arange(100), 2, None)


def systems(rng, count, accuracy):
    right = rng.random((count, 100)) < accuracy
    return 0.1 + 0.8 * np.eye(2)[np.where(right, LABELS, 1 - LABELS)]


@given(st.integers(0, 10**6), st.integers(2, 4))
def test_pooled_and_resampled_scores_are_the_ordinary_ones(seed, classes):
    rng = np.random.default_rng(seed)
    labels, positive = np.arange(24) % classes, 1 if classes == 2 else None
    probabilities = rng.dirichlet(np.ones(classes), 24).round(1)
    resampler = Resampler(labels, rng.integers(8, size=24), classes, positive)
    expected = score(labels, probabilities, positive=positive)
    found = pooled(resampler, probabilities[None])
    assert found == pytest.approx({key: expected[key] for key in found})
    weights, answers = resampler.draw(seed)[:1], probabilities.argmax(1)
    rows = np.repeat(np.arange(24), weights[0].astype(int))
    f1 = score(labels[rows], probabilities[rows], positive=positive)["f1"]
    assert resampler.f1(answers, weights) == pytest.approx(f1)
    assert resampler.tally_all(weights, answers[None]).f1(positive) == pytest.approx(f1)


def test_survivors_of_a_search_through_noise_are_corrected_to_chance():
    found, survivors_only = [], []
    for seed in range(12):
        tried = systems(np.random.default_rng(seed), 200, 0.5)
        lucky = np.argsort(-SINGLE.f1(tried[18:].argmax(-1)))[:30] + 18
        kept = tried[np.r_[:18, lucky]]
        found.append(correct(SINGLE, kept, np.arange(48) < 18).f1())
        survivors_only.append(correct(SINGLE, kept, np.zeros(48, bool)).f1())
    assert abs(np.mean(found) - 0.5) < 0.02 < np.mean(survivors_only) - 0.5


def test_a_real_gain_over_the_blind_start_is_kept():
    rng = np.random.default_rng(0)
    kept = np.concatenate([systems(rng, 18, 0.55), systems(rng, 30, 0.95)])
    assert correct(SINGLE, kept, np.arange(48) < 18).f1() > 0.88


def test_one_fixed_answer_is_never_chosen_over_skill():
    labels = (np.arange(100) < 80).astype(int)
    resampler = Resampler(labels, np.arange(100), 2, 1)
    skilled = np.where(np.arange(100) < 35, 0, labels)
    both = np.eye(2)[np.stack([np.ones(100, int), skilled])]
    assert resampler.f1(both.argmax(-1)).argmax() == 0
    assert (winners(resampler, resampler.draw(0), both)[:, 1]).all()


def test_the_interval_counts_patients_not_images():
    answers = np.where(np.arange(100) < 20, 1 - LABELS, LABELS)
    widths = []
    for resampler in (SINGLE, Resampler(LABELS, np.arange(100) // 10, 2, None)):
        low, high = resampler.interval(0.8, resampler.f1(answers, resampler.draw(0)))
        widths.append(high - low)
    assert widths[0] == pytest.approx(0.155, abs=0.015) and widths[1] > 2.5 * widths[0]
    assert SINGLE.interval(1.0, np.ones(10))[0] < 0.97


def test_the_headlines_interval_reaches_higher_where_a_class_has_few_patients():
    answers = np.where(np.arange(100) % 10 < 2, 1 - LABELS, LABELS)
    even = np.arange(100) // 2 % 5
    intervals = []
    for folds in (even, np.where(LABELS, even % 2, even)):
        resampler = Resampler(LABELS, np.arange(100), 2, None, folds)
        resampled = resampler.f1(answers, resampler.draw(0))
        intervals.append(resampler.out_of_fold_interval(0.8, resampled))
    plain = resampler.interval(0.8, resampled)
    assert intervals[1][0] == intervals[0][0] < plain[0]
    assert intervals[1][1] > intervals[0][1] > plain[1]


def test_a_study_gets_an_estimate_with_baselines_and_patients(study):
    found = pcsearch.estimate(study)
    assert found.low < found.corrected["f1"] <= found.raw["f1"] and found.reliable
    assert {one.baseline for one in found.differences} == {"I+D+D+M", "LeNet-SE", "DenseNet+KNN"}
    for one in found.differences:
        assert one.difference == pytest.approx(found.corrected["f1"] - one.baseline_f1)
        assert one.low <= one.difference <= one.high
    assert found.by_patient["raw"]["f1"] >= 0.9 and found.indistinguishable < found.complete
    assert "told apart" in " ".join(details(study, study.best(), found))


def test_out_of_fold_predictions_give_the_raw_score(study):
    pcsearch.export_predictions(study, "oof.csv")
    rows = list(csv.DictReader(Path("oof.csv").read_text().splitlines()))
    labels = np.array([row["label"] == "normal" for row in rows], int)
    probabilities = np.array([[row["p_cancer"], row["p_normal"]] for row in rows], float)
    assert all(row["image"].startswith(row["label"]) for row in rows) and len(rows) == 30
    expected = pcsearch.estimate(study).raw["f1"]
    assert score(labels, probabilities, positive=0)["f1"] == pytest.approx(expected)


def test_repeats_use_fresh_folds_and_seeds(images, weights):
    data = Data(path=images, folds=2)
    own = pcsearch.cross_validate(small(), data, weights=weights)
    fresh = pcsearch.cross_validate(small(), data, repeats=2, weights=weights)
    assert len({fold.metrics["log_loss"] for fold in own + fresh}) == 6


@pytest.fixture
def trained_on(monkeypatch):
    names, train_networks = [], fitting.train_networks

    def recording(extractor, candidate, samples, folds, **options):
        for fold in folds:
            paths = [samples.bags[row][0].path for row in (*fold.training, *fold.validation)]
            names.append({f"{path.parent.name}/{path.name}" for path in paths})
        return train_networks(extractor, candidate, samples, folds, **options)

    monkeypatch.setattr(fitting, "train_networks", recording)
    return names


def test_nested_searches_never_see_their_fold_and_resume(images, space, weights, trained_on):
    def run(**options):
        where = {"space": space, "weights": weights, "baselines": "none", "device": "cpu"}
        return pcsearch.run(Data(path=images, folds=2), trials=2, **where, **options)

    def stop(progress):
        if len(trained_on) == 12:
            raise KeyboardInterrupt

    study = run()
    with pytest.raises(KeyboardInterrupt):
        run(nested=True, on_progress=stop)
    assert pcsearch.estimate(study).nested is None
    nested = pcsearch.estimate(run(nested=True)).nested
    assert nested.low < nested.f1 <= nested.high and len(trained_on) == 16
    # Two folds of two trials, and then both members of their blend.
    for fold, fits in enumerate((trained_on[4:10], trained_on[10:])):
        scored = set(np.array(study.samples.names)[study.samples.folds == fold])
        assert not scored & set().union(*fits)
    assert pcsearch.open_study().key == study.key


def test_a_locked_test_set_is_scored_once_and_ends_the_search(cli, images, space, trained_on):
    search = ("run", "--data", images, "--space", space, "--baselines", "none", "--folds", 2)
    code, out, _ = cli(*search, "--test-fraction", 0.25, "--group", "none", "--trials", 1)
    assert code == 0 and "locked away" in out and "Add a patient column" in " ".join(out.split())
    first = json.loads(cli("unlock", "--json")[1])
    assert first["images"] + len(set().union(*trained_on)) == 30 and not first["left_out"]
    assert json.loads(cli("unlock", "--json")[1]) == first and len(trained_on) == 3
    assert (
        "on the locked test set" in " ".join(cli("show")[1].split())
        and cli(*search, "--trials", 1)[0] == 0
    )
    assert "has been unlocked" in cli(*search, "--trials", 2)[2]


def test_few_groups_and_no_locked_set_are_said(cli, images, space):
    table = Path("few.csv")
    rows = [f"{f},{f.parent.name},{int(f.stem) // 8}" for f in images.glob("*/*.png")]
    table.write_text("\n".join(["image,label,slide", *rows]))
    search = ("--folds", 2, "--trials", 1, "--space", space, "--baselines", "none")
    out = cli("run", "--data", table, *search)[1]
    assert "only 4 groups the interval is unreliable" in out
    assert "within each slide" in cli("show", "--all")[1]
    assert "no locked test set" in cli("unlock")[2]
