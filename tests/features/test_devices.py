"""What can be shown of a GPU without one, mostly on a stand-in device."""

from pathlib import Path

import numpy as np
import pytest
import torch

import pcsearch
from benchmarks.pretend_gpu import DEVICE, pretend_gpu
from pcsearch.config.preprocessing import Augmentation
from pcsearch.config.recipe import Phase, Recipe
from pcsearch.config.stages import Stage
from pcsearch.errors import USE_LESS, TrainingError, wording_hardware_faults
from pcsearch.features.devices import Runtime, with_plain_layout
from pcsearch.features.extractor import Extractor
from pcsearch.training import fitting
from pcsearch.training.crossval import score_all_folds
from pcsearch.training.loop import _Loop
from tests.helpers import TINY_SPACE, brief, fair, first_fold, on_backbone, small, write_images

AUGMENTED = Augmentation(rotation=(-90, 90), stain=True)
PRETEND = Runtime(DEVICE, bfloat16=False, most_stacked=5)
ADAM = Recipe(
    phases=[Phase(epochs=2, learning_rate=1e-3), Phase(epochs=1, learning_rate=1e-4, unfreeze=1)],
    batch_size=8,
)


@pytest.fixture
def pretend(monkeypatch):
    """Every command gets the stand-in. A stack that fails on it must not pass by falling back."""
    train = fitting.train_networks

    def strict(*arguments, **options):
        try:
            return train(*arguments, **options)
        except RuntimeError as error:
            pytest.fail(str(error))

    monkeypatch.setattr(fitting, "train_networks", strict)
    monkeypatch.setattr(Runtime, "choose", lambda *_, **__: PRETEND)
    monkeypatch.setattr(Runtime, "frozen_batch", 12)  # the images are few, and padding takes time
    with pretend_gpu() as counts:
        yield counts


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return pcsearch.Data(path=write_images(tmp_path_factory.mktemp("few"), count=12), folds=2)


def test_the_stand_in_computes_counts_and_refuses_as_a_card_does():
    with pretend_gpu() as counts:
        there = torch.as_tensor(np.arange(3.0), device=DEVICE)
        there[1:].mul_(there.new_tensor([2, 3]))
        assert there.tolist() == [0, 2, 6] and there[[2]].item() == 6
        assert (counts["uploads"], counts["reads"]) == (3, 2)
        with pytest.raises(RuntimeError, match="mixes the device and the CPU"):
            there + torch.ones(3)


@pytest.mark.parametrize("kind", ["D", "M", "T", "backbone"])
def test_an_epoch_uploads_nothing_and_reads_back_once(
    kind, pretend, few, backbones, weights, monkeypatch
):
    candidate = {
        "D": small("D", "D", unfreeze=2),
        "M": fair(small("M", "M", unfreeze="all")),
        "T": small("T", "T", unfreeze=1, class_weights=True),
        "backbone": on_backbone(backbones["vit"], training=ADAM),
    }[kind].changed(augmentation=AUGMENTED)
    begun, run_epoch = [], _Loop._run_epoch

    def counted(*arguments):
        before = pretend.copy()
        losses = run_epoch(*arguments)
        begun.append((before, pretend - before))
        return losses

    monkeypatch.setattr(_Loop, "_run_epoch", counted)
    pcsearch.cross_validate(candidate, few, weights=weights)
    assert len(begun) == 3  # for both folds
    assert [(inside["uploads"], inside["reads"]) for _, inside in begun] == [(0, 0)] * 3
    between = begun[1][0] - begun[0][0]
    assert (between["uploads"], between["reads"]) == (0, 1)


def test_a_search_runs_on_the_device_with_every_head_and_baseline(pretend, few, backbones, weights):
    heads = ["ridge", "logistic", "dense", "M", "T"]
    starts = [{"network": backbones["vit"], "head": head} for head in heads]
    starts += [{"network": "hybrid", "stage2": pair[0], "stage3": pair[1]} for pair in ("DD", "MT")]
    space = TINY_SPACE + f"hybrid_head: ridge\nstarts: {starts}\n"
    space += f"backbones: {{names: [{backbones['vit']}], head: {heads}}}"
    Path("space.yaml").write_text(space)
    options = {"space": "space.yaml", "weights": weights, "effort": "quick"}
    study = pcsearch.run(few, trials=7, baselines="DenseNet+DT,LeNet-SE", **options)
    assert [(trial.state.name, trial.failure) for trial in study.trials()] == [
        ("COMPLETE", None)
    ] * 9
    pcsearch.train_recommended(study, "model")
    assert pcsearch.load_model("model").predict(few.path).probabilities.shape == (12, 2)


@pytest.mark.parametrize(
    "kind",
    [
        "MD",
        "DT",
        "tiles",
        "top",
        "DenseNet-201",
        "DenseNet+KNN",
        "VGG16+LeNet",
        "VGG16+CA+dilation",
    ],
)
def test_a_model_from_the_device_answers_there_as_on_the_cpu(
    kind, pretend, few, backbones, weights
):
    candidates = {
        "MD": fair(small("M", "D", epochs=1), crop=0.5),
        "DT": small("D", "T", epochs=1, test_flips=True),
        "tiles": on_backbone(backbones["vit"], tiles=2, tile_pooling="attention", training=ADAM),
        "top": on_backbone(
            backbones["convnext"], top=Stage(block="M", width=16, depth=1), cut=2, training=ADAM
        ),
    }
    candidate = candidates.get(kind) or brief(pcsearch.baseline(kind, effort="quick"))
    pcsearch.train(candidate, few, "model", weights=weights)
    image = few.path / "cancer/002.png"
    model = pcsearch.load_model("model")
    if candidate.network.has_gradients:
        found = pcsearch.explain(model, image, "heat")
    else:
        found = model.predict(image)
    on_cpu = type(model)(Path("model"), Runtime(torch.device("cpu"), bfloat16=False))
    np.testing.assert_allclose(found.probabilities, on_cpu.predict(image).probabilities, atol=1e-4)


def test_every_variant_of_a_backbone_shares_one_copy_on_the_device(pretend, few, backbones):
    extractor, samples = Extractor.start(), pcsearch.check(few).cohort.samples
    stored = []
    for parts in ({}, {"cut": 2}, {"pooling": "token"}, {"tiles": 2}):
        fitted = fitting.fit_once(extractor, on_backbone(backbones["vit"], **parts), samples)
        modules = [extractor.modules.frozen(one) for one in fitted.members[0].layers if one.frozen]
        stored.append({w.untyped_storage()._cdata for m in modules for w in m.parameters()})
    assert all(one <= stored[0] for one in stored)


@pytest.mark.parametrize("bfloat16", [False, True])
@pytest.mark.parametrize("stacked", [1, 2])
def test_both_precisions_learn(bfloat16, stacked, extractor, cohort):
    other = Extractor(Runtime(torch.device("cpu"), bfloat16, stacked), extractor.weights)
    assert first_fold(other, small("M", "T", epochs=6), cohort).metrics["auc"] > 0.9


def test_float32_is_not_tf32_and_the_callers_setting_is_kept(few, weights, monkeypatch):
    seen, forward = set(), torch.nn.Conv2d.forward

    def watched(module, x):
        seen.add(torch.backends.cudnn.conv.fp32_precision)
        return forward(module, x)

    pcsearch.train(small(epochs=1), few, "model", weights=weights)
    monkeypatch.setattr(torch.nn.Conv2d, "forward", watched)
    pcsearch.explain(pcsearch.load_model("model"), few.path / "cancer/002.png", "heat")
    assert seen == {"ieee"} and torch.backends.cudnn.conv.fp32_precision == "tf32"


def test_the_plain_layout_reaches_every_batch_norm(weights, monkeypatch):
    layouts, batch_norm = set(), torch.nn.functional.batch_norm

    def watched(x, *arguments):
        layouts.add(x.is_contiguous())
        return batch_norm(x, *arguments)

    network = with_plain_layout(pcsearch.build_network(small("M", "D"), 2, weights=weights))
    monkeypatch.setattr(torch.nn.functional, "batch_norm", watched)
    network(torch.randn(2, 64, 64, 3).permute(0, 3, 1, 2))
    assert layouts == {True}


def test_apples_gpu_is_preferred_to_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert Runtime.choose() == Runtime(torch.device("mps"), bfloat16=False)


@pytest.mark.skipif(
    not (torch.cuda.is_available() or torch.backends.mps.is_available()), reason="needs a GPU"
)
def test_a_real_gpu_learns(weights, cohort):
    extractor = Extractor.start("auto", weights)
    candidate = small("M", "T", epochs=6, unfreeze="all", augmentation=AUGMENTED)
    assert not extractor.runtime.is_cpu
    assert score_all_folds(extractor, candidate, cohort.samples, cohort.splits).f1 > 0.9


def test_a_real_failed_allocation_is_recognised():
    with pytest.raises(TrainingError, match="out of memory"), wording_hardware_faults(USE_LESS):
        torch.empty(2**60, dtype=torch.uint8)
