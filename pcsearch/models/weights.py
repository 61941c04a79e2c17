"""Pre-trained weights, and building layers that start from them."""

import hashlib
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from pcsearch.config.candidate import Pretrained
from pcsearch.config.layers import Layer, Whole
from pcsearch.errors import MachineError
from pcsearch.memo import remembered
from pcsearch.models.hub import WEIGHTS_FILE, model_file, offline_advice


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
            self._files[name] = model_file(name, WEIGHTS_FILE, self.folder)
        return self._files[name]

    def checksum(self, name: str) -> str:
        if name not in self._checksums:
            file = self.file(name).resolve()
            status = file.stat()
            key = ("checksum", str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            self._checksums[name] = remembered(str, key, lambda: file_digest(file))
        return self._checksums[name]

    def state(self, name: str) -> dict[str, Tensor]:
        if name not in self._states:
            self._states[name] = {
                key: tensor.float() if tensor.is_floating_point() else tensor
                for key, tensor in read_state(self.file(name)).items()
            }
        return self._states[name]


class Builder:
    """Makes layers' modules: with their starting weights, or without `weights` at random.

    A model whose parts are layers is built once, and `prepare` is applied to it then.
    """

    def __init__(
        self, weights: Weights | None, prepare: Callable[[nn.Module], object] = lambda _: None
    ) -> None:
        self._weights = weights
        self._prepare = prepare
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
            state = self._weights.state(name) if self._weights and name else None
            model = whole.make(*whole.arguments, state)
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


def read_state(file: Path) -> dict[str, Tensor]:
    try:
        return load_file(file)
    except (OSError, SafetensorError) as error:
        raise MachineError(f"{file} is missing or damaged ({error}). Copy it again.") from None


def file_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
