"""Commands that read studies."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import pcsearch
from pcsearch.cli import options
from pcsearch.cli.output import print_all, print_json, print_scores, say, suggest
from pcsearch.errors import InputError


def studies(as_json: options.Json = False, storage: options.Storage = None) -> None:
    """List the studies."""
    from pcsearch.reporting.listing import list_studies, studies_table

    found = list_studies(storage=storage)
    if as_json:
        print_json(found)
    else:
        print_all(studies_table(found))


def show(
    study: options.Study = None,
    top: Annotated[int, Option(min=1, help="How many searched trials to list.")] = 10,
    table: Annotated[
        Literal["csv", "markdown", "latex"] | None,
        Option(help="Print only the papers' table, in this form. [default: everything]"),
    ] = None,
    as_json: options.Json = False,
    storage: options.Storage = None,
) -> None:
    """Print a study's leaderboard, its baselines and the winner's corrected score."""
    from pcsearch.reporting.leaderboard import leaderboard, results_table, summary

    opened = pcsearch.open_study(study, storage=storage)
    if as_json:
        print_json(summary(opened))
    elif table:
        trials = opened.trials()
        print(
            results_table(opened, trials, pcsearch.estimate(opened, trials)).as_text(table), end=""
        )
    else:
        print_all(leaderboard(opened, top=top))


def dashboard(
    study: options.Study = None,
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1.")] = 8080,
    storage: options.Storage = None,
) -> None:
    """Browse a study in optuna-dashboard, also while it runs."""
    from pcsearch.reporting.dashboard import HOST, dashboard_server

    opened = pcsearch.open_study(study, storage=storage)
    with dashboard_server(opened, port=port) as server:
        address = f"http://{HOST}:{server.server_port}/dashboard/studies/{opened.id}"
        say(f"Open {address} (Ctrl-C stops it).")
        server.serve_forever()


def report(
    output: Annotated[Path, Option("--output", "-o", help="The page to write.")] = Path(
        "report.html"
    ),
    study: Annotated[
        list[str] | None,
        Option(help="Repeat it to set studies side by side. [default: the only one]"),
    ] = None,
    images: Annotated[
        bool, Option(help="--no-images leaves out images and file names, for sharing.")
    ] = True,
    force: options.Force = False,
    storage: options.Storage = None,
    device: options.Device = "auto",
    weights: options.Weights = None,
) -> None:
    """Write one HTML page that opens offline: verdict, tables, plots and methods."""
    names = dict.fromkeys(study) if study else [None]
    opened = [pcsearch.open_study(name, storage=storage) for name in names]
    pcsearch.report(opened, output, images=images, overwrite=force, device=device, weights=weights)
    say(f"Wrote {output}.")


def export(
    output: Annotated[
        Path,
        Option(
            "--output", "-o", help="The config to write, or a .csv for out-of-fold predictions."
        ),
    ] = Path("best.yaml"),
    study: options.Study = None,
    trial: Annotated[
        str | None, Option(help="A trial's number or a baseline's name. [default: the winner]")
    ] = None,
    ensemble: Annotated[
        bool, Option("--ensemble", help="Two to four unlike trials, as one config.")
    ] = False,
    sensitivity: Annotated[
        float | None,
        Option(min=0, max=1, help="The share of disease to find. [default: no threshold]"),
    ] = None,
    max_megabytes: Annotated[
        float | None, Option(min=0.001, help="The best whose weights fit. [default: no limit]")
    ] = None,
    force: options.Force = False,
    storage: options.Storage = None,
) -> None:
    """Write a trial as a config that `cv` and `train` take."""
    opened = pcsearch.open_study(study, storage=storage)
    if output.suffix.lower() == ".csv":
        if ensemble or sensitivity or max_megabytes:
            raise InputError("A .csv holds one trial's predictions. Choose it with --trial.")
        pcsearch.export_predictions(opened, output, trial=trial, overwrite=force)
        return
    pcsearch.export(
        opened,
        output,
        trial=trial,
        ensemble=ensemble,
        sensitivity=sensitivity,
        max_megabytes=max_megabytes,
        overwrite=force,
    )
    suggest("train", output, *opened.settings.data.arguments(), "-o", "model")


def unlock(
    study: options.Study = None,
    same_patients: options.SamePatients = None,
    as_json: options.Json = False,
    storage: options.Storage = None,
    device: options.Device = "auto",
    weights: options.Weights = None,
) -> None:
    """Score the winner on the study's locked test set, once. That ends the search."""
    opened = pcsearch.open_study(study, storage=storage)
    scores = pcsearch.unlock(opened, same_patients=same_patients, device=device, weights=weights)
    print_scores(scores, as_json=as_json)
