"""Studies with no disease class, and with no patient ids."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, recall_score

import pcsearch
from tests.helpers import save, tissue


@pytest.fixture(scope="module")
def searched(tmp_path_factory, space, weights):
    folder = tmp_path_factory.mktemp("plain")
    for number in range(40):
        # Every fourth looks like the other class, so that the classes' figures differ.
        spot = (9, 9) if number % 2 or number % 8 == 0 else None
        save(
            folder / f"data/{('flat', 'spotted')[number % 2]}/{number}.png",
            tissue(number, spot=spot),
        )
    data = pcsearch.Data(path=folder / "data", folds=2, test_fraction=0.2)
    options = {"space": space, "weights": weights, "device": "cpu", "root": folder / "studies"}
    return pcsearch.run(data, trials=3, baselines="none", **options)


@pytest.fixture(autouse=True)
def copied(searched, scratch_directory):
    shutil.copytree(searched.folder.parent, "studies")


def fold_mean(measure, label):
    """Of the predictions that `export` last wrote."""
    folds = [rows for _, rows in pd.read_csv("p.csv").groupby("fold")]
    return np.mean([measure(rows.label, rows.prediction, pos_label=label) for rows in folds])


@pytest.mark.parametrize("stored_by_class", [True, False])
def test_recall_and_specificity_are_given_by_class(stored_by_class, cli):
    if not stored_by_class:
        with closing(sqlite3.connect("studies/data/study.db")) as database, database:
            database.execute(
                """UPDATE pcsearch_folds SET metrics = json_remove(metrics, '$."recall:0"')"""
            )
    cli("export", "-o", "p.csv")
    flat, spotted = fold_mean(recall_score, "flat"), fold_mean(recall_score, "spotted")
    assert flat != spotted
    shown = json.loads(cli("show", "--json")[1])
    metrics = shown["trials"][shown["best"]]["metrics"]
    assert metrics["by_class"]["flat"]["recall"] == pytest.approx(flat)
    assert metrics["by_class"]["flat"]["specificity"] == pytest.approx(spotted)
    assert shown["class_means"] and metrics["recall"] == pytest.approx((flat + spotted) / 2)
    corrected = shown["estimate"]["by_class"]
    recalls = [corrected[name]["recall"] for name in ("flat", "spotted")]
    assert np.mean(recalls) == pytest.approx(shown["estimate"]["balanced_accuracy"])
    rows = csv.DictReader(cli("show", "--table", "csv")[1].splitlines())
    table = {row["Class"]: row["Recall"] for row in rows}
    assert table["flat"].startswith(f"{100 * flat:.1f}") and "mean of classes" in table


def test_the_disease_class_can_be_named_after_the_search(cli):
    before = cli("show", "--json")[1]
    shown = json.loads(cli("show", "--json", "--positive", "Flat")[1])
    cli("export", "-o", "p.csv", "--positive", "flat")
    scores = [trial["f1"] for trial in shown["trials"]]
    assert shown["positive"] == "flat" and scores[shown["best"]] == max(scores)
    assert max(scores) == pytest.approx(fold_mean(f1_score, "flat"))
    assert shown["no_skill_f1"] == pytest.approx(2 / 3)
    assert "ranked again" in cli("show", "--positive", "flat")[1]
    estimate = pcsearch.estimate(pcsearch.open_study(), positive="flat")
    assert estimate.corrected["f1"] == shown["estimate"]["f1"]

    assert "Add --positive" in cli("export", "--sensitivity", 0.8)[2]
    code, _, err = cli("export", "--sensitivity", 0.8, "--positive", "spotted")
    assert code == 0 and "--positive spotted" in err
    assert pcsearch.Candidate.load("best.yaml").decision.positive == "spotted"
    assert "no class 'cancer'" in cli("show", "--positive", "cancer")[2]
    assert "need no new search" in cli("run", "--study", "data", "--positive", "flat")[2]
    assert cli("show", "--json")[1] == before

    unlocked = json.loads(cli("unlock", "--json")[1])
    again = json.loads(cli("unlock", "--json", "--positive", "flat")[1])
    assert again["metric"] == "F1 of flat" and again["trial"] == unlocked["trial"]
    assert again["recall"] == unlocked["by_class"]["flat"]["recall"]


def test_nothing_speaks_of_new_patients_and_every_mean_is_named(cli, searched):
    data = ("--data", searched.settings.data.path, "--test-fraction", 0.2)
    printed = {"export": cli("export", "--positive", "flat", "--sensitivity", 0.8)[2]}
    printed["config"] = Path("best.yaml").read_text()
    for command in ("show --all", "show --table latex", "unlock"):
        printed[command] = cli(*command.split())[1]
    assert "F1 of flat" in cli("cv", "best.yaml", *data, "--folds", 2)[1]
    cli("export", "-o", "plain.yaml")
    printed["cv"] = cli("cv", "plain.yaml", *data, "--folds", 2)[1]
    printed["evaluate"] = cli("evaluate", "studies/data/unlocked-model", *data)[1]
    cli("report", "--no-images")
    printed["report"] = Path("report.html").read_text().split("<script>")[0]
    for name, text in printed.items():
        text = " ".join(text.split())
        assert "new patient" not in text, name
        assert "may share a patient" in text or "from the same patients" in text, name
        if name not in ("export", "config"):
            assert "mean of classes" in text and "spotted" in text, name
