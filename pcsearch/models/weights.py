"""Pre-trained weights: ImageNet's through timm, and those that `pcsearch pretrain` wrote."""

import hashlib
import logging
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from pcsearch.candidate import Pretrained
from pcsearch.errors import InputError
from pcsearch.models.layers import Layer

WEIGHTS_FILE = "model.safetensors"
logger = logging.getLogger("pcsearch")


class Weights:
    """Builds layers with their starting weights. `folder` stands in for the model hub."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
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
            self._states[name] = read_state(self._file(name))
        return self._states[name]

    def build(self, layer: Layer) -> nn.Module:
        module = layer.build()
        if layer.origin is None:
            return module
        name, prefix = layer.origin.weights, layer.origin.prefix
        state, wanted = self.state(name), module.state_dict()
        for key, own in wanted.items():
            if own.ndim:
                # A dense block that is cut short takes the first channels of its closing BatchNorm.
                wanted[key] = state.get(prefix + key, own[:0])[: len(own)]
            if wanted[key].shape != own.shape:
                raise InputError(
                    f"{self._file(name)} does not hold timm's {name}: {prefix + key} is missing or "
                    f"has another shape. {_download_advice(name)}"
                )
        module.load_state_dict(wanted)
        return module

    def _file(self, name: str) -> Path:
        return _local_file(self._folder, name) if self._folder else _hub_file(name)


def read_state(file: Path) -> dict[str, Tensor]:
    try:
        return load_file(file)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{file} is missing or damaged ({error}). Copy it again.") from None


def file_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _download_advice(name: str) -> str:
    return (
        f"Download https://huggingface.co/timm/{name}/resolve/main/{WEIGHTS_FILE} on any machine, "
        f"save it as FOLDER/{name}.safetensors, and pass --weights FOLDER."
    )


def _local_file(folder: Path, name: str) -> Path:
    for file in (folder / f"{name}.safetensors", folder / name / WEIGHTS_FILE):
        if file.is_file():
            return file
    raise InputError(f"{folder} has no ImageNet weights for {name}. {_download_advice(name)}")


def _hub_file(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # The cache first: behind a hospital's firewall, asking the hub means waiting for a time-out.
    cached = try_to_load_from_cache(f"timm/{name}", WEIGHTS_FILE)
    if isinstance(cached, str):
        return Path(cached)
    logger.info(f"Downloading the ImageNet weights of {name}.")
    try:
        return Path(hf_hub_download(f"timm/{name}", WEIGHTS_FILE))
    except Exception as error:  # the hub's errors and its HTTP client's share no narrower base
        raise InputError(
            f"The ImageNet weights of {name} are not on this machine and could not be downloaded "
            f"({type(error).__name__}). {_download_advice(name)}"
        ) from None
