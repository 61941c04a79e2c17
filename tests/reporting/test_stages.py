import json
from dataclasses import replace
from pathlib import Path

import pytest

import pcsearch
from pcsearch.analysis.stages import (
    Doubling,
    Pair,
    StageComparison,
    compare_stages,
    drawn_at_random,
)
from pcsearch.reporting.tables.stages import stage_sentences
from tests.helpers import TINY_SPACE


@pytest.fixture(scope="module")
def three_pairs(tmp_path_factory, images, weights):
    folder = tmp_path_factory.mktemp("stages")
    space = TINY_SPACE.replace("stage2: {block: [D, M, T]", "stage2: {block: D")
    space += "hybrid_head: ridge\nstarts: [{stage3: M}]\n"
    (folder / "space.yaml").write_text(space)
    options = {"space": folder / "space.yaml", "baselines": "none", "weights": weights}
    data = pcsearch.Data(path=images, folds=2)
    return pcsearch.run(data, trials=22, study="s", root=folder / "studies", **options)


def test_only_trials_drawn_at_random_are_compared(three_pairs):
    trials = three_pairs.trials()
    # Not the start, nor the two that TPE proposed.
    assert [t.number for t in drawn_at_random(three_pairs, trials)] == [*range(1, 19), 20]
    found = compare_stages(three_pairs, trials)
    assert {str(pair): pair.trials for pair in found.pairs} == {"D+D": 7, "D+M": 6, "D+T": 6}
    assert [pair.f1 for pair in found.pairs] == sorted((p.f1 for p in found.pairs), reverse=True)
    assert (found.doublings[0].setting, found.doublings[0].most) == ("stage3_width", 32)
    assert compare_stages(three_pairs, trials[:7]) is None


def test_show_and_the_report_give_the_answer(three_pairs, cli, monkeypatch, tmp_path):
    monkeypatch.chdir(three_pairs.folder.parents[1])
    assert "did best on average" in cli("show", "--all")[1]
    assert len(json.loads(cli("show", "--json")[1])["stages"]["pairs"]) == 3
    pcsearch.report(three_pairs, tmp_path / "report.html", images=False)
    assert "the width of S3" in Path(tmp_path / "report.html").read_text()


def test_the_sentences_claim_only_what_is_clear():
    best, close = Pair("D", "M", 8, 0.9, 0, 0), Pair("D", "T", 8, 0.88, -0.05, 0.01)
    behind = Pair("T", "T", 8, 0.7, -0.3, -0.1)
    idle = Doubling("stage2_width", 32, 384, 0.01, -0.01, 0.03)
    harmful = replace(idle, setting="stage3_width", change=-0.02, low=-0.03, high=-0.01)
    assert list(stage_sentences(StageComparison([best, close, behind], [idle, harmful]))) == [
        "Among the papers' stages, D+M (S2+S3) did best on average. These data cannot tell it "
        "from D+T.",
        "Between 32 and 384, doubling the width of S3 lost 2.0 points of F1.",
        "No other width or depth had a clear effect.",
    ]
    (only,) = stage_sentences(StageComparison([best, close], []))
    assert only.endswith("cannot tell it from any other pair.")
