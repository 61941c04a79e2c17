import contextlib

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from pcsearch import InputError
from pcsearch.config.preprocessing import Augmentation
from pcsearch.errors import TrainingError
from pcsearch.features.devices import Runtime, out_of_memory_as_failure
from pcsearch.features.extractor import Extractor
from pcsearch.features.store import FeatureStore
from pcsearch.training.crossval import score_all_folds
from pcsearch.training.fitting import fit_once
from tests.helpers import first_fold, small

AUGMENTED = Augmentation(rotation=(-90, 90))


class PretendAccelerator(TorchDispatchMode):
    """Treats the meta device as a GPU: mixing it with the CPU fails, and waits are counted."""

    def __init__(self):
        super().__init__()
        self.waits, self.convolutions = 0, set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, aten = kwargs or {}, torch.ops.aten
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        devices = {t.device.type for t in tensors if t.ndim}
        assert len(devices) <= 1 or operation is aten.copy_.default, f"{operation} mixes devices"
        if operation is aten.convolution.default:
            self.convolutions |= devices
        if tensors and tensors[0].is_meta:
            if operation is aten._local_scalar_dense.default:
                self.waits += 1
                return 0.0
            if operation is aten._to_copy.default and kwargs.get("device") == torch.device("cpu"):
                return torch.zeros(tensors[0].shape)
        return operation(*args, **kwargs)


@pytest.mark.parametrize("stages", ["MT", "TD"])
def test_all_work_stays_on_the_device_with_one_wait_an_epoch(
    stages, extractor, dataset, monkeypatch
):
    # The meta device has neither autocast nor a fused optimiser.
    adam = torch.optim.Adam
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())
    monkeypatch.setattr(torch.optim, "Adam", lambda weights, rate, fused: adam(weights, rate))
    runtime = Runtime(torch.device("meta"), bfloat16=False)
    pretend = Extractor(runtime, extractor.weights, store=FeatureStore(limit=0))
    candidate = small(*stages, unfreeze=1, augmentation=AUGMENTED)
    with PretendAccelerator() as watch:
        trainer = fit_once(pretend, candidate, dataset.samples, np.arange(16))
        assert trainer.probabilities(np.arange(16, 20)).shape == (4, 2)
    assert (watch.convolutions, watch.waits) == ({"meta"}, 3)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_both_precisions_learn(bfloat16, extractor, dataset):
    other = Extractor(Runtime(torch.device("cpu"), bfloat16), extractor.weights)
    assert first_fold(other, small("M", "T", epochs=6), dataset).metrics["auc"] > 0.9


@pytest.mark.skipif(
    not (torch.cuda.is_available() or torch.backends.mps.is_available()), reason="needs a GPU"
)
def test_a_real_gpu_learns(weights, dataset):
    extractor = Extractor.start("auto", weights)
    candidate = small("M", "T", epochs=6, unfreeze="all", augmentation=AUGMENTED)
    assert not extractor.runtime.is_cpu
    assert score_all_folds(extractor, candidate, dataset.samples, dataset.splits).f1 > 0.9


def test_a_gpu_is_preferred_and_means_full_effort(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert Runtime.choose() == Runtime(torch.device("mps"), bfloat16=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    assert Runtime.choose() == Runtime(torch.device("cuda"), bfloat16=True)
    assert (Runtime.choose().default_effort, Runtime.choose("cpu").default_effort) == (
        "full",
        "quick",
    )
    with pytest.raises(InputError, match="no device 'tpu'"):
        Runtime.choose("tpu")


def test_a_real_failed_allocation_is_recognised():
    with pytest.raises(TrainingError, match="out of memory"), out_of_memory_as_failure():
        torch.empty(2**60, dtype=torch.uint8)
