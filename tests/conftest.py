"""Small synthetic images and random stand-in weights: no test needs a network or real data."""

import json
import os
import uuid
from unittest import mock

import pytest
import sqlalchemy as sql
from hypothesis import settings

import pcsearch
from pcsearch.study.database import Database
from tests.helpers import SHARED, TINY_SPACE, harsh_pruning, on_backbone, write_images

# The tests' processes fill the cores between them. This is read when torch is first imported.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# What is printed must not depend on the width of whoever runs the tests.
os.environ.pop("COLUMNS", None)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["PCSEARCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("PCSEARCH_WEIGHTS", None)


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    import timm
    import torch
    from safetensors.torch import save_file

    folder = tmp_path_factory.mktemp("weights")
    torch.manual_seed(0)
    densenet = timm.create_model("densenet201.tv_in1k")
    # Statistics of their own, as real weights have: they keep activations in range.
    for module in densenet.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        densenet(torch.randn(8, 3, 64, 64) * 0.7 + torch.randn(8, 3, 1, 1))
    save_file(densenet.state_dict(), folder / "densenet201.tv_in1k.safetensors")
    with torch.device("meta"):
        vgg = timm.create_model("vgg16.tv_in1k").features
    state = {f"features.{name}": torch.zeros(own.shape) for name, own in vgg.state_dict().items()}
    for kernel in state.values():
        # Centre taps only, or every feature would see the whole of a 64-pixel image.
        if kernel.ndim > 1:
            torch.nn.init.kaiming_normal_(kernel[:, :, 1, 1])
    save_file(state, folder / "vgg16.tv_in1k.safetensors")
    return folder


@pytest.fixture(scope="session")
def backbones(tmp_path_factory):
    """Two tiny random models, each in a folder as a foundation model comes from the hub."""
    import timm
    import torch
    from safetensors.torch import save_file

    shapes = {
        "vit": ("vit_tiny_patch16_224", {"img_size": 64, "depth": 4, "embed_dim": 24}),
        "convnext": ("convnext_atto", {"depths": [1] * 4, "dims": [16, 16, 24, 32]}),
    }
    folders, scaling = {}, {"input_size": [3, 64, 64], "mean": [0.7] * 3, "std": [0.2] * 3}
    for name, (architecture, arguments) in shapes.items():
        (folder := tmp_path_factory.mktemp("backbones") / name).mkdir()
        torch.manual_seed(0)
        model = timm.create_model(architecture, **arguments)
        save_file(model.state_dict(), folder / "model.safetensors")
        config = {"architecture": architecture, "model_args": arguments, "pretrained_cfg": scaling}
        (folder / "config.json").write_text(json.dumps(config))
        folders[name] = str(folder)
    return folders


@pytest.fixture(scope="session")
def extractor(weights):
    from pcsearch.features.extractor import Extractor

    return Extractor.start("cpu", weights)


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("data") / "tissue")


@pytest.fixture(scope="session")
def cohort(images):
    return pcsearch.check(images).require_usable()


@pytest.fixture(scope="session")
def space(tmp_path_factory):
    file = tmp_path_factory.mktemp("space") / "tiny.yaml"
    file.write_text(TINY_SPACE)
    return file


@pytest.fixture(scope="session")
def quick_space(tmp_path_factory, backbones):
    """The space for patients on a tiny backbone: linear heads, which take no time."""
    from pcsearch.config.space import shipped_spaces

    text = shipped_spaces()["patients"].read_text().replace("  size: 224\n", "")
    file = tmp_path_factory.mktemp("space") / "quick.yaml"
    file.write_text(text.replace("vit_small_patch14_dinov2.lvd142m", backbones["convnext"]))
    return file


@pytest.fixture(scope="module")
def hasty_attention():
    """For tests that only need some anchors, where training the gates takes most of the time."""
    with mock.patch("pcsearch.training.solvers.bags._STEPS", 5):
        yield


@pytest.fixture(scope="session")
def quick_model(tmp_path_factory, backbones, images):
    folder = tmp_path_factory.mktemp("model") / "model"
    pcsearch.train(on_backbone(backbones["convnext"], pooling="pyramid"), images, folder)
    return folder


@pytest.fixture(scope="session")
def study(tmp_path_factory, images, space, weights):
    """A finished search with baselines. Tests only read it."""
    with harsh_pruning():
        return pcsearch.run(
            images,
            trials=22,
            space=space,
            baselines="I+D+D+M,LeNet-SE,DenseNet+KNN",
            weights=weights,
            device="cpu",
            root=tmp_path_factory.mktemp("work") / "studies",
        )


@pytest.fixture
def postgres():
    """A new database on the server that PCSEARCH_TEST_POSTGRES names, as .ci/run starts one."""
    if not (server := os.environ.get("PCSEARCH_TEST_POSTGRES")):
        pytest.skip("needs a PostgreSQL server's URL in PCSEARCH_TEST_POSTGRES")
    url, name = Database(server).url, f"pcsearch_test_{uuid.uuid4().hex}"
    with sql.create_engine(url, isolation_level="AUTOCOMMIT").connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield url.set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real images in ../shared/data")
    return SHARED


@pytest.fixture
def cli(capsys, monkeypatch, weights):
    """Runs a command in this process, and returns its exit code, output and error text."""
    import logging

    from pcsearch.cli import main

    logger = logging.getLogger("pcsearch")
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(logger, name, getattr(logger, name))
    monkeypatch.setenv("PCSEARCH_WEIGHTS", str(weights))

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run
