"""The command that searches."""

import time
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import pcsearch
from pcsearch.cli import options
from pcsearch.cli.output import print_verdict, say
from pcsearch.errors import InputError
from pcsearch.interrupts import stopping_at_once


@options.takes_data
@stopping_at_once("Stopped. Every finished fold is saved: the same command goes on from here.")
def run(
    data: "pcsearch.Data" = None,  # type: ignore[assignment]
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
    each: options.Each = None,
    pretrain_data: Annotated[
        Path | None,
        Option(help="Images to pre-train the hybrids and the best trials on. [default: none]"),
    ] = None,
    pretrain_group: Annotated[
        str | None,
        Option(metavar="COLUMN|none", help="For --pretrain-data. [default: as --group's]"),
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
    """Search for the best network. The same command again resumes."""
    from pcsearch.cli.progress import progress_display

    if pretrain_group and not pretrain_data:
        raise InputError("--pretrain-group needs --pretrain-data.")
    if update and each:
        raise InputError("--update adds to one study. Drop --each, and name it with --study.")
    pretraining = None
    if pretrain_data:
        pretraining = pcsearch.Data(path=pretrain_data, group=pretrain_group)
    began = time.monotonic()
    for name, part in _studies(data, study, each, start_from, storage):
        time_left = None if timeout is None else timeout - (time.monotonic() - began)
        with progress_display() as on_progress:
            finished = pcsearch.run(
                part,
                trials=trials,
                study=name,
                space=space,
                backbone=backbone,
                effort=effort,
                baselines=baselines,
                timeout=time_left,
                seed=seed,
                objective=objective,
                start_from=start_from,
                update=update,
                nested=nested,
                pretrain_data=pretraining,
                pretrained=pretrained or (),
                device=device,
                workers=workers,
                scheduler=scheduler,
                storage=storage,
                weights=weights,
                on_progress=on_progress,
            )
        say("")
        print_verdict(finished, in_storage=storage is not None)


def _studies(
    data: "pcsearch.Data",
    study: str | None,
    each: str | None,
    start_from: str | None,
    storage: str | None,
) -> "list[tuple[str | None, pcsearch.Data]]":
    """The name, if one is given, and the data of each study to run."""
    from pcsearch.search.opening import with_default_path
    from pcsearch.study.locations import STUDIES, StudyLocation
    from pcsearch.study.names import name_for_value

    if each is None:
        return [(study, data)]
    data = with_default_path(data, StudyLocation(STUDIES, storage), start_from).changed(
        where=data.where
    )
    parts = options.each_in_turn(data, each)
    return [
        (name_for_value(study, value) if study else None, part) for value, part in parts.items()
    ]
