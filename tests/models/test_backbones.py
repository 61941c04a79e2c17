import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import pcsearch
from pcsearch import Candidate, Data, InputError
from pcsearch.config.candidate import Augmentation, Phase, Recipe, Stage, Timm
from pcsearch.data.splits import fold_splits
from pcsearch.inference.explaining import heat_of
from pcsearch.models.backbones import Stages, describe
from pcsearch.training.crossval import score_folds
from pcsearch.training.loop import Trainer
from tests.helpers import on_backbone, save

ADAM = Recipe(phases=[Phase(epochs=8, learning_rate=3e-3)], batch_size=8)


@pytest.mark.parametrize(
    "name",
    ["densenet121", "convnext_atto", "resnet18", "efficientnet_b0", "swin_tiny_patch4_window7_224"],
)
@pytest.mark.parametrize("cut", [2, 4])
def test_any_family_can_be_cut_at_a_stage(name, cut):
    with torch.device("meta"):
        stages = Stages(Timm(name=name, architecture=name), 128, cut, None).eval()
        maps = stages(torch.zeros(1, 3, 128, 128))
    assert [found.shape[2:] for found in maps] == [(n, n) for n in (32, 16, 8, 4)[:cut]]
    assert sum(map(len, stages.blocks)) == len(list(stages.parameters()))


def test_a_folder_brings_its_own_weights_size_and_scaling(backbones, engine):
    import timm

    candidate = on_backbone(
        backbones["vit"], top=Stage(block="T", width=16, depth=1), training=ADAM
    )
    assert (candidate.preprocessing.size, candidate.preprocessing.scaling()[0]) == (64, (0.7,) * 3)
    reference = timm.create_model(f"local-dir:{backbones['vit']}").eval()
    reference.load_state_dict(load_file(Path(backbones["vit"], "model.safetensors")))
    ours, x = engine.frozen_module(engine.layers(candidate, 2)[0]), torch.randn(1, 3, 64, 64)
    tokens = reference.forward_features(x)[:, 1:]
    torch.testing.assert_close(ours(x).flatten(2).mT, tokens, atol=1e-3, rtol=1e-3)


def test_weights_that_are_missing_pickled_or_of_another_model_are_refused(backbones, images):
    def attempt(folder):
        pcsearch.cross_validate(on_backbone(str(Path(folder).resolve())), images)

    config = Path(shutil.copytree(backbones["vit"], "vit"), "config.json")
    own = json.loads(config.read_text())
    for change in ({"depth": 8}, {"qkv_bias": False}):
        config.write_text(json.dumps(own | {"model_args": own["model_args"] | change}))
        with pytest.raises(InputError, match=r"blocks.* is in only one"):
            attempt("vit")
    config.write_text(json.dumps(own | {"model_args": {"checkpoint_path": "x.pth"}}))
    with pytest.raises(InputError, match="may only shape the model"):
        attempt("vit")
    config.write_text(json.dumps(own))
    Path("vit/model.safetensors").rename("vit/pytorch_model.bin")
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        attempt("vit")
    with pytest.raises(InputError, match=r"Did you mean 'convnext_tiny\.fb_in22k'"):
        describe("convnext_tiny.fb_in22", {}, None)


@pytest.mark.parametrize(
    "parts",
    [
        {"pooling": "pyramid", "augmentation": Augmentation(stain=True, views=2)},
        {"pooling": "moments", "cut": 2, "test_flips": True, "class_weights": True},
        {"pooling": "pyramid", "training": ADAM, "class_weights": True},
        {"top": Stage(block="M", width=32, depth=1), "cut": 1, "training": ADAM},
    ],
    ids=["logistic", "flips", "dense", "top"],
)
def test_each_head_learns_and_its_saved_model_agrees(parts, backbones, engine, dataset):
    candidate = on_backbone(backbones["convnext"], **parts)
    assert next(score_folds(engine, candidate, dataset)).metrics["auc"] > 0.85
    pcsearch.train(candidate, dataset.source, "model")
    trained = Trainer(engine, candidate, dataset, np.arange(30), fold=0).fit()
    saved = pcsearch.load_model("model").predict(dataset.source.path).probabilities
    np.testing.assert_allclose(saved, trained.probabilities(np.arange(30)), atol=0.1)


def test_a_logistic_head_learns_nothing_from_the_scored_fold(backbones, engine, dataset):
    from dataclasses import replace

    rows, scored = fold_splits(dataset.folds)[0]
    hidden = [None if row in scored else image for row, image in enumerate(dataset.images)]
    heads = [
        Trainer(engine, on_backbone(backbones["vit"]), seen, rows, fold=0).fit().network[-1].weight
        for seen in (dataset, replace(dataset, images=hidden))
    ]
    assert torch.equal(*heads) and heads[0].any()


def test_other_poolings_and_heads_do_not_run_the_backbone_again(
    backbones, engine, dataset, monkeypatch
):
    next(score_folds(engine, on_backbone(backbones["vit"], pooling="average"), dataset))
    others = [
        on_backbone(backbones["vit"], pooling="pyramid", **p) for p in ({}, {"training": ADAM})
    ]
    monkeypatch.setattr(Stages, "forward", lambda *_: pytest.fail("the backbone ran again"))
    assert all(next(score_folds(engine, other, dataset)).metrics for other in others)


def test_fine_tuning_changes_only_the_last_blocks(backbones, engine, dataset):
    phases = [Phase(epochs=1, learning_rate=1e-3, unfreeze=2)]
    candidate = on_backbone(backbones["vit"], training=ADAM.changed(phases=phases))
    tuned = Trainer(engine, candidate, dataset, np.arange(8), fold=0).fit().network[0].state_dict()
    frozen = engine.frozen_module(engine.layers(candidate, 2)[0]).state_dict()
    changed = {key.split(".")[3] for key in tuned if not torch.equal(tuned[key], frozen[key])}
    assert changed == {"2", "3"}


def fine_grain(seed, cancer, *, tile=None):
    """256 pixels of tissue and glass. Cancer has a one-pixel check, which shrinking erases."""
    rng = np.random.default_rng(seed)
    pixels = cv2.resize(
        rng.uniform(110, 170, (12, 12, 3)), (256, 256), interpolation=cv2.INTER_CUBIC
    )
    pixels[:64] = 250
    if cancer:
        row, column = 64 * np.array(tile or (rng.integers(1, 4), rng.integers(4)))
        pixels[row : row + 64, column : column + 64] += (
            np.indices((64, 64, 1)).sum(0) % 2 * 120 - 60
        )
    return pixels.clip(0, 255).round().astype(np.uint8)


@pytest.fixture(scope="module")
def fine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fine")
    for seed in range(40):
        save(folder / ("normal", "cancer")[seed % 2] / f"{seed}.png", fine_grain(seed, seed % 2))
    return folder


@pytest.mark.parametrize("attention", [False, True], ids=["mean", "attention"])
def test_tiles_find_what_shrinking_erases_and_the_heat_shows_where(attention, backbones, fine):
    parts = {"pooling": "pyramid", "cut": 2} | ({"training": ADAM} if attention else {})
    shrunk = on_backbone(backbones["convnext"], **parts)
    tiled = on_backbone(
        backbones["convnext"], tiles=4, tile_pooling="attention" if attention else "mean", **parts
    )
    scores = [pcsearch.cross_validate(one, Data(path=fine, folds=2)) for one in (shrunk, tiled)]
    assert scores[0].mean("accuracy") < 0.7 and scores[1].mean("accuracy") > 0.9
    pcsearch.train(tiled, fine, "model")
    model = pcsearch.load_model("model")
    for tile in ((1, 0), (3, 2)):
        save("new.png", fine_grain(99, True, tile=tile))
        heat = cv2.resize(heat_of(model, Path("new.png"), 0), (4, 4), interpolation=cv2.INTER_AREA)
        assert np.unravel_index(heat.argmax(), (4, 4)) == tile


def test_glass_is_skipped_and_changes_nothing(backbones, engine):
    extractor = engine.frozen_module(engine.layers(on_backbone(backbones["vit"], tiles=2), 2)[0])
    white, passed = torch.full((2, 3, 128, 128), (1 - 0.7) / 0.2), []
    white[0, :, 64:, :64] = -torch.rand(3, 64, 64)
    hook = extractor.stages.register_forward_pre_hook(lambda _, x: passed.append(len(x[0])))
    with torch.no_grad():
        skipping = extractor(white)
    hook.remove()
    assert passed == [1, 4] and skipping[0, -1].tolist() == [[0, 0], [1, 0]]
    torch.testing.assert_close(skipping, extractor(white), atol=1e-4, rtol=1e-4)


def test_parts_that_do_not_fit_are_refused(backbones):
    content = on_backbone(backbones["vit"]).model_dump(mode="json")
    top = content["network"] | {"top": {"block": "M", "width": 16, "depth": 1}}
    for change, message in (
        ({"network": top}, "drop `top`"),
        ({"training": ADAM.model_dump()}, "takes `training: null`"),
        ({"preprocessing": {"size": 512, "tiles": 6}}, "at most 2560"),
    ):
        with pytest.raises(InputError, match=message):
            Candidate.parse(content | change, origin="config")
