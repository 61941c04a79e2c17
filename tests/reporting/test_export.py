import numpy as np
import pytest

import pcsearch
from pcsearch.study.trials import ranked


@pytest.mark.parametrize("which", [None, "I+D+D+M"])
def test_cv_on_an_export_repeats_the_trial_exactly(which, study, images, weights):
    pcsearch.export(study, "best.yaml", trial=which)
    trial = next(t for t in study.trials() if t.baseline == which) if which else study.best()
    again = pcsearch.cross_validate("best.yaml", images, weights=weights, device="cpu")
    for ours, stored in zip(again, trial.scores, strict=True):
        assert np.array_equal(ours.probabilities, stored.probabilities)


def test_a_switch_is_advised_only_over_a_gap_that_the_data_can_tell(study, caplog):
    caplog.set_level("INFO", "pcsearch")
    rival = ranked(trial for trial in study.trials() if trial.baseline)[0]
    pcsearch.export(study, "rival.yaml", trial=rival.number)
    pcsearch.export(study, "best.yaml")
    assert "clearly better" not in caplog.text
    pcsearch.export(study, "worst.yaml", trial=ranked(study.trials())[-1].number)
    assert "is clearly better" in caplog.text
