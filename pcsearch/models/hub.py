"""Finding a pre-trained model's files: on the hub, in its own folder, or in a folder of weights."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

from pcsearch.errors import MachineError
from pcsearch.files import replacing
from pcsearch.models.encoders import listed_encoder

WEIGHTS_FILE = "model.safetensors"
PICKLED_FILE = "pytorch_model.bin"
CONFIG_FILE = "config.json"
PROCESSOR_FILE = "preprocessor_config.json"
HUB_PREFIX = "hf-hub:"
DENSENET = "densenet201.tv_in1k"
VGG = "vgg16.tv_in1k"
logger = logging.getLogger("pcsearch")


def full_name(name: str) -> str:
    """A hub model's name in one spelling, with a listed encoder's repository in place of ours."""
    if name.startswith("hf_hub:"):
        name = name.replace("_", "-", 1)
    if encoder := listed_encoder(name):
        _, at, revision = name.partition("@")
        return f"{HUB_PREFIX}{encoder.repository}{at}{revision}"
    return name


def is_folder(name: str) -> bool:
    return not full_name(name).startswith(HUB_PREFIX) and Path(name).name != name


def is_timms_own(name: str) -> bool:
    return not full_name(name).startswith(HUB_PREFIX) and not is_folder(name)


def weights_file(name: str, offline: Path | None) -> Path:
    """The older format is a pickle, and so is taken only from an encoder that we list."""
    if offline and not is_folder(name):
        saved_by_hand = offline / f"{_offline_name(name)}.safetensors"
        if saved_by_hand.is_file():
            return saved_by_hand
    files = [WEIGHTS_FILE, PICKLED_FILE] if listed_encoder(name) else [WEIGHTS_FILE]
    return _first_of(files, name, offline)


def model_file(name: str, file: str, offline: Path | None) -> Path:
    return _first_of([file], name, offline)


def fetch(name: str, folder: Path, descriptions: Sequence[str] = ()) -> None:
    """Put a model's weights and those other files where `--weights folder` finds them."""
    if is_folder(name):
        return
    home = folder / _offline_name(name)
    sources = {
        file: model_file(name, file, None) for file in descriptions if not (home / file).exists()
    }
    if not any((home / file).exists() for file in (WEIGHTS_FILE, PICKLED_FILE)):
        weights = weights_file(name, None)
        sources[PICKLED_FILE if weights.name == PICKLED_FILE else WEIGHTS_FILE] = weights
    for file, source in sources.items():
        with replacing(home / file) as scratch:
            shutil.copyfile(source, scratch)


def offline_advice(name: str) -> str:
    return (
        f"On a machine that reaches huggingface.co/{_repository(name)}, run `pcsearch fetch -o "
        "FOLDER` with the same --space and --backbone. Bring that folder here, and pass --weights "
        "FOLDER."
    )


def _first_of(files: Sequence[str], name: str, offline: Path | None) -> Path:
    if is_folder(name):
        folder = Path(name)
    elif offline:
        folder = offline / _offline_name(name)
    else:
        return _download(name, files)
    for file in files:
        if (folder / file).is_file():
            return folder / file
    if not is_folder(name):
        lacking = "pre-trained weights" if WEIGHTS_FILE in files else files[0]
        raise MachineError(f"{offline} has no {lacking} for {name}. {offline_advice(name)}")
    if not folder.is_dir():
        raise MachineError(
            f"There is no folder {name}. Check the path, or for a model on the hub write "
            f"{HUB_PREFIX}OWNER/NAME."
        )
    raise MachineError(_lacks(name, files))


def _lacks(name: str, files: Sequence[str]) -> str:
    message = f"{name} has no {' or '.join(files)}."
    if WEIGHTS_FILE not in files:
        return f"{message} A backbone must be in the layout of timm or of transformers."
    return (
        f"{message} Weights in a pickle are read only for the encoders that `pcsearch backbones` "
        "lists; convert others with safetensors.torch.save_file."
    )


def _repository(name: str) -> str:
    if not name.startswith(HUB_PREFIX):
        return f"timm/{name}"
    return name.removeprefix(HUB_PREFIX).partition("@")[0]


def _offline_name(name: str) -> str:
    return name.removeprefix(HUB_PREFIX).replace("/", "--")


def _download(name: str, files: Sequence[str]) -> Path:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    repository, revision = _repository(name), name.partition("@")[2] or None
    # The cache first: behind a hospital's firewall, asking the hub means a long time-out.
    for spelling, file in product(_cached_spellings(repository), files):
        with suppress(errors.HFValidationError):
            cached = try_to_load_from_cache(spelling, file, revision=revision)
            if isinstance(cached, str):
                return Path(cached)
    logger.info(f"Downloading {'the weights' if WEIGHTS_FILE in files else files[0]} of {name}.")
    for file in files:
        try:
            return Path(hf_hub_download(repository, file, revision=revision))
        except Exception as error:  # the hub's errors and its HTTP client's share no narrower base
            is_unreachable = isinstance(error, errors.LocalEntryNotFoundError)
            if is_unreachable or not isinstance(error, errors.EntryNotFoundError):
                raise MachineError(_why_not(name, error)) from None
    raise MachineError(_lacks(name, files))


def _cached_spellings(repository: str) -> list[str]:
    """The hub ignores letter case, and its cache does not: UNI's own page writes MahmoodLab/uni."""
    from huggingface_hub import constants

    folders = Path(constants.HF_HUB_CACHE).glob("models--*")
    cached = (folder.name.removeprefix("models--").replace("--", "/") for folder in folders)
    return [repository, *(one for one in cached if one.casefold() == repository.casefold())]


def _why_not(name: str, error: Exception) -> str:
    from huggingface_hub import errors

    encoder = listed_encoder(name)
    access = (
        f"Ask for access at https://huggingface.co/{_repository(name)}, and then run "
        "`hf auth login`."
    )
    # A refusal can come wrapped in an error that blames the connection.
    refusal = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
    status = getattr(getattr(refusal, "response", None), "status_code", None)
    said = f"The hub says: {' '.join(str(refusal).split())}"
    if isinstance(refusal, errors.GatedRepoError):
        return f"{name} is gated. {access} {said}"
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{_repository(name)} has no revision {name.partition('@')[2]!r}. Check it."
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        return (
            f"The hub has no model {_repository(name)}. Check the name; a private one needs "
            f"`hf auth login`. {said}"
        )
    if status in (401, 403):
        return f"The hub refused {name}. Check your token's rights, with `hf auth whoami`. {said}"
    message = (
        f"{name} is not on this machine and could not be downloaded ({type(error).__name__}). "
        f"{offline_advice(name)}"
    )
    return f"{message} It is also gated. {access}" if encoder and encoder.gated else message
