"""Commands that use a trained model."""

import sys
import threading
from pathlib import Path
from typing import Annotated

from typer import Option

import pcsearch
from pcsearch.cli import options
from pcsearch.cli.output import note_unused_folds, print_scores, say
from pcsearch.files import PAGE_ENDINGS, TABLE_ENDINGS, check_output
from pcsearch.interrupts import stopping_at_once


@options.takes_data
def evaluate(
    model: options.ModelFolder,
    data: "pcsearch.Data",
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="An .html page with tables and plots. [default: none]"),
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Also score each of its values. Repeatable. [default: none]"),
    ] = None,
    ordinal: Annotated[
        bool, Option("--ordinal", help="The classes are numbered grades: add quadratic kappa.")
    ] = False,
    order: Annotated[
        str | None,
        Option(
            metavar="CLASSES",
            help="As --ordinal, for named grades: the lowest first, with commas. [default: none]",
        ),
    ] = None,
    as_json: options.Json = False,
    force: options.Force = False,
    device: options.Device = "auto",
) -> None:
    """Score a model on labelled images that it has not seen."""
    note_unused_folds(data, "evaluate")
    if output:
        check_output(output, overwrite=force, endings=PAGE_ENDINGS)
    loaded = pcsearch.load_model(model, device=device)
    grades = order.split(",") if order else ordinal
    if output:
        scores = pcsearch.evaluation_report(
            loaded, data, output, by=by or (), ordinal=grades, overwrite=force
        )
        say(f"Wrote {output}.")
    else:
        scores = loaded.evaluate(data, by=by or (), ordinal=grades)
    print_scores(scores, as_json=as_json)


def predict(
    model: options.ModelFolder,
    path: options.Images,
    output: Annotated[
        Path, Option("--output", "-o", help="The .csv, .tsv or .xlsx table to write.")
    ] = Path("predictions.csv"),
    by: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="One answer for each patient, slide, folder or other column. "
            "[default: the model's --unit, or each image]",
        ),
    ] = None,
    image_column: options.ImageColumn = None,
    pattern: options.Pattern = None,
    clinical: options.Clinical = None,
    clinical_id: options.ClinicalId = None,
    site: options.Site = None,
    same_patients: options.SamePatients = None,
    skip_unreadable: options.SkipUnreadable = False,
    force: options.Force = False,
    device: options.Device = "auto",
) -> None:
    """Write an answer for each image or patient, with a flag where it cannot be trusted."""
    inputs = [model, path, *(clinical or ())]
    check_output(output, overwrite=force, endings=TABLE_ENDINGS, inputs=inputs)
    predictions = pcsearch.load_model(model, device=device).predict(
        path,
        by=by,
        image_column=image_column,
        pattern=pattern,
        clinical=clinical or (),
        clinical_id=clinical_id,
        site=site,
        same_patients=same_patients,
        skip_unreadable=skip_unreadable,
    )
    predictions.save(output)
    say(f"Wrote {output}: {predictions}")


def explain(
    model: options.ModelFolder,
    path: options.Images,
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")] = Path(
        "heatmaps"
    ),
    target: Annotated[
        str | None, Option("--class", help="The class to explain. [default: the predicted one]")
    ] = None,
    image_column: options.ImageColumn = None,
    skip_unreadable: options.SkipUnreadable = False,
    force: options.Force = False,
    device: options.Device = "auto",
) -> None:
    """Draw the model's evidence over each image, or its probabilities over each slide."""
    check_output(output, overwrite=force, folder=True, inputs=[model, path])
    loaded = pcsearch.load_model(model, device=device)
    predictions = pcsearch.explain(
        loaded,
        path,
        output,
        target=target,
        image_column=image_column,
        skip_unreadable=skip_unreadable,
        overwrite=force,
    )
    say(f"Wrote them to {output}, with predictions.csv: {predictions}")


def app(
    model: options.ModelFolder,
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1.")] = 8090,
    browser: Annotated[bool, Option(help="--no-browser only prints the address.")] = True,
    device: options.Device = "auto",
) -> None:
    """Open a page on this machine, where a colleague can try the model on images."""
    import webbrowser

    from pcsearch.reporting.pages.app import make_app
    from pcsearch.reporting.pages.serving import HOST, local_server

    with local_server(make_app(pcsearch.load_model(model, device=device)), port) as server:
        address = f"http://{HOST}:{server.server_port}/"
        say(f"Open {address} (Ctrl-C stops it).")
        # A browser that runs in the terminal, or waits to be closed, must not hold the server up.
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with stopping_at_once("Stopped."):
            server.serve_forever()


def onnx(
    model: options.ModelFolder,
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")] = Path("onnx"),
    force: options.Force = False,
) -> None:
    """Write a model as ONNX, with its preprocessing and class names beside it."""
    check_output(output, overwrite=force, folder=True, inputs=[model])
    pcsearch.export_onnx(pcsearch.load_model(model, device="cpu"), output, overwrite=force)
    say(f"Wrote {output / 'model.onnx'}. {output / 'model.json'} says how to prepare its images.")
