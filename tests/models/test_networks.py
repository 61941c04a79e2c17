import itertools

import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

from pcsearch import InputError, baseline
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.config.stages import Stage
from pcsearch.models import densenet
from pcsearch.models.blocks import RelativeAttention
from pcsearch.models.cost import parameter_count, training_gflop
from pcsearch.models.hub import DENSENET
from pcsearch.models.networks import NetworkModule, network_layers
from pcsearch.models.weights import Builder, Weights
from tests.helpers import small

PUBLISHED = {
    "I+D+D+M": 8_959_874,
    "I+D+D+T": 9_309_714,
    "I+D+T+T": 16_219_002,
    "I+D+M+T": 15_577_746,
    "I+D+T+M": 15_875_306,
    "I+D+M+M": 15_234_050,
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_hybrids_have_the_published_parameter_counts(name):
    assert parameter_count(baseline(name), 2) == PUBLISHED[name]


@pytest.mark.parametrize(("second", "third"), list(itertools.product("DMT", repeat=2)))
def test_every_stage_pair_runs_forward_and_backward(second, third, extractor):
    layers = extractor.modules.layers(small(second, third), 3)
    network = NetworkModule(layers, map(extractor.modules.trainable, layers), Preprocessing())
    logits = network(torch.randn(2, 3, 64, 64))
    logits[0, 0].backward()
    assert logits.shape == (2, 3)
    assert all(p.grad is not None and p.grad.isfinite().all() for p in network.parameters())


def test_densenet_layers_compute_what_timm_computes(extractor, weights):
    reference = timm.create_model(DENSENET).eval()
    reference.load_state_dict(load_file(weights / f"{DENSENET}.safetensors"))
    layers, x = densenet.whole(), torch.randn(2, 3, 64, 64)
    ours = torch.nn.Sequential(*map(Builder(extractor.weights).build, layers)).eval()
    with torch.no_grad():
        torch.testing.assert_close(ours(x), reference.forward_features(x), atol=2e-3, rtol=2e-3)


def test_a_cut_dense_block_gives_the_first_channels_of_the_whole(extractor):
    x, build = torch.randn(1, 256, 4, 4), Builder(extractor.weights).build
    cut, whole = (
        torch.nn.Sequential(*map(build, densenet.last_block(3, depth))).eval()(x)
        for depth in (2, 48)
    )
    torch.testing.assert_close(cut, whole[:, :320])


def test_position_bias_depends_on_the_offset_alone():
    attention = RelativeAttention(8, 8, side=3)
    torch.nn.init.normal_(attention.offsets)
    bias = attention.position_bias(3)
    for a, b in itertools.product(range(9), repeat=2):
        expected = attention.offsets[:, a // 3 - b // 3 + 2, a % 3 - b % 3 + 2]
        assert torch.equal(bias[:, a, b], expected)


def test_cost_counts_only_what_is_not_cached():
    head_only = small("D", "D", epochs=1)
    assert training_gflop(head_only, 2) == pytest.approx(3 * 2 * (320 * 256 + 256 * 2) / 1e9)
    deeper = head_only.network.changed(stage3=Stage(block="D", depth=48))
    assert training_gflop(head_only.changed(network=deeper), 2) < 0.01
    assert training_gflop(small("D", "D", epochs=1, unfreeze="all"), 2) > 0.5


def test_missing_or_wrong_weights_are_an_error(tmp_path):
    stem = network_layers(small(), 2)[0]
    with pytest.raises(InputError, match=r"no pre-trained weights for densenet201.*--weights"):
        Builder(Weights(tmp_path)).build(stem)
    file = tmp_path / "densenet201.tv_in1k.safetensors"
    save_file({"features.conv0.weight": torch.zeros(1)}, file)
    with pytest.raises(InputError, match="does not hold timm's densenet201"):
        Builder(Weights(tmp_path)).build(stem)
    file.write_bytes(b"half a download")
    with pytest.raises(InputError, match="damaged"):
        Builder(Weights(tmp_path)).build(stem)


def test_an_unreachable_hub_is_an_error(monkeypatch):
    def unreachable(*arguments, revision):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, revision: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(InputError, match=r"could not be downloaded.*--weights FOLDER"):
        Weights().state(DENSENET)
