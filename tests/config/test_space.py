from pathlib import Path

import optuna
import pytest

from pcsearch import InputError
from pcsearch.config.points import CandidateBuilder
from pcsearch.config.space import load_space, shipped_spaces
from pcsearch.search.sampler import Sampler


@pytest.mark.parametrize("name", ["default", "paper", "wide"])
@pytest.mark.parametrize("effort", ["quick", "full"])
def test_every_recorded_parameter_changes_the_candidate(name, effort):
    space = load_space(name)
    points = CandidateBuilder(space, effort, 0, None)
    distributions, recorded = space.distributions(effort), set()
    sampler = Sampler(space, effort=effort, seed=0, classes=2)
    draws = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    ends = {
        name: getattr(d, "choices", None) or (d.low, d.high) for name, d in distributions.items()
    }
    for _ in range(150):
        candidate, params = sampler.candidate(draws.ask(), {})
        recorded |= set(params)
        for name, value in params.items():
            other = next(end for end in ends[name] if end != value)
            point = {key: values[0] for key, values in ends.items()} | params | {name: other}
            assert points.candidate(point.get) != candidate
    assert recorded == set(distributions)


def test_full_effort_is_the_papers_epochs_and_may_fine_tune_everything():
    full = load_space("default").full
    assert (full.epochs, full.fine_tune_epochs, full.fine_tune_layers[-1]) == (30, 8, "all")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("block: [D, M, T]", "block: [D, X]", "no stage type 'X'.*D, M, T"),
        ("{low: 0.0, high: 0.6}", "{low: 0.6, high: 0.1}", "dropout.*low <= high"),
        ("{low: 0.0, high: 0.6}", "{low: 0, high: 0.6, log: true}", "dropout.*low > 0"),
        ("clahe: [false, true]", "clahe: []", "clahe.*at least 1"),
        ("clahe:", "clahee:", "clahee: unknown key. Did you mean 'clahe'"),
        ("clahe: false", "dropout: 0.9", "start 1 has `dropout: 0.9`.*0.0 to 0.6"),
        ("<<: *first, ", "stage2: m, ", "start 2 has `stage2: m`.*D, M, T"),
        ("clahe: false", "stage3_depth: true", "allows only 1 to 2"),
        ("anchors: [2]", "anchors: [4]", "numbers of starts, of which there are 2"),
        ("width: [32,", "width: [33,", "multiple of 8"),
    ],
)
def test_a_bad_space_names_the_place(old, new, message):
    Path("mine.yaml").write_text(shipped_spaces()["paper"].read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_space("mine.yaml")


def test_an_unknown_space_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'default'"):
        load_space("defualt")


def test_a_start_that_this_effort_cannot_run_is_named(caplog):
    space = load_space("paper").changed(
        starts=[{"fine_tune_layers": "all", "stage2": "D"}], anchors=[]
    )
    _, params = Sampler(space, effort="quick", seed=0, classes=2).propose([])
    assert params["stage2"] == "D" and "without fine_tune_layers: all" in caplog.text
