"""Commands that prepare and look at data."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import pcsearch
from pcsearch.cli import options
from pcsearch.cli.output import print_all, print_json, say, suggest
from pcsearch.data.problems import shortened
from pcsearch.errors import listing
from pcsearch.files import TABLE_ENDINGS, check_output

if TYPE_CHECKING:
    from rich.console import RenderableType

    from pcsearch.data.checks import Checked


@options.takes_data
def check(
    data: "pcsearch.Data",
    seed: Annotated[int, typer.Option(min=0, help="The seed of the folds.")] = 0,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A table of samples to write, for --data. [default: none]"
        ),
    ] = None,
    as_json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Show what is in the data and what is wrong with it, without training."""
    if output:
        check_output(output, overwrite=force, endings=TABLE_ENDINGS, inputs=[data.path])
    checked = pcsearch.check(data, seed=seed)
    if as_json:
        print_json(checked.summary())
    else:
        print_all(_describe(checked))
    if output:
        checked.save(output, overwrite=force)
        say(f"Wrote {output}. You can edit it.")
        suggest("run", *checked.for_table(output).arguments())
    if checked.problems.errors:
        raise typer.Exit(1)


def tile(
    slides: Annotated[Path, typer.Argument(help="A whole slide, or a folder of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to fill.")] = Path(
        "tiles"
    ),
    mpp: Annotated[
        float, typer.Option(help="The tiles' resolution, in micrometres a pixel.")
    ] = 0.5,
    size: Annotated[int, typer.Option(help="A tile's side, in pixels.")] = 224,
    annotations: Annotated[
        Path | None,
        typer.Option(help="A folder of QuPath's GeoJSON, named as the slides are. [default: none]"),
    ] = None,
    slide_mpp: Annotated[
        float | None,
        typer.Option(help="The resolution of slides that state none. [default: stop and ask]"),
    ] = None,
    max_tiles: Annotated[
        int | None, typer.Option(help="Keep a random so many of each slide's. [default: all]")
    ] = None,
    skip_unreadable: options.SkipUnreadable = False,
    force: options.Force = False,
) -> None:
    """Cut the tissue of whole slides into tiles. The same command again resumes."""
    from pcsearch.cli.progress import tiling_display

    with tiling_display() as on_progress:
        table = pcsearch.tile(
            slides,
            output,
            mpp=mpp,
            size=size,
            annotations=annotations,
            slide_mpp=slide_mpp,
            max_tiles=max_tiles,
            skip_unreadable=skip_unreadable,
            overwrite=force,
            on_progress=on_progress,
        )
    say(f"Wrote {table}. Look in {output / 'thumbnails'} to see what was kept.")
    labels = [] if annotations else ["--clinical", "YOUR_SHEET.xlsx", "--unit", "slide"]
    suggest("run", "--data", output, *labels)


def _describe(checked: "Checked") -> "Iterator[RenderableType]":
    from pcsearch.evaluation.metrics import metric_name
    from pcsearch.reporting.tables.text_table import TextTable

    def counted(counts: dict[str, int]) -> str:
        return listing(f"{name} ({count})" for name, count in counts.items()) or "not given"

    cohort, summary = checked.cohort, checked.summary()
    yield str(cohort)
    yield checked.account()
    shown = ("label", "patient", "slide", "site")
    roles = (f"{role} {cohort.roles[role]!r}" for role in shown if role in cohort.roles)
    yield f"Columns: {', '.join(roles)}"
    if len(cohort.classes) == 2:
        yield checked.disease()
    yield f"Metric: {metric_name(cohort.positive)}"
    yield f"Magnifications: {counted(summary['magnifications'])}"
    yield f"Sizes: {counted(summary['sizes'])}"
    yield f"Images that have a copy, and share a fold with it: {summary['copies']}"
    if summary["folds"]:
        folds = range(cohort.folds.max() + 1)
        fold_of, labels = cohort.folds[cohort.first_images], cohort.labels[cohort.first_images]
        rows = [
            [name, *(str((fold_of[labels == index] == fold).sum()) for fold in folds)]
            for index, name in enumerate(cohort.classes)
        ]
        yield from (
            "",
            *TextTable(["Class", *(f">Fold {f}" for f in folds)], rows).for_terminal(),
            "",
        )
    yield from (f"Error: {shortened(message)}" for message in checked.problems.errors)
    yield from (f"Warning: {shortened(message)}" for message in checked.problems.warnings)
    if not summary["problems"]:
        yield "No problem found."
    elif any(shortened(message) != message for message in summary["problems"]):
        yield "--json gives the lists whole."
