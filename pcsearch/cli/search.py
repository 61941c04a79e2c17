"""The command that searches."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import pcsearch
from pcsearch.cli import options
from pcsearch.cli.output import print_verdict, say
from pcsearch.errors import InputError
from pcsearch.interrupts import stopping_at_once


def _request_options(
    trials: Annotated[
        int, Option(min=0, max=100_000, help="Searched trials that the study should hold.")
    ] = 200,
    study: Annotated[
        str | None, Option(help="The study's name. [default: from the data, filter and label]")
    ] = None,
    space: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE",
            help="The search space. [default: default; with --unit, patients; or --start-from's]",
        ),
    ] = None,
    backbone: options.Backbone = None,
    effort: options.Effort = None,
    baselines: Annotated[
        str | None,
        Option(help="default, all, none, or names and papers' years. [default: default]"),
    ] = None,
    timeout: Annotated[
        float | None,
        Option(min=0, metavar="SECONDS", help="Start no trial after it. [default: none]"),
    ] = None,
    seed: Annotated[
        int | None,
        Option(min=0, max=2**32 - 1, help="Seeds folds, search and training. [default: 0]"),
    ] = None,
    objective: Annotated[
        Literal["f1", "f1+cost"] | None,
        Option(help="f1+cost also searches for cheap predictions. [default: f1]"),
    ] = None,
    start_from: Annotated[
        str | None,
        Option(metavar="STUDY", help="Begin with its five best candidates. [default: none]"),
    ] = None,
    update: Annotated[
        bool,
        Option(
            "--update",
            help="Test the study's model on the new patients in --data, then search all the images "
            "as a new study.",
        ),
    ] = False,
    nested: Annotated[
        bool, Option("--nested", help="Then search again without each fold, and score on it.")
    ] = False,
    pretrain_data: Annotated[
        Path | None,
        Option(help="Images to pre-train the hybrids and the best trials on. [default: none]"),
    ] = None,
    pretrained: Annotated[
        list[Path] | None,
        Option(help="Folders from `pcsearch pretrain`, for the baselines. [default: none]"),
    ] = None,
    device: options.Device = "auto",
    workers: Annotated[
        int | None,
        Option(min=1, max=256, help="Trials at a time. [default: one for each GPU, or one]"),
    ] = None,
    storage: options.Storage = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="A Dask cluster for the workers. [default: here]"),
    ] = None,
    weights: options.Weights = None,
) -> None:
    """The fields of a Request, as they are typed. Only this signature is used."""


@options.takes_data
@options.takes_options_of(_request_options)
@stopping_at_once("Stopped. Every finished fold is saved: the same command goes on from here.")
def run(
    data: "pcsearch.Data" = None,  # type: ignore[assignment]
    each: options.Each = None,
    pretrain_group: Annotated[
        str | None,
        Option(metavar="COLUMN|none", help="For --pretrain-data. [default: as --group's]"),
    ] = None,
    **chosen: Any,
) -> None:
    """Search for the best network. The same command again resumes."""
    from pcsearch.api.searching import for_each_value, search
    from pcsearch.cli.progress import progress_display
    from pcsearch.search.request import Request

    if chosen["pretrain_data"]:
        chosen["pretrain_data"] = pcsearch.Data(path=chosen["pretrain_data"], group=pretrain_group)
    elif pretrain_group:
        raise InputError("--pretrain-group needs --pretrain-data.")
    for request in for_each_value(Request(data, **chosen), each):
        with progress_display() as on_progress:
            study = search(replace(request, on_progress=on_progress))
        say("")
        print_verdict(study, in_storage=request.storage is not None)
