"""Cards that cannot be used, with torch's view of them and the driver's both stood in for."""

import os
import re
from pathlib import Path

import pytest
import torch

import pcsearch
from pcsearch import InputError
from pcsearch.features import gpus
from pcsearch.features.devices import Runtime
from pcsearch.features.extractor import Extractor
from pcsearch.features.gpus import Gpu, find_device, installed_gpus, take_gpu, worker_devices


@pytest.fixture
def driver(monkeypatch):
    """Puts a stand-in for nvidia-smi on the path."""

    def lists(*lines, status=0):
        program = Path("nvidia-smi").resolve()
        program.write_text(
            "#!/bin/sh\n" + "".join(f"echo '{one}'\n" for one in lines) + f"exit {status}"
        )
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    return lists


@pytest.mark.parametrize(
    ("capability", "version", "advice"),
    [
        (7.0, 580, "^Install.*cu126$"),
        (6.1, 535, "^Install.*cu126$"),
        (8.0, 550, "^Install.*cu126$"),
        (8.6, 580, "^Install.*cu130$"),
        (12.0, 570, "^Update.*cu130$"),
        (7.0, 470, "^Update.*cu126$"),
        (3.7, 470, "so old a card"),
    ],
)
def test_the_install_command_fits_the_card_and_its_driver(capability, version, advice):
    assert re.search(advice, Gpu("a card", capability, version).advice())


def test_cards_that_torch_cannot_start_stop_the_run(driver, monkeypatch, cli, images):
    driver("Tesla V100, 7.0, 535.104.05", "Tesla V100, 7.0, 535.104.05")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert worker_devices("auto", None) == ["auto"]
    code, _, error = cli("run", "--data", images)
    assert code == 1 and "Tesla V100" in error and "whl/cu126" in error and "--device cpu" in error
    assert not Path("studies").exists()
    code, output, error = cli("doctor")
    assert code == 1 and "GPU: Tesla V100" in output and "whl/cu126" in error
    assert find_device("cpu").type == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert find_device("auto").type == "cpu"


def test_the_drivers_program_alone_is_no_card(driver):
    driver("NVIDIA-SMI has failed because it could not communicate with the driver.", status=9)
    assert installed_gpus() == [] and find_device("auto").type == "cpu"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("CUDA error: no kernel image is available\nmore", r"(?s)P100.*no kernel image.*cu126"),
        ("CUDA error: out of memory", "cuda:1 is taken or full"),
    ],
)
def test_a_card_is_made_current_and_tried_at_the_start(fault, message, driver, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError(fault)

    driver("NVIDIA A100, 8.0, 580.65", "Tesla P100, 6.0, 580.65")
    current = []
    monkeypatch.setattr(torch.cuda, "set_device", current.append)
    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(InputError, match=message):
        take_gpu(torch.device("cuda:1"))
    assert current == [torch.device("cuda:1")]


@pytest.fixture
def two_cards(monkeypatch):
    """Returns the cards that were taken."""
    taken = []
    properties = type("Properties", (), {"total_memory": 24 << 30})
    monkeypatch.setattr(gpus, "_usable_gpus", lambda: 2)
    monkeypatch.setattr("pcsearch.features.devices.take_gpu", taken.append)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "a card")
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: properties)
    return taken


def test_a_card_is_preferred_and_means_full_effort(two_cards):
    runtime = Runtime.choose()
    assert two_cards == [torch.device("cuda")] and runtime.bfloat16 and runtime.most_stacked > 1
    assert (runtime.default_effort, Runtime.choose("cpu").default_effort) == ("full", "quick")
    with pytest.raises(InputError, match="no device 'tpu'"):
        Runtime.choose("tpu")


def test_workers_share_a_cards_memory_and_their_parent_takes_none(
    two_cards, monkeypatch, images, space, weights
):
    jobs = []

    def child_processes(given, watcher):
        jobs.extend(given)
        raise KeyboardInterrupt

    monkeypatch.setattr("pcsearch.search.workers.pool.child_processes", child_processes)
    with pytest.raises(KeyboardInterrupt):
        pcsearch.run(images, space=space, weights=weights, baselines="none", workers=7)
    assert two_cards == []
    claimed = {"cuda:0": 0, "cuda:1": 0}
    for job in jobs:
        runtime = Runtime.choose(job.device, workers=job.sharing)
        claimed[job.device] += Extractor(runtime, None).resident.limit
    assert list(claimed.values()) == pytest.approx([8 << 30] * 2)
