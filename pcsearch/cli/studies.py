"""Commands that run and read studies."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import pcsearch
from pcsearch.cli import options
from pcsearch.cli.output import print_all, print_json, say, suggest
from pcsearch.errors import InputError


@options.takes_data
def run(
    data: "pcsearch.Data" = None,  # type: ignore[assignment]
    trials: Annotated[
        int, Option(min=0, max=100_000, help="Searched trials that the study should hold.")
    ] = 200,
    study: Annotated[
        str | None, Option(help="The study's name. [default: from the data, filter and label]")
    ] = None,
    space: Annotated[
        str | None, Option(metavar="NAME|FILE", help="The search space. [default: default]")
    ] = None,
    effort: options.Effort = None,
    baselines: Annotated[
        str | None,
        Option(help="default, all, none, or names and papers' years with commas between."),
    ] = None,
    timeout: Annotated[
        float | None, Option(min=0, metavar="SECONDS", help="Start no trial after this long.")
    ] = None,
    seed: Annotated[
        int | None,
        Option(min=0, max=2**32 - 1, help="Seeds folds, search and training. [default: 0]"),
    ] = None,
    each: options.Each = None,
    pretrain_data: Annotated[
        Path | None, Option(help="Pre-train the hybrids and the best trials on these images.")
    ] = None,
    pretrain_group: Annotated[
        str | None, Option(metavar="COLUMN|none", help="As --group, for --pretrain-data.")
    ] = None,
    pretrained: Annotated[
        list[Path] | None,
        Option(help="Weights from `pcsearch pretrain`, for the baselines they fit. Repeatable."),
    ] = None,
    device: options.Device = "auto",
    weights: options.Weights = None,
) -> None:
    """Search for the best network. The same command again resumes."""
    from pcsearch.cli.progress import progress_display
    from pcsearch.results.leaderboard import leaderboard

    if pretrain_group and not pretrain_data:
        raise InputError("--pretrain-group needs --pretrain-data.")
    if each:
        from pcsearch.search.settings import with_default_path
        from pcsearch.search.storage import STUDIES

        data = with_default_path(data, STUDIES).changed(where=data.where)
    for value, part in options.each_in_turn(data, each).items():
        try:
            with progress_display() as on_progress:
                finished = pcsearch.run(
                    part,
                    trials=trials,
                    study=f"{study}-{value}" if study and each else study,
                    space=space,
                    effort=effort,
                    baselines=baselines,
                    timeout=timeout,
                    seed=seed,
                    pretrain_data=pretrain_data
                    and pcsearch.Data(path=pretrain_data, group=pretrain_group),
                    pretrained=pretrained or (),
                    device=device,
                    weights=weights,
                    on_progress=on_progress,
                )
        except KeyboardInterrupt:
            say("Stopped. Every finished fold is saved: the same command goes on from here.")
            raise typer.Exit(130) from None
        print_all(["", *leaderboard(finished)])
        if finished.best():
            suggest("export", "--study", finished.name, "-o", "best.yaml")


def show(
    study: options.Study = None,
    top: Annotated[int, Option(min=1, help="How many searched trials to list.")] = 10,
    as_json: options.Json = False,
) -> None:
    """Print a study's leaderboard and baselines."""
    from pcsearch.results.leaderboard import leaderboard, summary

    opened = pcsearch.open_study(study)
    if as_json:
        print_json(summary(opened))
    else:
        print_all(leaderboard(opened, top=top))


def dashboard(
    study: options.Study = None,
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1.")] = 8080,
) -> None:
    """Browse a study in optuna-dashboard, also while it runs."""
    from pcsearch.results.dashboard import HOST, dashboard_server

    with dashboard_server(pcsearch.open_study(study), port=port) as server:
        say(f"Open http://{HOST}:{server.server_port}/dashboard/studies/1 (Ctrl-C stops it).")
        server.serve_forever()


def export(
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")] = Path(
        "best.yaml"
    ),
    study: options.Study = None,
    trial: Annotated[
        str | None, Option(help="A trial's number or a baseline's name. [default: the winner]")
    ] = None,
    force: options.Force = False,
) -> None:
    """Write a trial as a config that `cv` and `train` take."""
    opened = pcsearch.open_study(study)
    pcsearch.export(opened, output, trial=trial, overwrite=force)
    suggest("train", output, *opened.settings.data.arguments(), "-o", "model")
