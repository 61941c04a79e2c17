"""Folds that train together come out as they would alone."""

from dataclasses import replace
from itertools import chain

import numpy as np
import pytest
import torch
from torch import nn
from torch._subclasses import FakeTensorMode

import pcsearch
from pcsearch import baseline
from pcsearch.config.preprocessing import Augmentation
from pcsearch.config.recipe import Phase, Recipe
from pcsearch.config.stages import Stage
from pcsearch.errors import MachineError, TrainingError
from pcsearch.features.devices import Runtime
from pcsearch.features.extractor import Extractor
from pcsearch.training import fitting
from pcsearch.training.fitting import fit
from pcsearch.training.loop.pace import folds_at_once
from pcsearch.training.loop.stack import _PlainBatchNorm
from tests.helpers import brief, fair, harsh_pruning, on_backbone, small, with_other_scored_fold

CPU = torch.device("cpu")
ROTATED = Augmentation(rotation=(-90, 90), stain=True)
TUNED = Recipe(
    phases=[Phase(epochs=2, learning_rate=1e-3), Phase(epochs=1, learning_rate=1e-4, unfreeze=2)],
    batch_size=8,
)


@pytest.fixture(scope="module")
def stacking(extractor):
    """An extractor in float32, by how many folds it stacks."""
    made = {n: Extractor(Runtime(CPU, False, n), extractor.weights) for n in (1, 2, 5)}
    return made.get


@pytest.fixture(scope="module")
def candidates(backbones):
    stopping = brief(baseline("LeNet-SE"), epochs=6)
    return {
        "D": small("D", "D", unfreeze=3, augmentation=ROTATED),
        "M": small("M", "M", rate=1e-3, class_weights=True),
        "T": fair(small("T", "T", rate=1e-3)),
        "early stopping": stopping.changed(training=stopping.training.changed(patience=1)),
        "vit": on_backbone(backbones["vit"], training=TUNED, dropout=0.2),
        "convnext": on_backbone(
            backbones["convnext"], training=TUNED, cut=2, top=Stage(block="M", width=16, depth=1)
        ),
        "tiles": on_backbone(
            backbones["vit"],
            tiles=2,
            tile_pooling="attention",
            training=TUNED.changed(phases=TUNED.phases[:1]),
        ),
    }


def three_splits(cohort):
    """Of unequal size, so that some folds must repeat rows to keep in step."""
    return {fold: cohort.splits[fold][0][: 24 - 2 * fold] for fold in range(3)}


@pytest.mark.parametrize("name", ["D", "M", "T", "early stopping", "vit", "convnext", "tiles"])
def test_stacked_and_separate_folds_agree(name, candidates, stacking, cohort):
    arguments = (candidates[name], cohort.samples, three_splits(cohort))
    (together,) = fit(stacking(5), *arguments)
    alone = list(chain(*fit(stacking(1), *arguments)))
    stacked, separate = ([f.probabilities(np.arange(30)) for f in one] for one in (together, alone))
    np.testing.assert_allclose(stacked, separate, atol=2e-3)
    assert np.abs(stacked[0] - stacked[1]).max() > 1e-2


@pytest.mark.parametrize("name", ["D", "M", "T", "early stopping", "convnext"])
def test_a_scored_image_or_label_changes_only_the_other_folds(name, candidates, stacking, cohort):
    def weights(samples):
        (together,) = fit(stacking(5), candidates[name], samples, three_splits(cohort))
        states = [fitted.members[0].tail.state_dict().values() for fitted in together]
        return [torch.cat([tensor.flatten() for tensor in state]) for state in states]

    before, after = weights(cohort.samples), weights(with_other_scored_fold(cohort))
    assert list(map(torch.equal, before, after)) == [True, False, False]


def failing_above(monkeypatch, most, error):
    """Training raises above `most` folds. Returns the numbers of folds that were tried."""
    tried, train = [], fitting.train_networks

    def train_networks(extractor, candidate, samples, folds, **options):
        tried.append(len(folds))
        if len(folds) > most(extractor):
            raise error
        return train(extractor, candidate, samples, folds, **options)

    monkeypatch.setattr(fitting, "train_networks", train_networks)
    return tried


def fit_all(extractor, cohort, candidate=None):
    rows = {fold: training for fold, (training, _) in enumerate(cohort.splits)}
    stacks = fit(extractor, candidate or small(epochs=1), cohort.samples, rows)
    return [[fitted.fold for fitted in together] for together in stacks]


@pytest.mark.parametrize(
    "message",
    ["CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling", "Invalid buffer size: 9.20 GB"],
)
def test_the_stack_is_halved_when_memory_runs_out(message, stacking, cohort, monkeypatch):
    tried = failing_above(monkeypatch, lambda _: 2, RuntimeError(message))
    assert fit_all(stacking(5), cohort) == [[0, 1], [2, 3], [4]] and tried == [5, 2, 2, 1]


def test_features_give_way_to_a_sound_trial_and_not_to_a_hopeless_one(
    extractor, cohort, monkeypatch
):
    own = Extractor(extractor.runtime, extractor.weights)
    fit_all(own, cohort)
    room, error = own.resident.limit, torch.OutOfMemoryError("CUDA out of memory")
    with monkeypatch.context() as patch, pytest.raises(TrainingError, match="out of memory"):
        failing_above(patch, lambda _: 0, error)
        fit_all(own, cohort)
    assert own.resident.limit == room
    fit_all(own, cohort)
    failing_above(monkeypatch, lambda extractor: extractor.resident.limit < room, error)
    assert len(fit_all(own, cohort)) == 5 and own.resident.limit < room


class Branching(nn.Conv2d):
    def forward(self, x):
        return super().forward(x if x.sum() > 0 else -x)


def test_a_stage_that_cannot_be_stacked_trains_one_fold_at_a_time(stacking, cohort, caplog):
    pcsearch.register_stage("Branching", lambda inputs, outputs, *_: Branching(inputs, outputs, 1))
    assert fit_all(stacking(5), cohort, small("D", "Branching")) == [[0], [1], [2], [3], [4]]
    assert "Folds go one at a time" in caplog.text


def test_a_partly_unfrozen_densenet_stays_stacked_in_bfloat16(extractor, cohort):
    own = Extractor(Runtime(CPU, True, 5), extractor.weights)
    assert fit_all(own, cohort, small("D", "D", unfreeze=1, epochs=1)) == [[0, 1, 2, 3, 4]]


def test_batch_norm_is_mapped_over_a_cards_channels_last_maps():
    with FakeTensorMode(), torch.device("cuda"):
        maps = torch.ones(8, 4, 4, 6).permute(0, 3, 1, 2).unflatten(0, (4, 2))

        def normalised(x, weight):
            return nn.functional.batch_norm(x, weight, weight, weight, weight)

        mapped = torch.vmap(normalised, in_dims=(1, 0))
        with _PlainBatchNorm():
            assert mapped(maps, torch.ones(2, 6)).shape == (2, 4, 6, 4, 4)


def test_memory_that_another_program_holds_is_the_machines_fault(stacking, cohort, monkeypatch):
    failing_above(monkeypatch, lambda _: 0, torch.OutOfMemoryError("CUDA out of memory"))
    monkeypatch.setattr(Runtime, "memory", 8 << 30)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (1 << 30, 8 << 30))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 0)
    with pytest.raises(MachineError, match="other programs hold"):
        fit_all(stacking(1), cohort)


def test_the_number_stacked_follows_from_the_cards_memory(stacking, cohort, monkeypatch):
    def stacked(gigabytes):
        monkeypatch.setattr(Runtime, "memory", gigabytes << 30)
        return folds_at_once(stacking(5), baseline("I+D+M+M"), cohort.samples, 5)

    assert stacked(2) == 1 < stacked(12) < stacked(80) == 5


@harsh_pruning()
def test_a_stacked_search_prunes_and_resumes(images, space, weights, monkeypatch):
    runtime = replace(Runtime(CPU, False), most_stacked=2)
    monkeypatch.setattr(Runtime, "choose", lambda *_, **__: runtime)
    monkeypatch.setattr("pcsearch.search.sampler.BLIND_TRIALS", 2)
    monkeypatch.setattr("pcsearch.search.pruning.MIN_COMPLETE", 2)

    def run(name, **options):
        data = pcsearch.Data(path=images, folds=4)
        options |= {"space": space, "weights": weights, "baselines": "none"}
        trials = pcsearch.run(data, study=name, trials=6, **options).trials()
        return [(trial.state.name, len(trial.scores), trial.scores.log_loss) for trial in trials]

    def stop(progress):
        if progress.trial.number == 1 and len(progress.trial.scores) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("broken", on_progress=stop)
    resumed = run("broken")
    assert resumed == run("whole") and ("PRUNED", 2) in [trial[:2] for trial in resumed]
