"""A backbone's architecture, input size and scaling, from timm's table or from its config.json."""

import json
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pcsearch.config.preprocessing import Preprocessing, Scaling
from pcsearch.errors import InputError, choices_hint
from pcsearch.memo import remembered
from pcsearch.models.backbone.config import Arguments, Timm
from pcsearch.models.hub import CONFIG_FILE, is_timms_own, model_file


def describe(name: str, arguments: Arguments, offline: Path | None) -> tuple[Timm, Preprocessing]:
    try:
        if is_timms_own(name):
            config = _timms_config(name)
            name = config["architecture"]
        else:
            config = json.loads(model_file(name, CONFIG_FILE, offline).read_bytes())
        facts = config.get("pretrained_cfg", config)
        arguments = dict(config.get("model_args", {})) | arguments
        model = Timm(name=name, architecture=str(config["architecture"]), arguments=arguments)
        scaling = Scaling(mean=facts["mean"], std=facts["std"])
        return model, Preprocessing(size=facts["input_size"][-1], normalise=scaling)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{name} needs a timm {CONFIG_FILE} with architecture, input_size, mean and std. Use "
            f"the model's timm release, or mend this: {error}"
        ) from None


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
        hint = choices_hint(name, timm.list_pretrained()).partition("Choose")[0]
        raise InputError(
            f"{name!r} is not a timm model. {hint}Give a timm name, hf-hub:OWNER/NAME, or a "
            "folder's path such as ./my-model."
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
