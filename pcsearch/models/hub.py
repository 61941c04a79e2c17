"""Finding a pre-trained model's files: on the hub, in its own folder, or in a folder of weights."""

import logging
import shutil
from pathlib import Path

from pcsearch.errors import MachineError
from pcsearch.files import replacing

WEIGHTS_FILE = "model.safetensors"
CONFIG_FILE = "config.json"
HUB_PREFIX = "hf-hub:"
DENSENET = "densenet201.tv_in1k"
VGG = "vgg16.tv_in1k"
logger = logging.getLogger("pcsearch")


def is_folder(name: str) -> bool:
    return not name.startswith(HUB_PREFIX) and Path(name).name != name


def is_timms_own(name: str) -> bool:
    return not name.startswith(HUB_PREFIX) and not is_folder(name)


def model_file(name: str, file: str, offline: Path | None) -> Path:
    """Only safetensors are ever read: the older formats are pickles."""
    if is_folder(name):
        if not Path(name, file).is_file():
            raise MachineError(
                f"{name} has no {file}. A backbone's folder needs timm's {CONFIG_FILE} and "
                f"{WEIGHTS_FILE}; convert other weights with safetensors.torch.save_file."
            )
        return Path(name, file)
    if offline is None:
        return _download(name, file)
    fetched = offline / _offline_name(name) / file
    if fetched.is_file():
        return fetched
    saved_by_hand = offline / f"{_offline_name(name)}.safetensors"
    if file == WEIGHTS_FILE and saved_by_hand.is_file():
        return saved_by_hand
    raise MachineError(f"{offline} has no pre-trained weights for {name}. {offline_advice(name)}")


def fetch(name: str, folder: Path) -> None:
    """Put a model where `--weights folder` finds it."""
    if is_folder(name):
        return
    files = [WEIGHTS_FILE] if is_timms_own(name) else [WEIGHTS_FILE, CONFIG_FILE]
    for file in files:
        if not (target := folder / _offline_name(name) / file).exists():
            source = _download(name, file)
            with replacing(target) as scratch:
                shutil.copyfile(source, scratch)


def offline_advice(name: str) -> str:
    return (
        f"On a machine that reaches huggingface.co/{_repository(name)}, run `pcsearch fetch -o "
        "FOLDER` with the same --space. Bring that folder here, and pass --weights FOLDER."
    )


def _repository(name: str) -> str:
    return name.removeprefix(HUB_PREFIX) if name.startswith(HUB_PREFIX) else f"timm/{name}"


def _offline_name(name: str) -> str:
    return name.removeprefix(HUB_PREFIX).replace("/", "--")


def _download(name: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        # The cache first: behind a hospital's firewall, asking the hub means a long time-out.
        cached = try_to_load_from_cache(_repository(name), file)
        if isinstance(cached, str):
            return Path(cached)
        logger.info(f"Downloading {file} of {name}.")
        return Path(hf_hub_download(_repository(name), file))
    except Exception as error:  # the hub's errors and its HTTP client's share no narrower base
        raise MachineError(
            f"{file} of {name} is not on this machine and could not be downloaded "
            f"({type(error).__name__}). A gated model needs `hf auth login`. {offline_advice(name)}"
        ) from None
