"""Gathering weights for a machine with no network."""

from pathlib import Path

from pcsearch.config.space import load_space
from pcsearch.files import check_output
from pcsearch.models.hub import DENSENET, VGG, fetch


def fetch_weights(output: str | Path, *, space: str | Path = "default") -> None:
    """Fill a folder for `weights=`. What it already holds is kept."""
    check_output(Path(output), overwrite=True, folder=True)
    names = load_space(space).weight_names(None)
    for name in dict.fromkeys([DENSENET, VGG, *names]):
        fetch(name, Path(output))
