"""Commands that look after the machine, weights and the cache."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pcsearch.cli import options
from pcsearch.cli.output import print_all, print_json, say, suggest


def doctor(device: options.Device = "auto") -> None:
    """Check that this machine trains rightly. Paste its output into a bug report."""
    from pcsearch.training.doctor import examine

    print_all(examine(device))


def backbones(as_json: options.Json = False) -> None:
    """List the encoders, trained on tissue, that `run --backbone` takes by name."""
    from pcsearch.reporting.tables.encoders import encoder_rows, encoders_table

    if as_json:
        print_json(encoder_rows())
    else:
        print_all(encoders_table())


def fetch(
    output: Annotated[Path, Option("--output", "-o", help="The folder to fill.")] = Path(
        "offline-weights"
    ),
    space: Annotated[
        str, Option(metavar="NAME|FILE", help="The search space whose networks need weights.")
    ] = "default",
    backbone: options.Backbone = None,
) -> None:
    """Download the weights of a space and of all baselines, for a machine with no network."""
    from pcsearch.api.fetching import fetch_weights

    fetch_weights(output, space=space, backbone=backbone)
    say(f"Copy {output} to the other machine.")
    encoders = ["--backbone", backbone] if backbone else []
    suggest("run", "--weights", output, "--space", space, *encoders, "--data", "YOUR_IMAGES")


def cache(
    clear: Annotated[bool, Option("--clear", help="Delete it. Only time is lost.")] = False,
) -> None:
    """Show the cache of decoded images and stored features."""
    from pcsearch.cache import cache_summary

    print_all(cache_summary(clear=clear))
