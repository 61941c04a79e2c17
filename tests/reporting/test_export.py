import numpy as np
import pytest

import pcsearch
from pcsearch.reporting.verdict import cautions
from pcsearch.study.trials import ranked


@pytest.mark.parametrize("which", [None, "I+D+D+M"])
def test_cv_on_an_export_repeats_the_trial_exactly(which, study, images, weights):
    pcsearch.export(study, "best.yaml", trial=which)
    trial = next(t for t in study.trials() if t.baseline == which) if which else study.best()
    again = pcsearch.cross_validate("best.yaml", images, weights=weights, device="cpu")
    for ours, stored in zip(again, trial.scores, strict=True):
        assert np.array_equal(ours.probabilities, stored.probabilities)


def test_a_baseline_that_beats_the_trial_is_named(study):
    trials = study.trials()
    rival = ranked(trial for trial in trials if trial.baseline)[0]
    best, *_, worst = ranked(trial for trial in trials if trial.searched)
    assert f"The baseline {rival.baseline} beats it" in " ".join(cautions(worst, trials))
    weak = [
        trial for trial in trials if trial.complete and trial.scores.rank() > best.scores.rank()
    ]
    assert "beats it" not in " ".join(cautions(best, weak))
