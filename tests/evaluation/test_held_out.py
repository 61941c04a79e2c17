import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from pcsearch.evaluation.held_out import HeldOut
from pcsearch.evaluation.intervals import _areas
from pcsearch.inference.evaluating import numbered_order
from tests.helpers import write_images


def answers(labels, probabilities, groups):
    return HeldOut(
        classes=[str(index + 1) for index in range(probabilities.shape[1])],
        labels=labels.tolist(),
        groups=groups.tolist(),
        probabilities=probabilities.tolist(),
        answers=probabilities.argmax(1).tolist(),
        left_out=[],
        patient_ids=True,
        synthetic=False,
    )


def noisy(count=60):
    rng = np.random.default_rng(0)
    labels = np.arange(count) % 3
    scores = np.exp(np.eye(3)[labels] + rng.normal(size=(count, 3)))
    return labels, scores / scores.sum(1, keepdims=True)


def test_every_score_lies_in_its_interval_and_copies_of_a_patient_do_not_narrow_it():
    labels, probabilities = noisy()
    once = answers(labels, probabilities, np.arange(60)).scores(None)
    repeated = (np.repeat(values, 5, axis=0) for values in (labels, probabilities, np.arange(60)))
    five_times = answers(*repeated).scores(None)
    for key in ("f1", "accuracy", "balanced_accuracy", "precision", "specificity", "mcc", "auc"):
        low, high = once["intervals"][key]
        assert low < once[key] < high
        assert five_times["intervals"][key] == pytest.approx((low, high), abs=0.04)


def test_a_perfect_recall_on_two_patients_has_a_wide_interval():
    labels = (np.arange(40) < 2).astype(int)
    intervals = answers(labels, np.eye(2)[labels], np.arange(40)).scores("2")["intervals"]
    assert intervals["recall"][0] < 0.4 and intervals["specificity"][0] > 0.85


def test_kappa_and_weighted_auc_agree_with_scikit_learn():
    labels, probabilities = noisy()
    given = probabilities.argmax(1)
    ordinal = answers(labels, probabilities, np.arange(60)).ordinal_scores(["1", "2", "3"])
    expected = cohen_kappa_score(labels, given, weights="quadratic")
    assert ordinal["quadratic_kappa"] == pytest.approx(expected)
    assert ordinal["low"] < expected < ordinal["high"]
    assert ordinal["off_by_two_or_more"] == (abs(labels - given) == 2).sum() > 0
    weights, tied = np.arange(60.0) % 4, probabilities[:, 0].round(1)
    area = roc_auc_score(labels == 0, tied, sample_weight=weights)
    assert _areas(weights[None], labels == 0, tied)[0] == pytest.approx(area)


def test_grades_are_ordered_by_their_numbers():
    assert numbered_order(["10", "6", "7"]) == ["6", "7", "10"]
    assert numbered_order(["Grade IV", "Grade II", "grade I"])[0] == "grade I"
    assert numbered_order(["high", "low"]) is numbered_order(["T1", "N2"]) is None


def test_the_page_has_subgroups_and_says_when_the_score_is_below_the_floor(quick_model, cli):
    table = write_images("new", count=16, first=100) / "labels.csv"
    header, *rows = table.read_text().splitlines()
    wrong = [row.replace(",normal", ",C").replace(",cancer", ",normal") for row in rows]
    rows = [f"{row.replace(',C', ',cancer')},<b>{n // 8}" for n, row in enumerate(wrong)]
    table.write_text("\n".join([f"{header},site", *rows]))
    words = ["evaluate", quick_model, "--data", "new", "--by", "site"]
    code, out, _ = cli(*words, "--order", "normal,Cancer", "-o", "test.html", "--json")
    scores, page = json.loads(out), Path("test.html").read_text().partition("<script>")[0]
    assert code == 0 and not scores["above_floor"] and scores["ordinal"]["quadratic_kappa"] < 0
    assert [one["images"] for one in scores["subgroups"]["site"].values()] == [8, 8]
    for part in ("below the floor", "Confusion matrix", "ROC curve", "Calibration", "&lt;b&gt;1"):
        assert part in page
    assert ".png" not in page and "below the floor" in cli(*words)[1]
    assert "after --order" in cli(*words, "--ordinal")[2]
