"""Pre-trained weights, and building layers that start from them."""

import hashlib
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from pcsearch.cache import remembered
from pcsearch.config.candidate import Pretrained
from pcsearch.config.layers import Layer, Whole
from pcsearch.errors import MachineError
from pcsearch.models.hub import PICKLED_FILE, WEIGHTS_FILE, offline_advice, weights_file

_TENSORS_AN_OPENING = 50


class Weights:
    """Files of weights by name: a model's from the hub, or a digest from `pcsearch pretrain`.

    `folder` stands in for the hub.
    """

    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = Path(folder) if folder else None
        self._files: dict[str, Path] = {}
        self._checksums: dict[str, str] = {}
        self._states: dict[str, dict[str, Tensor]] = {}

    def add(self, pretrained: Pretrained) -> None:
        if pretrained.sha256 in self._files:
            return
        file = Path(pretrained.path) / WEIGHTS_FILE
        if not file.is_file() or file_digest(file) != pretrained.sha256:
            raise MachineError(
                f"The pre-trained weights in {pretrained.path} are missing or have changed. Pass "
                "their folder as --pretrained, or run `pcsearch pretrain` again."
            )
        self._files[pretrained.sha256] = file
        self._checksums[pretrained.sha256] = pretrained.sha256

    def file(self, name: str) -> Path:
        if name not in self._files:
            self._files[name] = weights_file(name, self.folder)
        return self._files[name]

    def checksum(self, name: str) -> str:
        if name not in self._checksums:
            file = self.file(name).resolve()
            status = file.stat()
            key = ("checksum", str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            self._checksums[name] = remembered(str, key, lambda: file_digest(file))
        return self._checksums[name]

    def require(self, name: str) -> None:
        """Raise now if they are missing, or cut short."""
        if (file := self.file(name)).name != PICKLED_FILE:
            _names_in(file)

    def state(self, name: str) -> dict[str, Tensor]:
        """Shared and kept, for layers that each copy their own part."""
        if name not in self._states:
            self._states[name] = self.own_state(name)
        return self._states[name]

    def own_state(self, name: str) -> dict[str, Tensor]:
        """Read afresh, for a model that takes the tensors themselves."""
        file = self.file(name)
        return _read_pickled(file) if file.name == PICKLED_FILE else read_state(file)


class Builder:
    """Makes layers' modules: with their starting weights, or without `weights` at random.

    A model whose parts are layers is built once, and `prepare` is applied to it then. With
    `to_be_loaded`, it takes no memory until its parts are given their weights.
    """

    def __init__(
        self,
        weights: Weights | None,
        prepare: Callable[[nn.Module], object] = lambda _: None,
        *,
        to_be_loaded: bool = False,
    ) -> None:
        self._weights = weights
        self._prepare = prepare
        self._to_be_loaded = to_be_loaded
        self._wholes: dict[tuple[Whole, str | None], Any] = {}

    def build(self, layer: Layer, *, may_share: bool = False) -> nn.Module:
        """With `may_share`, the module can hold another's weights, and must never be trained."""
        origin = layer.origin if self._weights else None
        if layer.part_of is None:
            module = layer.make(*layer.arguments)
        else:
            from_file = origin.weights if origin and origin.prefix is None else None
            module = layer.make(self._whole(layer.part_of, from_file), *layer.arguments)
            if not (may_share and from_file):
                module = deepcopy(module).float().requires_grad_()
        if origin and origin.prefix is not None:
            self._load(module, origin.weights, origin.prefix)
        return module

    def _whole(self, whole: Whole, name: str | None) -> Any:
        if (whole, name) not in self._wholes:
            state = self._weights.own_state(name) if self._weights and name else None
            make = partial(whole.make, *whole.arguments, state)
            model = hollow(make) if self._to_be_loaded else make()
            self._prepare(model)
            self._wholes[whole, name] = model
        return self._wholes[whole, name]

    def _load(self, module: nn.Module, name: str, prefix: str) -> None:
        assert self._weights is not None
        state, wanted = self._weights.state(name), module.state_dict()
        for key, tensor in wanted.items():
            if tensor.ndim:
                # A dense block that is cut short takes the first channels of its closing BatchNorm.
                wanted[key] = state.get(prefix + key, tensor[:0])[: len(tensor)]
            if wanted[key].shape != tensor.shape:
                raise MachineError(
                    f"The file for {name} does not hold timm's {name}: {prefix + key} is missing "
                    f"or has another shape. {offline_advice(name)}"
                )
        module.load_state_dict(wanted)


def hollow(make: Callable[[], Any]) -> Any:
    """A model whose weights take no memory or time, and must be assigned.

    One that holds tensors which are not saved with it is built in the usual way.
    """
    with torch.device("meta"):
        model = make()
    unsaved = dict(model.named_buffers()).keys() - model.state_dict().keys()
    attributes = (value for module in model.modules() for value in vars(module).values())
    return make() if unsaved or any(isinstance(one, Tensor) for one in attributes) else model


def read_state(file: Path) -> dict[str, Tensor]:
    """Any floating-point tensors come as float32."""
    state = {}
    names = _names_in(file)
    # Closed now and then, or the mapped file would count as a second copy of a large encoder.
    for first in range(0, len(names), _TENSORS_AN_OPENING):
        with safe_open(file, "pt") as stored:
            for name in names[first : first + _TENSORS_AN_OPENING]:
                state[name] = _widened(stored.get_tensor(name), copy=True)
    return state


def _names_in(file: Path) -> list[str]:
    try:
        with safe_open(file, "pt") as stored:
            return stored.keys()
    except (OSError, SafetensorError) as error:
        raise MachineError(f"{file} is missing or damaged ({error}). Copy it again.") from None


def _read_pickled(file: Path) -> dict[str, Tensor]:
    """Only a listed encoder's gets here, and torch then builds nothing but tensors from it."""
    try:
        state = torch.load(file, map_location="cpu", weights_only=True)
        return {name: _widened(state.pop(name), copy=False) for name in list(state)}
    except (OSError, RuntimeError, EOFError, AttributeError, UnpicklingError):
        raise MachineError(
            f"{file} is damaged, or holds more than tensors. Delete it, and download it again."
        ) from None


def _widened(tensor: Tensor, *, copy: bool) -> Tensor:
    return tensor.to(torch.float32 if tensor.is_floating_point() else tensor.dtype, copy=copy)


def file_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
