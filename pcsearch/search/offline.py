"""Gathering weights for a machine with no network."""

from pathlib import Path

from pcsearch.config.space import load_space
from pcsearch.files import check_output
from pcsearch.models import attention_networks, densenet
from pcsearch.models.hub import fetch
from pcsearch.search.points import backbone_names


def fetch_weights(output: str | Path, *, space: str | Path = "default") -> None:
    """Fill a folder for `weights=`. What it already holds is kept."""
    check_output(Path(output), overwrite=True, folder=True)
    names = backbone_names(load_space(space), None)
    for name in dict.fromkeys([densenet.WEIGHTS, attention_networks.VGG_WEIGHTS, *names]):
        fetch(name, Path(output))
