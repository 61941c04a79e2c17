import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pcsearch
from pcsearch import Data
from pcsearch.analysis.audit.learning import LearningCurve, Point, _some_groups
from pcsearch.analysis.estimate import Difference
from pcsearch.reporting.wording.audit import learning_sentence
from pcsearch.reporting.wording.verdict import verdict
from tests.helpers import read_rows, save, tissue

FLIPPED = ["10.png", "33.png"]


@pytest.fixture(scope="module")
def root(tmp_path_factory, quick_space, hasty_attention):
    """'site' has a label that follows the hospital and not the tissue. 'flipped' has two errors."""
    folder = tmp_path_factory.mktemp("audit")
    lines = ["image,patient,hospital,follows,flipped,noise"]
    noise = np.random.default_rng(3).permutation(64) % 2
    for number in range(64):
        patient, name = number // 2, f"{number}.png"
        site = patient % 2
        save(folder / name, (tissue(number) * (1, 1 - 0.4 * site, 1)).astype(np.uint8))
        cells = [site != (patient in (0, 1, 6)), site != (name in FLIPPED), noise[number]]
        labels = [("normal", "cancer")[int(cell)] for cell in cells]
        lines.append(",".join([name, f"P{patient}", "AB"[site], *labels]))
    (folder / "labels.csv").write_text("\n".join(lines))
    for label in ("follows", "flipped", "noise"):
        data = Data(path=folder / "labels.csv", label=label, folds=4)
        options = {"space": quick_space, "trials": 3, "baselines": "none"}
        pcsearch.run(data, study=label, root=folder / "studies", **options)
    return folder


@pytest.fixture
def there(root, monkeypatch):
    monkeypatch.chdir(root)


def test_a_label_that_follows_the_hospital_is_flagged_beside_every_headline(there, cli, tmp_path):
    code, out, _ = cli("audit", "--study", "follows", "--json")
    audit = json.loads(out)
    hospital = next(one for one in audit["shortcuts"] if one["source"] == "hospital")
    assert code == 0 and hospital["flagged"] and hospital["score"] > 0.85
    sites = next(one for one in audit["sites"] if one["source"] == "hospital")["sites"]
    assert [one["site"] for one in sites] == ["A", "B"]
    assert all(one["within"]["balanced_accuracy"] < 0.65 for one in sites)
    assert all(one["left_out"]["balanced_accuracy"] < 0.65 for one in sites)
    assert [one["change"] for one in audit["robustness"]] == ["stain", "blur", "compression"]
    assert all(one["probability_moved"] > 1e-3 for one in audit["robustness"])
    assert [one["patients"] for one in audit["learning_curve"]["points"]] == [6, 12, 18, 24]
    assert "--fold-column hospital" in cli("audit", "--study", "follows")[1]

    assert json.loads(cli("show", "--study", "follows", "--json")[1])["verdict"] == "uncertain"
    cli("report", "--study", "follows", "--no-images", "-o", tmp_path / "r.html")
    cli("export", "--study", "follows", "-o", tmp_path / "c.yaml")
    texts = [cli("show", "--study", "follows", *more)[1] for more in ([], ["--table", "csv"])]
    texts += [(tmp_path / name).read_text() for name in ("r.html", "c.yaml")]
    for text in texts:
        assert re.search(r"hospital\S+ alone predicts", " ".join(text.split()))


def test_folds_can_keep_each_site_whole(root):
    data = Data(path=root / "labels.csv", label="follows", fold_column="hospital")
    cohort = pcsearch.check(data).require_usable()
    assert len(set(zip(cohort.folds, cohort.columns["hospital"], strict=True))) == 2


def test_wrong_labels_head_the_suspects_and_all_are_exported(there, cli, tmp_path):
    assert cli("audit", "--study", "flipped", "-o", tmp_path / "s.csv")[0] == 0
    rows = read_rows(tmp_path / "s.csv")
    assert len(rows) == 64 and sorted(row["image"] for row in rows[:2]) == FLIPPED
    assert {row["patient"] for row in rows[:2]} == {"P5", "P16"}
    doubts = [float(row["probability"]) for row in rows]
    assert doubts == sorted(doubts, reverse=True) and doubts[1] > 0.5 > doubts[2]
    assert cli("audit", "--study", "flipped", "-o", "labels.csv", "--force")[0] == 1


def test_the_verdict_follows_the_floor_mcc_and_their_intervals(there):
    study = pcsearch.open_study("flipped")
    good = pcsearch.estimate(study)

    def said(**changes):
        return verdict(study, replace(good, **changes), shortcuts=[])

    assert said().kind == "skilled" and said().command[0] == "train"
    assert said(low=0.6).kind == said(mcc_low=-0.1).kind == "uncertain"
    assert said(corrected=good.corrected | {"f1": 0.65}).kind == "no_skill"
    assert said(corrected=good.corrected | {"mcc": 0.04}).kind == "no_skill"
    unclear, clear = (Difference("LeNet-SE", 0.99, -0.05, -0.2, high) for high in (0.01, -0.01))
    assert "LeNet-SE" not in said(differences=[unclear]).advice
    assert said(differences=[clear]).command[:3] == ["export", "--trial", "LeNet-SE"]


@pytest.mark.parametrize("name", ["follows", "noise"])
def test_run_show_and_the_report_open_with_one_verdict_on_one_screen(name, there, cli, tmp_path):
    _, out, err = cli("show", "--study", name)
    lines = (out + err).splitlines()
    assert len(lines) <= 30 and max(map(len, lines)) <= 80
    assert out.startswith("Verdict: no skill" if name == "noise" else "Verdict: uncertain")
    assert cli("run", "--study", name, "--trials", 3)[1] == out
    cli("report", "--study", name, "-o", tmp_path / "r.html")
    assert " ".join(out.partition("\n\n")[0].split()) in Path(tmp_path, "r.html").read_text()


def test_a_share_of_the_patients_is_whole_and_keeps_every_class():
    groups = np.repeat(np.arange(12), 3)
    labels = np.where(groups == 11, 2, groups % 2)
    for seed in range(5):
        kept = _some_groups(labels, groups, 0.25, np.random.default_rng(seed))
        assert set(labels[kept]) == {0, 1, 2} and kept.sum() == 9 == 3 * len(set(groups[kept]))


@pytest.mark.parametrize(
    ("gain", "words"),
    [
        ((0.02, 0.2), "probably help"),
        ((-0.02, 0.02), "would narrow F1's interval, which"),
        ((-0.1, 0.2), "cannot tell"),
    ],
)
def test_the_learning_curves_sentence_follows_its_interval(gain, words):
    def sentence(half, whole):
        points = [Point(10, half, 0, 1), Point(20, whole, 0, 1)]
        return learning_sentence(LearningCurve("patient", points, *points, gain))

    assert words in sentence(0.7, 0.75) and "near 100" in sentence(0.9, 0.99)
