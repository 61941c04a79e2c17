"""Commands that use a trained model."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Option

import pcsearch
from pcsearch.cli import options
from pcsearch.cli.output import note_unused_folds, print_scores, say
from pcsearch.errors import listing
from pcsearch.files import TABLE_ENDINGS, check_output


@options.takes_data
def evaluate(
    model: options.ModelFolder,
    data: "pcsearch.Data",
    as_json: options.Json = False,
    device: options.Device = "auto",
) -> None:
    """Score a model on labelled images that it has not seen."""
    note_unused_folds(data, "evaluate")
    print_scores(pcsearch.load_model(model, device=device).evaluate(data), as_json=as_json)


def predict(
    model: options.ModelFolder,
    path: options.Images,
    output: Annotated[
        Path, Option("--output", "-o", help="The .csv, .tsv or .xlsx table to write.")
    ] = Path("predictions.csv"),
    image_column: options.ImageColumn = None,
    skip_unreadable: options.SkipUnreadable = False,
    force: options.Force = False,
    device: options.Device = "auto",
) -> None:
    """Write each image's predicted class and probabilities."""
    check_output(output, overwrite=force, endings=TABLE_ENDINGS, inputs=[model, path])
    loaded = pcsearch.load_model(model, device=device)
    predictions = loaded.predict(path, image_column=image_column, skip_unreadable=skip_unreadable)
    predictions.save(output)
    counts = sorted(Counter(predictions.labels).items())
    say(f"Wrote {output}: {listing(f'{count} {name}' for name, count in counts)}.")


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
    """Draw Grad-CAM heat over each image."""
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
    say(f"Wrote {len(predictions.images)} heat maps and predictions.csv to {output}.")


def onnx(
    model: options.ModelFolder,
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")] = Path("onnx"),
    force: options.Force = False,
) -> None:
    """Write a model as ONNX, with its preprocessing and class names beside it."""
    check_output(output, overwrite=force, folder=True, inputs=[model])
    pcsearch.export_onnx(pcsearch.load_model(model, device="cpu"), output, overwrite=force)
    say(f"Wrote {output / 'model.onnx'}. {output / 'model.json'} says how to prepare its images.")
