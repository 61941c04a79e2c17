"""A backbone's architecture, input size and scaling, from timm's table or from its config.json."""

import json
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pcsearch.cache import remembered
from pcsearch.config.preprocessing import Preprocessing, Scaling
from pcsearch.errors import InputError, choices_hint
from pcsearch.models.backbone import transformers_layout
from pcsearch.models.backbone.config import Arguments, Timm
from pcsearch.models.backbone.transformers_layout import ARCHITECTURE
from pcsearch.models.encoders import ENCODERS, Encoder, listed_encoder
from pcsearch.models.hub import CONFIG_FILE, PROCESSOR_FILE, full_name, is_timms_own, model_file


def describe(name: str, arguments: Arguments, offline: Path | None) -> tuple[Timm, Preprocessing]:
    """A model's config outweighs our row for it, and the user's `arguments` outweigh both."""
    name = full_name(name)
    encoder = listed_encoder(name)
    try:
        config = _config(name, offline)
        if "model_type" in config:
            own = transformers_layout.timm_arguments(config)
            model = Timm(name=name, architecture=ARCHITECTURE, layout="transformers")
        else:
            own = _timm_arguments(config, encoder)
            stored_as = config["architecture"] if is_timms_own(name) else name
            model = Timm(name=stored_as, architecture=str(config["architecture"]))
        preprocessing = encoder.preprocessing if encoder else _preprocessing(name, config, offline)
        return model.changed(arguments=own | arguments), preprocessing
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{name} needs a {CONFIG_FILE} in timm's layout, with architecture, input_size, mean "
            f"and std, or in that of transformers. Mend this: {error}"
        ) from None


def describing_files(model: Timm) -> list[str]:
    """What `describe` reads of a hub model."""
    if model.layout == "transformers" and not listed_encoder(model.name):
        return [CONFIG_FILE, PROCESSOR_FILE]
    return [CONFIG_FILE]


def _config(name: str, offline: Path | None) -> dict[str, Any]:
    if is_timms_own(name):
        return _timms_config(name)
    return json.loads(model_file(name, CONFIG_FILE, offline).read_bytes())


def _timm_arguments(config: dict[str, Any], encoder: Encoder | None) -> Arguments:
    arguments: Arguments = {}
    facts = config.get("pretrained_cfg", config)
    # The weights can be for another size than the architecture's usual one.
    if encoder:
        arguments = {"img_size": encoder.size, **encoder.arguments}
    elif facts.get("fixed_input_size"):
        arguments = {"img_size": facts["input_size"][-1]}
    return arguments | dict(config.get("model_args", {}))


def _preprocessing(name: str, config: dict[str, Any], offline: Path | None) -> Preprocessing:
    if "model_type" in config:
        processor = json.loads(model_file(name, PROCESSOR_FILE, offline).read_bytes())
        return transformers_layout.preprocessing_of(processor)
    facts = config.get("pretrained_cfg", config)
    scaling = Scaling(mean=facts["mean"], std=facts["std"])
    return Preprocessing(size=facts["input_size"][-1], normalise=scaling)


@cache
def timm_version() -> str:
    return version("timm")


@cache
def _timms_config(name: str) -> dict[str, Any]:
    """Remembered, since importing timm takes longer than a trial on stored features."""
    return remembered(dict, ("timm config", timm_version(), name), lambda: _look_up(name))


def _look_up(name: str) -> dict[str, Any]:
    import timm

    if name not in timm.list_pretrained() and name not in timm.list_models(pretrained=False):
        known = [*(encoder.name for encoder in ENCODERS), *timm.list_pretrained()]
        hint = choices_hint(name, known).partition("Choose")[0]
        raise InputError(
            f"{name!r} is not a known backbone. {hint}Give a name from `pcsearch backbones`, a "
            "timm name, hf-hub:OWNER/NAME, or a folder's path such as ./my-model."
        )
    entry = timm.models.get_pretrained_cfg(name)
    if entry is None:
        return {"architecture": name}
    if entry.tag:  # it is part of the model's name on the hub
        name = f"{name.partition('.')[0]}.{entry.tag}"
    return {
        "architecture": name,
        "input_size": entry.input_size,
        "mean": entry.mean,
        "std": entry.std,
    }
