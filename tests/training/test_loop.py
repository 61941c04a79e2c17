from dataclasses import replace

import numpy as np
import pytest
import torch

from pcsearch import baseline
from pcsearch.config.preprocessing import Augmentation, Clahe, Preprocessing
from pcsearch.config.recipe import Phase
from pcsearch.data.samples import ImageArray, Samples
from pcsearch.errors import TrainingError
from pcsearch.training.crossval import score_all_folds
from pcsearch.training.fitting import fit_once
from pcsearch.training.loop import EpochHooks
from tests.helpers import brief, fair, first_fold, small, tissue, with_other_scored_fold

ROTATED = Augmentation(rotation=(-90, 90), views=2)


def test_a_short_schedule_learns_a_plain_signal(extractor, cohort):
    assert (
        score_all_folds(extractor, small("M", "M", epochs=4), cohort.samples, cohort.splits).f1
        > 0.9
    )


@pytest.mark.parametrize(
    "candidate",
    [
        small("M", "D", unfreeze=1),
        fair(small("M", "T")),
        fair(small("D", "D")).changed(training=None),
        brief(baseline("LeNet-SE"), epochs=3),
        brief(baseline("DenseNet+KNN")),
    ],
    ids=["hybrid", "ridge head", "solved", "early stopping", "grid search"],
)
def test_nothing_from_the_scored_fold_reaches_training(candidate, extractor, cohort):
    states = [
        fit_once(extractor, candidate, samples, cohort.splits[0][0]).networks()[0].state_dict()
        for samples in (cohort.samples, with_other_scored_fold(cohort))
    ]
    assert all(torch.equal(states[0][name], states[1][name]) for name in states[0])


def test_only_the_unfrozen_pretrained_layers_change(extractor, cohort):
    candidate = small("D", "M", unfreeze=2)
    candidate = candidate.changed(training=candidate.training.changed(batch_size=2))
    trained = fit_once(extractor, candidate, cohort.samples, np.arange(30)).networks()[0]
    changed = {
        (layer.name, name.rsplit(".")[-1])
        for layer in extractor.modules.layers(candidate, 2)
        if layer.frozen
        for name, original in extractor.modules.frozen(layer).state_dict().items()
        if not torch.equal(
            original.float(), trained.get_submodule(layer.name).state_dict()[name].float()
        )
    }
    assert changed == {
        (n, part) for n in ("dense2_12", "transition2") for part in ("weight", "bias")
    }


def test_batch_norm_holds_the_training_images_statistics(extractor, cohort):
    rows = np.arange(17)  # 8 + 8 would leave a lone image
    trainer = fit_once(extractor, small("D", "M"), cohort.samples, rows)
    norm, inputs = trainer.members[0].tail.stage3_1.body[5], []
    norm.register_forward_pre_hook(lambda _, x: inputs.append(x[0].float()))
    trainer.probabilities(rows)
    actual = torch.cat(inputs)
    error = (norm.running_mean - actual.mean((0, 2, 3))) / actual.std((0, 2, 3))
    assert error.abs().mean() < 0.1
    assert (norm.running_var / actual.var((0, 2, 3))).median() == pytest.approx(1, abs=0.2)


def test_every_setting_has_an_effect(extractor, cohort):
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
    results = {
        first_fold(extractor, candidate, cohort).probabilities.tobytes() for candidate in variants
    }
    assert len(results) == len(variants)


def test_early_stopping_stops_and_keeps_the_best_epoch(extractor, cohort):
    labels = np.random.default_rng(0).permutation(cohort.cells("label")).tolist()
    noise = replace(cohort, columns=cohort.columns | {"label": labels})
    recipe = small(epochs=40).training.changed(validation_fraction=0.25, patience=2)
    epochs = []
    hooks = EpochHooks(on_epoch=lambda: epochs.append(1))
    stopped = fit_once(extractor, small(training=recipe), noise.samples, hooks=hooks)
    assert len(epochs) < 40
    shorter = recipe.changed(
        patience=None, phases=[Phase(epochs=len(epochs) - 2, learning_rate=3e-3)]
    )
    best = fit_once(extractor, small(training=shorter), noise.samples, np.arange(30))
    assert np.array_equal(stopped.probabilities(np.arange(30)), best.probabilities(np.arange(30)))


def test_divergence_is_reported(extractor, cohort):
    with pytest.raises(TrainingError, match="diverged"):
        first_fold(extractor, small("D", "T", rate=1e30), cohort)


def test_training_leaves_the_callers_random_state_alone(extractor, cohort):
    before = torch.get_rng_state()
    first_fold(extractor, small(), cohort)
    assert torch.equal(before, torch.get_rng_state())


def test_a_bag_is_labelled_by_the_one_image_of_it_that_shows_disease(extractor):
    def bag(number, diseased):
        spots = [(20, 20) if diseased else None, None, None][: 2 + number % 2]
        return tuple(ImageArray(tissue(3 * number + n, spot=at)) for n, at in enumerate(spots))

    labels = np.arange(40) // 2 % 2
    samples = Samples([*map(bag, range(40), labels)], labels, np.arange(40), ["a", "b"], None)
    splits = [(np.arange(28), np.arange(28, 40))]
    (result,) = score_all_folds(extractor, small("M", "M", epochs=8), samples, splits)
    assert result.probabilities.shape == (12, 2) and result.metrics["auc"] > 0.9


def test_deep_features_can_average_over_flips(extractor, cohort):
    plain = brief(baseline("DenseNet+KNN"))
    flipped = first_fold(extractor, plain.changed(test_flips=True), cohort).probabilities
    assert np.allclose(flipped.sum(1), 1)
    assert not np.array_equal(flipped, first_fold(extractor, plain, cohort).probabilities)
