"""`doctor`: what this machine has, and whether its device trains as the CPU does."""

import json
import platform
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import numpy as np
import psutil
import timm
import torch
from safetensors.torch import save_file

from pcsearch.config.candidate import Candidate
from pcsearch.config.preprocessing import Augmentation, Preprocessing
from pcsearch.config.recipe import Phase, Recipe, RidgeSolver
from pcsearch.config.stages import Stage
from pcsearch.data.demo import synthetic_field
from pcsearch.data.samples import Bag, ImageArray, Samples
from pcsearch.data.splitting.splits import fold_splits
from pcsearch.errors import MachineError, count_of, listing
from pcsearch.features.devices import Runtime
from pcsearch.features.extractor import Extractor
from pcsearch.features.gpus import installed_gpus
from pcsearch.features.store import FeatureStore
from pcsearch.models import densenet
from pcsearch.models.backbone import Backbone
from pcsearch.models.backbone.catalogue import describe
from pcsearch.models.hub import CONFIG_FILE, DENSENET, WEIGHTS_FILE
from pcsearch.models.hybrid import SECOND_DENSE_BLOCK_LAYERS, Hybrid
from pcsearch.models.weights import Weights
from pcsearch.training.crossval import score_all_folds
from pcsearch.training.fitting import fit
from pcsearch.training.loop import EpochHooks

TOLERANCE, _BFLOAT16_TOLERANCE = 0.01, 0.1
_LIBRARIES = ("pcsearch", "torch", "timm", "optuna", "numpy")
_IMAGES, _FOLDS, _EPOCHS, _SIZE = 24, 3, 4, 128
_STAGES = {
    "D": Stage(block="D", depth=2),
    "M": Stage(block="M", width=64, depth=1),
    "T": Stage(block="T", width=64, depth=1),
}


@dataclass(frozen=True)
class StageCheck:
    """`difference` is the largest in any probability, between the device and the CPU."""

    stage: str
    difference: float
    stacked: int
    images_a_second: float

    @property
    def agrees(self) -> bool:
        return self.difference <= TOLERANCE

    def __str__(self) -> str:
        return (
            f"{self.stage}: {'agrees' if self.agrees else 'DIFFERS'} ({self.difference:.0e}) with "
            f"{count_of(self.stacked, 'fold')} at once; trains {self.images_a_second:,.0f} images "
            "a second"
        )


def examine(device: str) -> Iterator[str]:
    """Lines to print as they come. It raises, after the facts, if the device is not sound."""
    yield from _machine_facts()
    runtime = Runtime.choose(device)
    yield _device_facts(runtime)
    yield f"\nSmall stages on synthetic images of {_SIZE} pixels, against the CPU in float32:"
    wrong = []
    for check in check_stages(runtime):
        yield str(check)
        if not check.agrees:
            wrong.append(check.stage)
    difference = check_recommended_path(runtime)
    agrees = difference <= (_BFLOAT16_TOLERANCE if runtime.bfloat16 else TOLERANCE)
    name = f"A ViT under a ridge head, in {runtime.precision}"
    yield f"{name}: {'agrees' if agrees else 'DIFFERS'} ({difference:.0e})"
    if not agrees:
        wrong.append(name)
    if wrong:
        raise MachineError(
            f"On this device, {listing(wrong)} did not train as on the CPU. Use --device cpu, try "
            "another version of torch, and report this output."
        )
    yield "\nThis device is ready."


def _machine_facts() -> Iterator[str]:
    """They name no user, machine or path, so that they can be posted."""
    yield ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    yield f"Python {platform.python_version()} on {platform.platform()}"
    memory = psutil.virtual_memory()
    yield (
        f"CPU: {torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}, "
        f"{memory.available / 1e9:.1f} of {memory.total / 1e9:.1f} GB free"
    )
    yield (
        f"torch is built for CUDA {torch.version.cuda}"
        if torch.version.cuda
        else "torch has no CUDA"
    )
    yield from (f"GPU: {card}" for card in installed_gpus())


def _device_facts(runtime: Runtime) -> str:
    facts = f"Device: {runtime}"
    if runtime.device.type == "cuda":
        free, total = torch.cuda.mem_get_info(runtime.device)
        facts += f", {free / 1e9:.1f} of {total / 1e9:.1f} GB free"
    return facts


def check_stages(runtime: Runtime) -> Iterator[StageCheck]:
    """Each kind of stage, on synthetic images and random weights, so that nothing is downloaded.

    The comparison is in float32, with the folds stacked on the device and apart on the CPU.
    """
    samples = _samples()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        weights = _random_densenet(Path(folder))
        reference = Runtime(torch.device("cpu"), bfloat16=False)
        stacked = _FOLDS if runtime.is_cpu else runtime.most_stacked
        exact = Runtime(runtime.device, bfloat16=False, most_stacked=stacked)
        on_cpu, on_device, as_usual = (
            Extractor(one, weights, store=FeatureStore(limit=0))
            for one in (reference, exact, runtime)
        )
        for name, stage in _STAGES.items():
            candidate = _candidate(stage)
            expected, found = (_train(one, candidate, samples) for one in (on_cpu, on_device))
            difference = float(np.abs(expected.probabilities - found.probabilities).max())
            usual = _train(as_usual, candidate, samples)
            yield StageCheck(name, difference, found.stacked, usual.images_a_second)


def check_recommended_path(runtime: Runtime) -> float:
    """The largest difference in a probability, between the device as it is used and the CPU."""
    samples, splits = _samples(), fold_splits(np.arange(_IMAGES) % _FOLDS)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        model, preprocessing = describe(_random_vit(Path(folder)), {}, None)
        network = Backbone(model=model, pooling="late", ridge=RidgeSolver())
        candidate = Candidate(network=network, preprocessing=preprocessing, training=None)
        found = []
        for one in (Runtime(torch.device("cpu"), bfloat16=False), runtime):
            extractor = Extractor(one, Weights(), store=FeatureStore(limit=0))
            scores = score_all_folds(extractor, candidate, samples, splits)
            found.append(np.concatenate([fold.probabilities for fold in scores]))
    return float(np.abs(found[0] - found[1]).max())


@dataclass(frozen=True)
class _Outcome:
    probabilities: np.ndarray
    stacked: int
    images_a_second: float


def _train(extractor: Extractor, candidate: Candidate, samples: Samples) -> _Outcome:
    splits = fold_splits(np.arange(_IMAGES) % _FOLDS)
    ends: list[float] = []
    hooks = EpochHooks(on_epoch=lambda: ends.append(time.perf_counter()))
    training_rows = {fold: training for fold, (training, _) in enumerate(splits)}
    stacks = list(fit(extractor, candidate, samples, training_rows, hooks))
    probabilities = [fitted.probabilities(splits[fitted.fold][1]) for fitted in chain(*stacks)]
    # The last epoch, by when the views are made and the device has chosen its kernels.
    images = len(stacks[-1]) * len(training_rows[0])
    return _Outcome(np.concatenate(probabilities), len(stacks[0]), images / (ends[-1] - ends[-2]))


def _candidate(stage: Stage) -> Candidate:
    """A network without dropout, which each kind of device draws in its own way."""
    dense = Stage(block="D", depth=SECOND_DENSE_BLOCK_LAYERS)
    unfreeze = stage.depth + 1 if stage.block == "D" else 0
    phase = Phase(epochs=_EPOCHS, learning_rate=3e-4, unfreeze=unfreeze)
    return Candidate(
        network=Hybrid(stage2=dense, stage3=stage, dropout=0),
        preprocessing=Preprocessing(size=_SIZE),
        augmentation=Augmentation(rotation=(-90, 90), stain=True, views=2),
        training=Recipe(phases=(phase,), batch_size=8),
    )


def _samples() -> Samples:
    labels = np.arange(_IMAGES) % 2
    bags: list[Bag] = [
        (ImageArray(synthetic_field(np.random.default_rng(number), label, np.ones(2), zoom=1)),)
        for number, label in enumerate(labels.tolist())
    ]
    return Samples(bags, labels, np.arange(_IMAGES), ["normal", "atypical"], None)


def _random_densenet(folder: Path) -> Weights:
    layers = [
        densenet.STEM,
        *densenet.block_and_transition(1),
        *densenet.block_and_transition(2),
        *densenet.last_block(3, _STAGES["D"].depth),
    ]
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        modules = torch.nn.Sequential(*(layer.make(*layer.arguments) for layer in layers))
        # Statistics of their own keep the maps in range, as those of real weights do.
        for module in modules.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        modules(torch.randn(8, 3, 64, 64))
    state = {
        f"{layer.origin.prefix}{name}": tensor
        for layer, module in zip(layers, modules, strict=True)
        if layer.origin
        for name, tensor in module.state_dict().items()
    }
    save_file(state, folder / f"{DENSENET}.safetensors")
    return Weights(folder)


def _random_vit(folder: Path) -> str:
    architecture, arguments = "vit_tiny_patch16_224", {"img_size": _SIZE, "depth": 4}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        state = timm.create_model(architecture, **arguments).state_dict()  # type: ignore[arg-type]
    save_file(state, folder / WEIGHTS_FILE)
    scaling = {"input_size": [3, _SIZE, _SIZE], "mean": [0.7] * 3, "std": [0.2] * 3}
    config = {"architecture": architecture, "model_args": arguments, "pretrained_cfg": scaling}
    (folder / CONFIG_FILE).write_text(json.dumps(config))
    return str(folder)
