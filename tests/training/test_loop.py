from dataclasses import replace

import numpy as np
import pytest
import torch

from pcsearch import baseline
from pcsearch.config.candidate import Augmentation, Clahe, Phase, Preprocessing
from pcsearch.data.splits import fold_splits
from pcsearch.errors import TrainingError
from pcsearch.evaluation.scores import Scores
from pcsearch.models.densenet import Stem
from pcsearch.training.cache import TensorCache
from pcsearch.training.crossval import score_folds
from pcsearch.training.engine import Engine
from pcsearch.training.loop import Trainer
from tests.helpers import brief, small

ROTATED = Augmentation(rotation=(-90, 90), views=2)


def first_fold(engine, candidate, dataset):
    return next(score_folds(engine, candidate, dataset)).probabilities


def test_a_short_schedule_learns_a_plain_signal(engine, dataset):
    assert Scores(score_folds(engine, small("M", "M", epochs=4), dataset)).f1 > 0.9


@pytest.mark.parametrize("limits", [(0, 0), (200_000, 10**8)], ids=["uncached", "spilling"])
def test_cached_and_uncached_training_agree(limits, engine, dataset):
    candidate = small("D", "T", unfreeze=2, augmentation=ROTATED)
    first_fold(engine, small("M", "M", augmentation=ROTATED), dataset)
    cache = TensorCache(memory_bytes=limits[0], disk_bytes=limits[1])
    other = Engine(engine.runtime, engine.weights, cache)
    assert np.array_equal(
        first_fold(other, candidate, dataset), first_fold(engine, candidate, dataset)
    )


def test_later_trials_do_not_run_the_frozen_layers_again(engine, dataset, monkeypatch):
    list(score_folds(engine, small("D", "M", augmentation=ROTATED), dataset))
    monkeypatch.setattr(Stem, "forward", lambda *_: pytest.fail("the stem ran again"))
    assert len(list(score_folds(engine, small("D", "T", augmentation=ROTATED), dataset))) == 5


@pytest.mark.parametrize(
    "candidate",
    [
        small("M", "D", unfreeze=1),
        brief(baseline("LeNet-SE"), epochs=3),
        brief(baseline("DenseNet+KNN")),
    ],
    ids=["hybrid", "early stopping", "grid search"],
)
def test_nothing_from_the_scored_fold_reaches_training(candidate, engine, dataset):
    rows, scored = fold_splits(dataset.folds)[0]
    labels = dataset.labels.copy()
    labels[scored] = 1 - labels[scored]
    images = [None if row in scored else image for row, image in enumerate(dataset.images)]
    states = [
        Trainer(engine, candidate, seen, rows, fold=0).fit().network.state_dict()
        for seen in (dataset, replace(dataset, labels=labels, images=images))
    ]
    assert all(torch.equal(states[0][name], states[1][name]) for name in states[0])


def test_only_the_unfrozen_pretrained_layers_change(engine, dataset):
    candidate = small("D", "M", unfreeze=2)
    trained = Trainer(engine, candidate, dataset, np.arange(30), fold=0).fit().network
    changed = {
        (layer.name, name.rsplit(".")[-1])
        for layer in engine.layers(candidate, 2)
        if layer.frozen
        for name, original in engine.frozen_module(layer).state_dict().items()
        if not torch.equal(original, trained.get_submodule(layer.name).state_dict()[name])
    }
    assert changed == {
        (n, part) for n in ("dense2_12", "transition2") for part in ("weight", "bias")
    }


def test_batch_norm_holds_the_training_images_statistics(engine, dataset):
    rows = np.arange(17)  # 8 + 8 would leave a lone image
    trainer = Trainer(engine, small("D", "M"), dataset, rows, fold=0).fit()
    norm, inputs = trainer.network.stage3_1.body[5], []
    norm.register_forward_pre_hook(lambda _, x: inputs.append(x[0].float()))
    trainer.probabilities(rows)
    actual = torch.cat(inputs)
    error = (norm.running_mean - actual.mean((0, 2, 3))) / actual.std((0, 2, 3))
    assert error.abs().mean() < 0.1
    assert (norm.running_var / actual.var((0, 2, 3))).median() == pytest.approx(1, abs=0.2)


def test_every_setting_has_an_effect(engine, dataset):
    base = small(unfreeze=1)
    first, second = base.training.phases
    variants = [
        base,
        base.changed(network=base.network.changed(dropout=0.5)),
        base.changed(preprocessing=Preprocessing(size=64, clahe=Clahe())),
        base.changed(augmentation=Augmentation(views=2)),
        base.changed(augmentation=ROTATED),
        base.changed(seed=1),
        small(unfreeze=2),
        small(unfreeze=1, rate=1e-3),
        base.changed(training=base.training.changed(schedule="cosine")),
        base.changed(
            training=base.training.changed(phases=[first, second.changed(learning_rate=1e-3)])
        ),
    ]
    results = {first_fold(engine, candidate, dataset).tobytes() for candidate in variants}
    assert len(results) == len(variants)


def test_early_stopping_stops_and_keeps_the_best_epoch(engine, dataset):
    noise = replace(dataset, labels=np.random.default_rng(0).permutation(dataset.labels))
    recipe = small(epochs=40).training.changed(validation_fraction=0.25, patience=2)
    epochs = []
    stopped = Trainer(engine, small(training=recipe), noise, np.arange(30), fold=0)
    stopped.fit(on_epoch=lambda: epochs.append(1))
    assert len(epochs) < 40
    shorter = recipe.changed(
        patience=None, phases=[Phase(epochs=len(epochs) - 2, learning_rate=3e-3)]
    )
    best = Trainer(engine, small(training=shorter), noise, np.arange(30), fold=0).fit()
    assert np.array_equal(stopped.probabilities(np.arange(30)), best.probabilities(np.arange(30)))


def test_divergence_is_reported(engine, dataset):
    with pytest.raises(TrainingError, match="diverged"):
        first_fold(engine, small("D", "T", rate=1e30), dataset)


def test_training_leaves_the_callers_random_state_alone(engine, dataset):
    before = torch.get_rng_state()
    first_fold(engine, small(), dataset)
    assert torch.equal(before, torch.get_rng_state())
