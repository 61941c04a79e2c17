"""Hybrids with a ridge head: a start near the identity, a skip, a solved head, and crops."""

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from pcsearch import baseline
from pcsearch.config.preprocessing import Augmentation, Preprocessing
from pcsearch.config.recipe import RidgeSolver
from pcsearch.models.blocks import MBConv, RelativeAttention, Transformer, near_identity
from pcsearch.models.cost import training_gflop
from pcsearch.models.heads import SolvedHead
from pcsearch.models.networks import Batch
from pcsearch.search.baselines import all_baselines
from pcsearch.training.crossval import score_all_folds
from pcsearch.training.fitting import fit_once
from pcsearch.training.loop import _Loop
from pcsearch.training.loop.crops import random_crop
from tests.helpers import fair, first_fold, small


@pytest.mark.parametrize("make", [MBConv, Transformer])
def test_a_new_block_starts_by_handing_on_its_input(make):
    torch.manual_seed(0)
    x = torch.randn(8, 32, 4, 4)

    def change(block):
        return (block(x) - x).norm() / x.norm()

    assert change(near_identity(make, 32, 32, False, 4)) < 0.15 < change(make(32, 32, False, 4))


def test_a_solved_head_answers_as_its_solution_does():
    torch.manual_seed(0)
    vectors, weight, bias = 5 + torch.randn(20, 6), torch.randn(3, 6), torch.randn(3)
    vectors[:, 0] = 2  # a channel that never varies in training
    head = SolvedHead(6, 0.5, 3).eval()
    head.take_solution(weight, bias, vectors)
    new = torch.randn(4, 6)
    assert torch.allclose(head(new), new @ weight.T + bias, atol=1e-4)


@pytest.mark.parametrize("stages", ["DM", "TD", "MT"])
def test_it_is_skilled_even_where_training_learns_nothing(stages, extractor, cohort):
    def auc(candidate):
        scores = score_all_folds(extractor, candidate, cohort.samples, cohort.splits)
        return np.mean([result.metrics["auc"] for result in scores])

    idle = small(*stages, epochs=1, rate=1e-9)
    assert auc(fair(idle)) > 0.9 > auc(idle)


def test_training_begins_from_the_solved_head(extractor, cohort, monkeypatch):
    losses, run_epoch = [], _Loop._run_epoch
    monkeypatch.setattr(_Loop, "_run_epoch", lambda *a: losses.append(run_epoch(*a)) or losses[-1])
    idle = small("D", "M", epochs=1, rate=1e-9)
    for candidate in (fair(idle), idle):
        fit_once(extractor, candidate, cohort.samples)
    assert losses[0].item() < 0.5 * losses[1].item()


def test_dense_stages_alone_need_no_training(extractor, cohort):
    solved = fair(small("D", "D")).changed(training=None, augmentation=Augmentation(views=2))
    assert solved.is_solved and training_gflop(solved, 2) == 0
    assert first_fold(extractor, solved, cohort).metrics["auc"] > 0.9
    with pytest.raises(ValidationError, match="a new stage needs a `training` section"):
        fair(small("D", "M")).changed(training=None)
    with pytest.raises(ValidationError, match="a number of `views`"):
        solved.changed(augmentation=Augmentation())


def test_crops_are_whole_places_of_the_last_map_and_reach_every_corner():
    candidate = fair(small("M", "T"), crop=0.57).changed(preprocessing=Preprocessing(size=224))
    maps, rng = torch.arange(28.0 * 28).view(1, 1, 28, 28), np.random.default_rng(0)
    crops = [random_crop(candidate, rng, Batch({"x": maps})).values["x"] for _ in range(1500)]
    assert {crop.shape for crop in crops} == {(1, 1, 16, 16)}
    assert torch.stack(crops).unique().numel() == maps.numel()
    whole = candidate.changed(training=candidate.training.changed(crop=1))
    assert training_gflop(candidate, 2) < 0.5 * training_gflop(whole, 2)


def test_a_crop_keeps_the_bias_of_each_offset():
    attention = RelativeAttention(8, 8, 4)
    torch.nn.init.normal_(attention.offsets)
    corner = [0, 1, 4, 5]
    assert torch.equal(
        attention.position_bias(2), attention.position_bias(4)[:, corner][:, :, corner]
    )


@pytest.mark.parametrize("stages", ["DT", "TD", "MM"])
def test_training_on_crops_reaches_the_pixels(stages, extractor, cohort):
    sized = small(*stages, epochs=1, unfreeze="all", preprocessing=Preprocessing(size=96))
    rows = np.arange(0, 30, 4)
    answers = [
        fit_once(extractor, fair(sized, crop=crop), cohort.samples, rows).probabilities(rows + 1)
        for crop in (0.6, 1)
    ]
    assert not np.array_equal(*answers)


def test_only_hybrids_take_crops():
    lenet = baseline("LeNet-SE")
    with pytest.raises(ValidationError, match="`crop` is for hybrids"):
        lenet.changed(training=lenet.training.changed(crop=0.5))


def test_the_papers_baselines_get_none_of_it():
    for name in all_baselines():
        quick = baseline(name, effort="quick")
        assert quick.crop == 1 and not isinstance(quick.network.solver, RidgeSolver)
