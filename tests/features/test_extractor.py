import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import pcsearch
from pcsearch.config.layers import frozen_depth
from pcsearch.config.preprocessing import Augmentation, Clahe
from pcsearch.config.recipe import Phase, Recipe
from pcsearch.data.samples import ImageArray
from pcsearch.data.transforms.augmentation import View
from pcsearch.features import passes
from pcsearch.features.devices import Runtime
from pcsearch.features.extractor import Extractor
from pcsearch.features.store import FeatureStore
from pcsearch.models.weights import Weights
from pcsearch.training.fitting import fit_once
from tests.helpers import first_fold, on_backbone, small, tissue

ADAM = Recipe(phases=[Phase(epochs=2, learning_rate=3e-3)], batch_size=8)
ROTATED = Augmentation(rotation=(-90, 90), views=2)


@pytest.fixture
def passed(monkeypatch):
    """How many tiles each frozen layer ran on, padding included, starting from an empty store."""
    monkeypatch.setenv("PCSEARCH_CACHE", str(Path("cache").resolve()))
    counts, apply_layer = Counter(), passes.apply_layer

    def counting(layer, module, values):
        counts[layer.name] += len(values[layer.reads[0]])
        return apply_layer(layer, module, values)

    monkeypatch.setattr(passes, "apply_layer", counting)
    return counts


def features_of(extractor, candidate, bags):
    layers = extractor.modules.layers(candidate, 2)
    return extractor.features(bags, candidate.preprocessing, layers, frozen_depth(layers))


@pytest.mark.parametrize("limits", [(0, 0), (10**9, 0), (0, 10**9)], ids=["none", "disk", "memory"])
def test_training_is_the_same_wherever_its_features_come_from(limits, extractor, cohort, tmp_path):
    candidate = small("D", "T", unfreeze=2, augmentation=ROTATED)
    first_fold(extractor, small("M", "M", augmentation=ROTATED), cohort)
    store = FeatureStore(tmp_path, limit=limits[0])
    other = Extractor(extractor.runtime, extractor.weights, store=store, resident_bytes=limits[1])
    expected = first_fold(extractor, candidate, cohort).probabilities
    assert np.array_equal(first_fold(other, candidate, cohort).probabilities, expected)


def test_later_commands_and_other_heads_cuts_and_poolings_run_no_frozen_layer(
    passed, backbones, images
):
    candidate = on_backbone(backbones["vit"], pooling="pyramid")
    first = pcsearch.cross_validate(candidate, images)
    assert passed["backbone1_1"] == passed["backbone4_1"] == 32
    passed.clear()
    again = pcsearch.cross_validate(candidate, shutil.copytree(images, "moved"))
    assert [fold.probabilities.tolist() for fold in again] == [
        fold.probabilities.tolist() for fold in first
    ]
    pcsearch.train(candidate, images, "model")
    pcsearch.cross_validate(on_backbone(backbones["vit"], cut=2, training=ADAM), images)
    assert not passed


def test_only_new_images_and_new_layers_are_run(passed, weights, cohort):
    extractor, bags = Extractor.start("cpu", weights), cohort.samples.bags
    features_of(extractor, small("M", "M"), bags[:24]).whole()
    features_of(extractor, small("D", "M"), bags[:24]).whole()
    assert (passed["stem"], passed["dense2_1"]) == (24, 24)
    features_of(extractor, small("D", "M"), bags[:28]).whole()
    assert (passed["stem"], passed["dense2_1"]) == (28, 28)


def test_fine_tuning_a_block_keeps_the_features_below_it(passed, backbones, cohort):
    phases = [*ADAM.phases, Phase(epochs=3, learning_rate=1e-4, unfreeze=1)]
    candidate = on_backbone(backbones["vit"], training=ADAM.changed(phases=phases))
    fitted = fit_once(Extractor.start("cpu"), candidate, cohort.samples)
    assert set(passed.values()) == {32}
    assert fitted.members[0].tail.layers[0].name == "backbone4_1"


def test_everything_that_changes_features_changes_their_key(backbones, cohort):
    retrained = Path(shutil.copytree(backbones["vit"], "vit"), "model.safetensors")
    base, bags = on_backbone(str(retrained.parent.resolve())), cohort.samples.bags[:2]

    def values(candidate, view=View(), bfloat16=False):  # noqa: B008
        extractor = Extractor(Runtime(torch.device("cpu"), bfloat16), Weights())
        whole = features_of(extractor, candidate, bags).whole(view)
        return whole.values["backbone4_summary"].numpy().tobytes()

    changes = [{"clahe": Clahe()}, {"stain_normalisation": True}, {"size": 96}, {"tiles": 2}]
    changes.append({"normalise": "unit"})
    each = [values(base), values(base, bfloat16=True)]
    each += [values(base.changed(preprocessing=base.preprocessing.changed(**c))) for c in changes]
    views = [View(ROTATED, 1), View(ROTATED, 2), View(Augmentation(stain=True), 1)]
    each += [values(base, view) for view in views]
    weights = load_file(retrained)
    save_file({name: 1.1 * tensor for name, tensor in weights.items()}, retrained.with_name("new"))
    retrained.with_name("new").replace(retrained)
    assert len({*each, values(base)}) == len(each) + 1


def test_a_backbone_is_held_once_for_all_its_cuts_and_tilings(backbones):
    extractor = Extractor.start("cpu")

    def storage(**parts):
        layers = extractor.modules.layers(on_backbone(backbones["convnext"], **parts), 2)
        modules = [extractor.modules.frozen(layer) for layer in layers if layer.frozen]
        return {weight.data_ptr() for module in modules for weight in module.parameters()}

    assert storage(cut=2, tiles=3) < storage(tiles=2) == storage()


def test_a_bag_is_the_mean_of_its_tissue_tiles_whichever_image_they_are_in(backbones, cohort):
    extractor = Extractor(Runtime(torch.device("cpu"), bfloat16=False), Weights())
    tiles = [tissue(seed, spot=(10, 20)) for seed in range(3)]
    mosaic = np.full((128, 128, 3), 255, np.uint8)
    mosaic[:64, :64], mosaic[:64, 64:], mosaic[64:, 64:] = tiles
    candidate = on_backbone(backbones["vit"], pooling="pyramid")
    tiled = candidate.changed(preprocessing=candidate.preprocessing.changed(tiles=2))
    from_tiles = features_of(extractor, tiled, [(ImageArray(mosaic),)]).whole()
    bags = [cohort.samples.bags[0], tuple(map(ImageArray, tiles)), *cohort.samples.bags[1:]]
    from_images = features_of(extractor, candidate, bags)
    assert from_tiles.counts.tolist() == [3]

    samples = replace(cohort.samples, bags=bags[:30])
    pool = fit_once(extractor, candidate, samples).members[0].tail
    ((_, batch),) = from_images.batches(np.array([5, 1, 0]), 8)
    torch.testing.assert_close(
        pool.run(batch, stop=1)[1], pool.run(from_tiles.as_batch(), stop=1)[0]
    )
    alone = torch.cat(list(from_tiles.values.values()), 1).mean(0)
    torch.testing.assert_close(pool.run(batch, stop=1)[1], alone[:-48])  # less the class token
