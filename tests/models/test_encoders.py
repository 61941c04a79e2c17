"""Each listed encoder, as a shrunken model of its layout in its own file format."""

import json
import os
import pickle
import shutil
from pathlib import Path
from unittest import mock

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
import transformers
import yaml
from huggingface_hub import errors
from safetensors.torch import save_file
from timm.layers import SwiGLUPacked

import pcsearch
from pcsearch import Candidate, InputError
from pcsearch.config.space import load_space
from pcsearch.data.transforms.preprocessing import normalise
from pcsearch.models.backbone import Backbone
from pcsearch.models.backbone.catalogue import describe
from pcsearch.models.backbone.choosing import with_backbones
from pcsearch.models.backbone.parts import timm_model
from pcsearch.models.encoders import ENCODERS, listed_encoder
from pcsearch.models.hub import weights_file
from pcsearch.models.networks import Batch
from pcsearch.reporting.pages.report.methods import methods
from pcsearch.search.sampler import Sampler
from tests.helpers import TINY_SPACE, write_images

SMALL = {"embed_dim": 48, "depth": 4, "num_heads": 2}
SWIGLU = {"mlp_layer": SwiGLUPacked, "act_layer": torch.nn.SiLU, "init_values": 1e-5}
# As their makers build them: the architecture, its arguments, and what of those its config holds.
TIMM = {
    "uni": ("vit_large_patch16_224", {"init_values": 1e-5}, ()),
    "uni2": (
        "vit_giant_patch14_224",
        SWIGLU | {"mlp_ratio": 2.66667 * 2, "reg_tokens": 8, "no_embed_class": True},
        (),
    ),
    "virchow": ("vit_huge_patch14_224", SWIGLU | {"mlp_ratio": 5.3375}, ()),
    "virchow2": ("vit_huge_patch14_224", SWIGLU | {"mlp_ratio": 5.3375, "reg_tokens": 4}, ()),
    "gigapath": ("vit_giant_patch14_dinov2", {"patch_size": 16, "mlp_ratio": 5.33334}, ()),
    "h-optimus-0": ("vit_giant_patch14_reg4_dinov2", {}, ()),
    "h0-mini": ("vit_base_patch14_reg4_dinov2", SWIGLU | {"mlp_ratio": 5.33334}, ("mlp_ratio",)),
    "kaiko-s16": ("vit_small_patch16_224", {}, ()),
    "kaiko-b8": ("vit_base_patch8_224", {}, ()),
    "lunit-s16": ("vit_small_patch16_224", {}, ()),
}
PICKLED = ("uni", "uni2", "gigapath", "h-optimus-0", "h0-mini")
TRANSFORMERS = {
    "phikon": ("ViT", {"patch_size": 16, "image_size": 224, "intermediate_size": 100}),
    "phikon-v2": ("Dinov2", {"patch_size": 16, "image_size": 224}),
    "midnight": ("Dinov2", {"patch_size": 14, "image_size": 518, "use_swiglu_ffn": True}),
}


@torch.no_grad()
def publish(name, weights):
    """Writes it where `--weights` looks. Returns its forward pass to the final tokens."""
    folder = Path(weights, listed_encoder(name).repository.replace("/", "--"))
    folder.mkdir(parents=True)
    torch.manual_seed(0)
    if name in TIMM:
        architecture, arguments, in_config = TIMM[name]
        model = timm.create_model(architecture, img_size=224, num_classes=0, **arguments, **SMALL)
    else:
        kind, arguments = TRANSFORMERS[name]
        sizes = {"hidden_size": 48, "num_hidden_layers": 4, "num_attention_heads": 2}
        config = getattr(transformers, f"{kind}Config")(**sizes, **arguments)
        model = getattr(transformers, f"{kind}Model")(config)
    for weight in model.parameters():  # or every norm and scale would be trivial
        weight += 0.1 * torch.randn_like(weight)
    model.eval()
    if name in TRANSFORMERS:
        model.save_pretrained(folder)
        return lambda x: model(x).last_hidden_state
    own = SMALL | {key: arguments[key] for key in in_config}
    (folder / "config.json").write_text(
        json.dumps({"architecture": architecture, "model_args": own})
    )
    if name in PICKLED:
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    else:
        save_file(model.state_dict(), folder / "model.safetensors")
    return model.forward_features


def published(name, weights):
    model, preprocessing = describe(name, {}, weights and Path(weights))
    network = Backbone(model=model, pooling="published", logistic_c=1)
    return Candidate(network=network, preprocessing=preprocessing, training=None)


@torch.no_grad()
def embedding(candidate, images, weights=None):
    network = pcsearch.build_network(candidate, 2, weights=weights).eval()
    return network.run(Batch({"x": images}), stop=-1)


@pytest.mark.parametrize("name", [encoder.name for encoder in ENCODERS])
def test_each_gives_its_published_embedding(name):
    forward, images = publish(name, "hub"), torch.randn(2, 3, 224, 224)
    tokens = forward(images).detach()
    expected = tokens[:, 0]
    if name in ("virchow", "virchow2", "midnight"):
        patches = tokens[:, 5:] if name == "virchow2" else tokens[:, 1:]
        expected = torch.cat([expected, patches.mean(1)], 1)
    found = embedding(published(name, "hub"), images, "hub")
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("repository", ["facebook/dinov2-small", "google/vit-base-patch16-224"])
def test_real_weights_in_the_layouts_of_phikon(repository):
    if not isinstance(huggingface_hub.try_to_load_from_cache(repository, "model.safetensors"), str):
        pytest.skip(f"needs `hf download {repository}`")
    candidate = published(f"hf_hub:{repository}", None)
    pixels = torch.randint(256, (2, 224, 224, 3), generator=torch.Generator().manual_seed(0))
    images = normalise(pixels, candidate.preprocessing)
    expected = transformers.AutoModel.from_pretrained(repository)(images).last_hidden_state[:, 0]
    assert candidate.preprocessing.size == 224
    torch.testing.assert_close(embedding(candidate, images), expected.detach(), atol=1e-4, rtol=0)


def test_a_search_by_name_gives_a_model_that_needs_no_other_weights(cli, weights, monkeypatch):
    shutil.copytree(weights, "hub", ignore=shutil.ignore_patterns("vgg*"))
    for name in ("uni", "midnight"):
        publish(name, "hub")
    monkeypatch.setattr("pcsearch.features.forecast._LARGE_PARAMETERS", 1000)
    images = write_images("few", count=12)
    command = ("run", "--data", images, "--folds", 2, "--baselines", "none", "--weights", "hub")
    command += ("--backbone", "UNI, midnight", "--trials", 4)
    code, _, error = cli(*command)
    assert code == 0 and error.count("CC-BY-NC-ND-4.0") == 1 and "MIT" not in error
    assert error.index("Encoding 12 images will take about") < error.index("trial 0")
    assert "trained on tissue" not in error and "licensed" not in cli(*command)[2]
    study = pcsearch.open_study()
    assert [(str(t.candidate.network), t.anchor, t.complete) for t in study.trials()] == [
        ("uni+published+ridge", False, True),
        ("uni+late+ridge", True, True),
        ("uni+published+ridge", True, True),
        ("midnight+published+ridge", False, True),
    ]
    assert "non-commercial use only" in methods(study, study.trials())
    assert "another --backbone" in cli(*command[:-4], "--backbone", "midnight")[2]

    assert cli("train", "--weights", "hub")[0] == 0
    shutil.rmtree("hub")
    assert (
        "CC-BY-NC-ND-4.0" in yaml.safe_load(Path("model/config.yaml").read_text())["licences"][-1]
    )
    assert (
        Path("model/model.safetensors").stat().st_mode == Path("model/config.yaml").stat().st_mode
    )
    model = pcsearch.load_model("model")
    assert (
        np.mean(np.array(model.predict(images).labels) == pcsearch.check(images).cohort.classes[0])
        == 0.5
    )
    late, as_published = model.predictor.networks[:2]
    assert late.backbone4_1 is as_published.backbone4_1
    pcsearch.explain(model, images / "cancer/002.png", "heat")


def test_a_default_run_says_that_they_exist(cli, images, monkeypatch):
    Path("default.yaml").write_text(TINY_SPACE)
    monkeypatch.setattr(
        "pcsearch.config.space.shipped_spaces", lambda: {"default": Path("default.yaml")}
    )
    error = cli("run", "--data", images, "--trials", 1, "--baselines", "none")[2]
    assert error.count("`pcsearch backbones`") == 1


def test_the_list_has_every_fact(cli):
    rows = {row["name"]: row for row in json.loads(cli("backbones", "--json")[1])}
    assert rows.keys() == {*TIMM, *TRANSFORMERS} and "h-optimus-0" in cli("backbones")[1]
    assert (rows["uni"]["gated"], rows["phikon"]["gated"], rows["uni"]["size"]) == (
        True,
        False,
        224,
    )


@pytest.mark.parametrize("name", TIMM)
def test_a_row_builds_a_model_of_its_stated_size(name):
    architecture, arguments, in_config = TIMM[name]
    folder = Path("hub", listed_encoder(name).repository.replace("/", "--"))
    folder.mkdir(parents=True)
    config = {"architecture": architecture, "model_args": {k: arguments[k] for k in in_config}}
    (folder / "config.json").write_text(json.dumps(config))
    with torch.device("meta"):
        model = timm_model(describe(name, {}, Path("hub"))[0], 224, None)
    count = sum(weight.numel() for weight in model.parameters())
    assert round(count / 1e6) == listed_encoder(name).million_parameters


def test_every_way_to_name_one(backbones):
    shutil.copytree(backbones["vit"], "mine")
    given = "hf_hub:owkin/Phikon,mine,hf_hub:a/b@v1,uni@main,resnet18.a1_in1k,phikon"
    space = with_backbones(load_space("default"), given)
    assert space.networks[1:] == [
        *("phikon", str(Path("mine").resolve()), "hf-hub:a/b@v1", "hf-hub:MahmoodLab/UNI@main"),
        "resnet18.a1_in1k",
    ]
    wide = with_backbones(load_space("wide"), ["mine"])
    candidate, _ = Sampler(wide, effort="quick", seed=0, classes=2).propose([])
    assert (str(candidate.network), candidate.preprocessing.size) == ("mine+published+ridge", 64)
    for name, given, message in (
        ("paper", "uni", "no backbones"),
        ("default", ",", "needs a name"),
    ):
        with pytest.raises(InputError, match=message):
            with_backbones(load_space(name), given)
    with pytest.raises(InputError, match="Did you mean 'virchow2'"):
        describe("virchow-2", {}, None)


def test_a_timm_config_gives_the_size_that_its_weights_are_for():
    model = timm.create_model("vit_small_patch14_dinov2", img_size=112, **SMALL)
    Path("mine").mkdir()
    save_file(model.state_dict(), "mine/model.safetensors")
    facts = {"input_size": [3, 112, 112], "fixed_input_size": True, "mean": [0] * 3, "std": [1] * 3}
    config = {"architecture": "vit_small_patch14_dinov2", "model_args": SMALL}
    Path("mine/config.json").write_text(json.dumps(config | {"pretrained_cfg": facts}))
    images = torch.randn(1, 3, 112, 112)
    torch.testing.assert_close(embedding(published("./mine", None), images), model.eval()(images))


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_a_pickle_is_read_only_for_a_listed_encoder_and_runs_no_code():
    publish("uni", "hub")
    shutil.copytree("hub/MahmoodLab--UNI", "hub/someone--UNI")
    for name in ("hf-hub:someone/UNI", "hub/someone--UNI"):
        with pytest.raises(InputError, match="has no"):
            weights_file(name, Path("hub"))
    Path("hub/MahmoodLab--UNI/pytorch_model.bin").write_bytes(pickle.dumps(Trap(), protocol=2))
    with pytest.raises(InputError, match="more than tensors"):
        pcsearch.build_network(published("uni", "hub"), 2, weights="hub")
    assert not Path("unpickled").exists()


def test_a_layout_with_code_of_its_own_is_refused():
    Path("mine").mkdir()
    config = {"model_type": "custom", "hidden_size": 8, "auto_map": {"AutoModel": "own.Model"}}
    Path("mine/config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=r"only vit and dinov2.*not custom"):
        describe("./mine", {}, None)


def hub_error(kind):
    return kind("refused", response=mock.MagicMock(headers={}))


@pytest.fixture
def hub(monkeypatch):
    """Stands in for the hub's client. Give it a function from a repository and a file to a path."""

    def serve(download):
        def counted(repository, file, revision):
            return download(repository, file)

        monkeypatch.setattr(huggingface_hub, "hf_hub_download", counted)
        monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)

    return serve


@pytest.mark.parametrize(
    ("name", "error", "message", "gated"),
    [
        ("a/b", hub_error(errors.GatedRepoError), "access at https://huggingface.co/a/b,", True),
        ("MahmoodLab/UNI", hub_error(errors.RemoteEntryNotFoundError), "has no model", False),
        ("a/b", hub_error(errors.RepositoryNotFoundError), "has no model a/b", False),
        ("a/b@v9", hub_error(errors.RevisionNotFoundError), "no revision 'v9'", False),
        ("owkin/phikon", errors.LocalEntryNotFoundError("offline"), "pcsearch fetch", False),
        ("MahmoodLab/UNI", errors.LocalEntryNotFoundError("offline"), "pcsearch fetch", True),
    ],
)
def test_a_refusal_names_its_own_cause(name, error, message, gated, hub):
    hub(mock.Mock(side_effect=error))
    with pytest.raises(InputError, match=message) as refusal:
        weights_file(f"hf-hub:{name}", None)
    assert ("gated" in str(refusal.value)) == gated


def test_fetch_brings_all_that_an_offline_machine_needs(hub, cli):
    for name in ("uni", "phikon"):
        publish(name, "hub")
    shutil.copytree("hub/owkin--phikon", "hub/a--b")
    processor = {"size": {"height": 64, "width": 64}, "image_mean": [0] * 3, "image_std": [1] * 3}
    Path("hub/a--b/preprocessor_config.json").write_text(json.dumps(processor))

    def download(repository, file):
        folder = (
            "owkin--phikon" if repository.startswith("timm/") else repository.replace("/", "--")
        )
        if not Path("hub", folder, file).exists():
            raise hub_error(errors.RemoteEntryNotFoundError)
        return Path("hub", folder, file)

    hub(download)
    code, _, error = cli("fetch", "-o", "carried", "--backbone", "uni,hf-hub:a/b@v1")
    assert code == 0 and "non-commercial" in error and "--backbone uni," in error
    hub(mock.Mock(side_effect=AssertionError))
    for name, size in (("uni", 224), ("hf-hub:a/b@v1", 64)):
        images = torch.zeros(1, 3, size, size)
        assert embedding(published(name, "carried"), images, "carried").shape == (1, 48)


def test_a_refused_token_is_not_called_a_network_fault(hub):
    error = errors.LocalEntryNotFoundError("check your connection")
    response = mock.Mock(status_code=403, headers={})
    error.__cause__ = errors.HfHubHTTPError("Enable access to gated repos", response=response)
    hub(mock.Mock(side_effect=error))
    with pytest.raises(InputError, match=r"refused.*Enable access to gated repos"):
        weights_file("hf-hub:MahmoodLab/UNI", None)


def test_a_cached_encoder_is_found_in_any_letter_case(monkeypatch):
    home = Path("hub/models--MahmoodLab--uni").resolve()
    for name, text in (("refs/main", "abc"), ("snapshots/abc/pytorch_model.bin", "")):
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(text)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(home.parent))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", mock.Mock(side_effect=OSError))
    assert weights_file("hf-hub:MahmoodLab/UNI", None).is_relative_to(home)


def test_each_encoders_terms_say_what_may_be_done_with_a_model():
    assert "Do not pass on" in listed_encoder("uni").terms()
    assert "research only" in listed_encoder("gigapath").terms()
    assert listed_encoder("gigapath").non_commercial and listed_encoder("midnight").may_be_passed_on
