"""Pre-trained weights: ImageNet's through timm, and those that `pcsearch pretrain` wrote."""

import hashlib
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from pcsearch.config.candidate import Pretrained
from pcsearch.errors import InputError
from pcsearch.models.hub import WEIGHTS_FILE, model_file, offline_advice
from pcsearch.models.layers import Layer


class Weights:
    """Builds layers with their starting weights. `folder` stands in for the model hub."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self._states: dict[str, dict[str, Tensor]] = {}

    def add(self, pretrained: Pretrained) -> None:
        if pretrained.sha256 in self._states:
            return
        file = Path(pretrained.path) / WEIGHTS_FILE
        if not file.is_file() or file_digest(file) != pretrained.sha256:
            raise InputError(
                f"The pre-trained weights in {pretrained.path} are missing or have changed. Pass "
                "their folder as --pretrained, or run `pcsearch pretrain` again."
            )
        self._states[pretrained.sha256] = read_state(file)

    def state(self, name: str) -> dict[str, Tensor]:
        if name not in self._states:
            saved = read_state(model_file(name, WEIGHTS_FILE, self.folder))
            self._states[name] = {
                k: v.float() if v.is_floating_point() else v for k, v in saved.items()
            }
        return self._states[name]

    def build(self, layer: Layer, *, read_only: bool = False) -> nn.Module:
        """Backbones that will never train share their weights, however many are built."""
        if layer.origin is None:
            return layer.build()
        name, prefix = layer.origin.weights, layer.origin.prefix
        if prefix is None:
            own = {k: v if read_only else v.clone() for k, v in self.state(name).items()}
            return layer.make(*layer.arguments, own)
        module = layer.build()
        state, wanted = self.state(name), module.state_dict()
        for key, own in wanted.items():
            if own.ndim:
                # A dense block that is cut short takes the first channels of its closing BatchNorm.
                wanted[key] = state.get(prefix + key, own[:0])[: len(own)]
            if wanted[key].shape != own.shape:
                raise InputError(
                    f"The file for {name} does not hold timm's {name}: {prefix + key} is missing "
                    f"or has another shape. {offline_advice(name)}"
                )
        module.load_state_dict(wanted)
        return module


def read_state(file: Path) -> dict[str, Tensor]:
    try:
        return load_file(file)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{file} is missing or damaged ({error}). Copy it again.") from None


def file_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
