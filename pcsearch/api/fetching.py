"""Gathering weights for a machine with no network, and saying on what terms they come."""

import logging
from collections.abc import Sequence
from pathlib import Path

from pcsearch.config.space import Space, load_space
from pcsearch.files import check_output
from pcsearch.models.backbone.catalogue import describe, describing_files
from pcsearch.models.backbone.choosing import with_backbones
from pcsearch.models.encoders import listed_encoder
from pcsearch.models.hub import DENSENET, VGG, fetch, full_name, is_timms_own

logger = logging.getLogger("pcsearch")


def fetch_weights(
    output: str | Path,
    *,
    space: str | Path = "default",
    backbone: str | Sequence[str] | None = None,
) -> None:
    """Fill a folder for `weights=`. What it already holds is kept."""
    check_output(Path(output), overwrite=True, folder=True)
    searched = with_backbones(load_space(space), backbone)
    for name in dict.fromkeys([*searched.weight_names(None), DENSENET, VGG]):
        descriptions = [] if is_timms_own(name) else describing_files(describe(name, {}, None)[0])
        fetch(name, Path(output), descriptions)
    warn_of_licences(searched)


def warn_of_licences(space: Space) -> None:
    for name in space.networks:
        if (encoder := listed_encoder(full_name(name))) and encoder.non_commercial:
            logger.warning(encoder.terms())
