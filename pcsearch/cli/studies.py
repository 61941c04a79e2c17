"""Commands that read studies."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import pcsearch
from pcsearch.cli import options
from pcsearch.cli.output import print_all, print_json, print_scores, print_verdict, say, suggest
from pcsearch.errors import InputError
from pcsearch.files import TABLE_ENDINGS, check_output

_TOP = 10
Positive = Annotated[
    str | None,
    Option(
        metavar="CLASS",
        help="The disease class, of two. Trials are ranked again by its F1. [default: the study's]",
    ),
]


def studies(as_json: options.Json = False, storage: options.Storage = None) -> None:
    """List the studies."""
    from pcsearch.reporting.tables.studies import list_studies, studies_table

    rows = list_studies(storage=storage)
    if as_json:
        print_json(rows)
    else:
        print_all(studies_table(rows))


def show(
    study: options.Study = None,
    everything: Annotated[
        bool, Option("--all", help="Also the best trials, the baselines and the stages.")
    ] = False,
    top: Annotated[
        int | None, Option(min=1, help=f"As --all, with so many trials. [default: {_TOP}]")
    ] = None,
    table: Annotated[
        Literal["csv", "markdown", "latex"] | None,
        Option(help="Print only the papers' table, in this form. [default: the verdict]"),
    ] = None,
    positive: Positive = None,
    as_json: options.Json = False,
    storage: options.Storage = None,
) -> None:
    """Print the verdict on a study: is its model of use, and what does it score."""
    from pcsearch.reporting.tables.leaderboard import leaderboard, results_table, summary

    forms = {"--json": as_json, "--table": table, "--top" if top else "--all": top or everything}
    given = [flag for flag, value in forms.items() if value]
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} ask for different outputs. Give one of them.")
    opened = pcsearch.open_study(study, storage=storage, positive=positive)
    if as_json:
        print_json(summary(opened))
    elif table:
        trials = opened.trials()
        results = results_table(opened, trials, pcsearch.estimate(opened, trials))
        print(results.as_text(table), end="")
    elif top or everything:
        print_all(leaderboard(opened, top=top or _TOP))
    else:
        print_verdict(opened, in_storage=storage is not None)


def audit(
    study: options.Study = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A table of all the suspect labels. [default: none]"),
    ] = None,
    positive: Positive = None,
    as_json: options.Json = False,
    force: options.Force = False,
    storage: options.Storage = None,
    device: options.Device = "auto",
    weights: options.Weights = None,
) -> None:
    """Look for shortcuts and wrong labels, and see whether more patients would help."""
    opened = pcsearch.open_study(study, storage=storage, positive=positive)
    if output:
        check_output(output, overwrite=force, endings=TABLE_ENDINGS)
    result = pcsearch.audit(opened, device=device, weights=weights)
    if output:
        result.save_suspects(output, overwrite=force)
        say(f"Wrote {output}.")
    if as_json:
        print_json(result.summary())
    else:
        from pcsearch.reporting.wording.audit import for_terminal

        print_all(for_terminal(result))


def dashboard(
    study: options.Study = None,
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1.")] = 8080,
    storage: options.Storage = None,
) -> None:
    """Browse a study in optuna-dashboard, also while it runs."""
    from pcsearch.reporting.pages.dashboard import dashboard_server
    from pcsearch.reporting.pages.serving import HOST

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
        bool, Option(help="--no-images leaves out images, file names and the audit.")
    ] = True,
    positive: Positive = None,
    force: options.Force = False,
    storage: options.Storage = None,
    device: options.Device = "auto",
    weights: options.Weights = None,
) -> None:
    """Write one HTML page that opens offline: verdict, audit, plots and methods."""
    names = dict.fromkeys(study) if study else [None]
    opened = [pcsearch.open_study(name, storage=storage, positive=positive) for name in names]
    pcsearch.report(opened, output, images=images, overwrite=force, device=device, weights=weights)
    say(f"Wrote {output}.")


def export(
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help="The .yaml config to write, or a .csv, .tsv or .xlsx for out-of-fold predictions.",
        ),
    ] = Path("best.yaml"),
    study: options.Study = None,
    trial: Annotated[
        str | None, Option(help="A trial's number or a baseline's name. [default: the winner]")
    ] = None,
    ensemble: Annotated[
        bool, Option("--ensemble", help="The recommended blend of trials, in place of one.")
    ] = False,
    positive: Positive = None,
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
    opened = pcsearch.open_study(study, storage=storage, positive=positive)
    if output.suffix.lower() in TABLE_ENDINGS:
        if sensitivity is not None or max_megabytes is not None:
            raise InputError(
                "A table holds the predictions of one trial, or with --ensemble those of the "
                "recommended model. Drop --sensitivity and --max-megabytes, or write a config."
            )
        pcsearch.export_predictions(opened, output, trial=trial, ensemble=ensemble, overwrite=force)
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
    data = opened.source().changed(folds=None, fold_column=None)
    suggest("train", output, *data.arguments(), "-o", "model")


def unlock(
    study: options.Study = None,
    positive: Positive = None,
    same_patients: options.SamePatients = None,
    as_json: options.Json = False,
    storage: options.Storage = None,
    device: options.Device = "auto",
    weights: options.Weights = None,
) -> None:
    """Score the recommended model on the locked test set, once. That ends the search."""
    opened = pcsearch.open_study(study, storage=storage, positive=positive)
    scores = pcsearch.unlock(opened, same_patients=same_patients, device=device, weights=weights)
    print_scores(scores, as_json=as_json)
