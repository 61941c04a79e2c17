import json
from pathlib import Path

import numpy as np
import pytest

import pcsearch
from pcsearch import Data, InputError
from pcsearch.evaluation.calibration import calibrated, fit_temperature, fit_threshold
from pcsearch.study.trials import cheapest_for_their_f1
from tests.helpers import TINY_SPACE, write_images


def test_calibration_undoes_overconfidence_and_is_not_fooled_by_a_few_right_answers():
    rng = np.random.default_rng(0)
    true = rng.dirichlet([1, 1, 1], 3000)
    labels = (rng.random((3000, 1)) > true.cumsum(1)).sum(1)
    assert fit_temperature(labels, calibrated(true, 1 / 3)).temperature == pytest.approx(3, rel=0.1)
    perfect = np.array([[0.9, 0.1], [0.1, 0.9]] * 10)
    temperature = fit_temperature(np.arange(20) % 2, perfect).temperature
    assert calibrated(perfect, temperature).max() == pytest.approx(11 / 12, abs=0.01)


def test_a_threshold_gives_new_patients_the_sensitivity_asked_for():
    rng, diseased = np.random.default_rng(0), np.arange(60) < 29
    # The probabilities are uniform, so a threshold's true sensitivity is one less it.
    reached = [1 - fit_threshold(diseased, rng.random(60), 0.9)[0] for _ in range(400)]
    assert np.mean(reached) == pytest.approx(0.9, abs=0.01)
    with pytest.raises(InputError, match=r"29 diseased images.*up to 0.966"):
        fit_threshold(diseased, rng.random(60), 0.99)


@pytest.fixture(scope="module")
def wide(tmp_path_factory, images, backbones, weights):
    folder = tmp_path_factory.mktemp("wide")
    own = {"names": list(backbones.values()), "cut": [2, 4], "head": ["logistic", "dense"]}
    own |= {"tiles": [1, 2], "logistic_c": {"low": 0.1, "high": 10}}
    start = {"network": backbones["vit"], "cut": 2, "head": "logistic", "logistic_c": 1.0}
    space = folder / "space.yaml"
    space.write_text(f"{TINY_SPACE}backbones: {json.dumps(own)}\nstarts: [{json.dumps(start)}]")
    options = {"space": space, "weights": weights, "baselines": "DenseNet+KNN", "device": "cpu"}
    return pcsearch.run(
        Data(path=images, folds=2), trials=20, objective="f1+cost", root=folder, **options
    )


def test_a_wide_search_starts_where_told_tries_each_network_and_never_enlarges(wide):
    trials = [trial for trial in wide.trials() if trial.searched]
    assert str(trials[0].candidate.network) == "vit:2+pyramid+logistic"
    assert len({trial.candidate.network.stages() for trial in trials[1:12]}) == 11
    assert {trial.candidate.preprocessing.tiles for trial in trials} == {1}


def test_cost_is_a_second_objective_and_a_size_limit_is_kept(wide):
    front = cheapest_for_their_f1(wide.trials())
    assert front[0] is wide.best() and len(wide.to_optuna().directions) == 2
    assert {t.number for t in wide.to_optuna().best_trials} >= {front[0].number, front[-1].number}
    small = pcsearch.export(wide, "small.yaml", max_megabytes=1)
    fitting = [t for t in wide.trials() if t.searched and t.complete and t.parameters <= 250_000]
    assert (
        small.changed(decision=None, task=None)
        == min(fitting, key=lambda trial: trial.rank).candidate
    )
    with pytest.raises(InputError, match="the smallest has"):
        pcsearch.export(wide, "none.yaml", max_megabytes=0.001)
    pcsearch.report(wide, "report.html")
    assert "convnext" in Path("report.html").read_text().split("<script>")[0]


def test_an_ensemble_is_one_config_that_scores_trains_and_explains(wide, images, weights):
    candidate = pcsearch.export(wide, "ensemble.yaml", ensemble=True, sensitivity=0.9)
    assert 2 <= len(candidate.members) <= 4 and "corrected" in Path("ensemble.yaml").read_text()
    stored = [next(t for t in wide.trials() if t.candidate == one) for one in candidate.members]
    again = pcsearch.cross_validate("ensemble.yaml", wide.settings.data, weights=weights)
    mean = np.mean([trial.scores[0].probabilities for trial in stored], axis=0)
    np.testing.assert_allclose(again[0].probabilities, mean, atol=1e-6)

    eager = candidate.changed(decision=candidate.decision.changed(threshold=0.0))
    pcsearch.train(eager, images, "model", weights=weights)
    model, new = pcsearch.load_model("model"), write_images("new", count=8, first=100)
    scores = model.evaluate(new)
    assert (scores["recall"], scores["specificity"]) == (1, 0) and scores["auc"] > 0.9
    assert set(pcsearch.explain(model, new, "heat").labels) == {"cancer"}
