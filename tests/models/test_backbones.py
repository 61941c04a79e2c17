import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file

import pcsearch
from pcsearch import Candidate, Data, InputError
from pcsearch.config.layers import trained_blocks
from pcsearch.config.preprocessing import Augmentation, Preprocessing
from pcsearch.config.recipe import Phase, Recipe
from pcsearch.config.stages import Stage
from pcsearch.data.transforms.preprocessing import normalise
from pcsearch.features.tiles import TileValues
from pcsearch.inference.explaining import heat_of_file
from pcsearch.models.backbone import Backbone, Timm
from pcsearch.models.backbone.catalogue import describe
from pcsearch.models.backbone.parts import StageSummaries
from pcsearch.models.backbone.splitting import plan_of
from pcsearch.models.cost import parameter_count
from pcsearch.models.networks import Batch, NetworkModule, network_layers
from pcsearch.models.weights import Builder
from pcsearch.training.fitting import fit_once
from tests.helpers import first_fold, on_backbone, save, tissue, with_other_scored_fold

ADAM = Recipe(phases=[Phase(epochs=8, learning_rate=3e-3)], batch_size=8)


@pytest.mark.parametrize(
    ("name", "arguments", "split"),
    [
        ("densenet121", {"block_config": (1, 2, 2, 1)}, True),
        ("convnext_atto", {}, True),
        ("resnet18", {}, True),
        ("test_efficientnet", {}, True),
        ("vit_tiny_patch16_224", {"depth": 6, "reg_tokens": 2}, True),
        ("swin_tiny_patch4_window7_224", {"embed_dim": 24, "depths": (1, 1, 1, 1)}, False),
    ],
)
@pytest.mark.parametrize("cut", [2, 4])
def test_a_backbone_split_at_its_blocks_computes_what_timm_does(name, arguments, split, cut):
    spec = Timm(name=name, architecture=name, arguments=arguments)
    network = Backbone(model=spec, cut=cut, pooling="pyramid", logistic_c=1)
    candidate = Candidate(network=network, preprocessing=Preprocessing(size=64), training=None)
    layers, plan = network_layers(candidate, 2), plan_of(spec, 64)
    builder = Builder(None)
    ours = NetworkModule(layers, map(builder.build, layers), candidate.preprocessing).eval()
    ends = tuple(stage.end for stage in plan.up_to(cut))
    reference = StageSummaries(builder._whole(layers[0].part_of, None), ends).eval()
    x = torch.randn(2, 3, 64, 64)
    with torch.no_grad():
        pooled = ours.run(Batch({"x": x.clone()}), stop=len(layers) - 1)
        torch.testing.assert_close(pooled, reference(x), atol=1e-4, rtol=1e-4)
    assert plan.is_split == split and (sum(layer.frozen for layer in layers) > cut) == split
    assert parameter_count(candidate, 2) == sum(weight.numel() for weight in ours.parameters())
    unfrozen = trained_blocks(layers, "all")
    names = [n for at in list(unfrozen)[:-1] for block in unfrozen[at] for n in block.weights]
    assert len(names) == len(list(ours.parameters())) - 2


def test_a_folder_brings_its_own_weights_size_and_scaling(backbones, extractor):
    import timm

    candidate = on_backbone(
        backbones["vit"], top=Stage(block="T", width=16, depth=1), training=ADAM
    )
    assert (candidate.preprocessing.size, candidate.preprocessing.scaling()[0]) == (64, (0.7,) * 3)
    reference = timm.create_model(f"local-dir:{backbones['vit']}").eval()
    reference.load_state_dict(load_file(Path(backbones["vit"], "model.safetensors")))
    ours, x = pcsearch.build_network(candidate, 2), torch.randn(1, 3, 64, 64)
    last_map = ours.run(Batch({"x": x}), stop=len(ours.layers) - 4)
    tokens = reference.forward_features(x)[:, 1:]
    torch.testing.assert_close(last_map.flatten(2).mT, tokens, atol=1e-3, rtol=1e-3)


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
def test_each_head_learns_and_its_saved_model_agrees(parts, backbones, extractor, cohort):
    candidate = on_backbone(backbones["convnext"], **parts)
    assert first_fold(extractor, candidate, cohort).metrics["auc"] > 0.85
    pcsearch.train(candidate, cohort.root, "model")
    trained = fit_once(extractor, candidate, cohort.samples, np.arange(30))
    saved = pcsearch.load_model("model").predict(cohort.root).probabilities
    np.testing.assert_allclose(saved, trained.probabilities(np.arange(30)), atol=0.02)


def test_a_logistic_head_learns_nothing_from_the_scored_fold(backbones, extractor, cohort):
    candidate, rows = on_backbone(backbones["vit"]), cohort.splits[0][0]
    heads = [
        fit_once(extractor, candidate, samples, rows).members[0].tail.head.weight
        for samples in (cohort.samples, with_other_scored_fold(cohort))
    ]
    assert torch.equal(*heads) and heads[0].any()


def test_token_pooling_is_the_class_token_or_else_the_average(backbones):
    images = torch.randn(2, 3, 64, 64)

    def pooled(name, pooling):
        network = pcsearch.build_network(on_backbone(backbones[name], pooling=pooling), 2).eval()
        return network.run(Batch.of_images(images, network.preprocessing), stop=-1)

    model = timm.create_model(f"local-dir:{backbones['vit']}", pretrained=True)
    model.reset_classifier(0)
    torch.testing.assert_close(pooled("vit", "token"), model.eval()(images), atol=1e-2, rtol=1e-2)
    assert torch.equal(pooled("convnext", "token"), pooled("convnext", "average"))


def test_a_class_tokens_heat_lands_on_a_planted_patch(backbones, images):
    pcsearch.train(on_backbone(backbones["vit"], pooling="token"), images, "model")
    model = pcsearch.load_model("model")
    for quarter, spot in enumerate([(4, 4), (4, 40), (40, 4), (40, 40)]):
        save("new.png", tissue(500, spot=spot))
        heat = heat_of_file(model, Path("new.png"), 0)
        assert cv2.resize(heat, (2, 2), interpolation=cv2.INTER_AREA).argmax() == quarter


def test_fine_tuning_changes_only_the_last_blocks(backbones, extractor, cohort):
    phases = [Phase(epochs=1, learning_rate=1e-3, unfreeze=2)]
    candidate = on_backbone(backbones["vit"], training=ADAM.changed(phases=phases))
    tuned = fit_once(extractor, candidate, cohort.samples, np.arange(8)).networks()[0]
    frozen = fit_once(extractor, on_backbone(backbones["vit"]), cohort.samples).networks()[0]
    after, before = tuned.saved_weights(), frozen.saved_weights()
    backbone = [key for key in before if key.startswith("backbone")]
    changed = {key.split(".")[4] for key in backbone if not torch.equal(after[key], before[key])}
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
        heat = cv2.resize(
            heat_of_file(model, Path("new.png"), 0), (4, 4), interpolation=cv2.INTER_AREA
        )
        assert np.unravel_index(heat.argmax(), (4, 4)) == tile


def test_glass_is_skipped_and_changes_nothing(backbones):
    candidate = on_backbone(backbones["vit"], tiles=2, tile_pooling="attention", training=ADAM)
    network = pcsearch.build_network(candidate, 2).eval()
    white = torch.full((2, 128, 128, 3), 255)
    white[0, 64:, :64] = torch.randint(200, (64, 64, 3))
    tiles = TileValues.of_pixels(white, candidate.preprocessing)
    assert tiles.counts.tolist() == [1, 4]
    every_tile = network(normalise(white, candidate.preprocessing))
    torch.testing.assert_close(
        network.run(network.run_tiles(tiles.as_batch(), 2), start=network.pooling_at), every_tile
    )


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
