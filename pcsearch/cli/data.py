"""The command that looks at data."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

import pcsearch
from pcsearch.cli import options
from pcsearch.cli.output import print_all, print_json
from pcsearch.errors import listing

if TYPE_CHECKING:
    from rich.console import RenderableType

    from pcsearch.data.dataset import Dataset


@options.takes_data
def check(
    data: "pcsearch.Data",
    seed: Annotated[int, typer.Option(min=0, help="The seed of the folds.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Show what is in the data and what is wrong with it, without training."""
    dataset = pcsearch.check(data, seed=seed)
    if as_json:
        print_json(dataset.summary())
    else:
        print_all(_describe(dataset))
    if dataset.problems.errors:
        raise typer.Exit(1)


def _describe(dataset: "Dataset") -> "Iterator[RenderableType]":
    from pcsearch.evaluation.metrics import metric_name
    from pcsearch.reporting.tables import Grid

    def counted(counts: dict[str, int]) -> str:
        return listing(f"{name} ({count})" for name, count in counts.items()) or "not given"

    summary = dataset.summary()
    yield str(dataset)
    yield dataset.account()
    if len(dataset.classes) == 2:
        yield dataset.disease()
    yield f"Metric: {metric_name(dataset.positive)}"
    yield f"Magnifications: {counted(summary['magnifications'])}"
    yield f"Sizes: {counted(summary['sizes'])}"
    yield f"Images that have a copy, and share a fold with it: {summary['copies']}"
    if dataset.folds is not None:
        folds = range(dataset.folds.max() + 1)
        rows = [
            [name, *(str((dataset.folds[dataset.labels == index] == f).sum()) for f in folds)]
            for index, name in enumerate(dataset.classes)
        ]
        yield from ("", *Grid(["Class", *(f">Fold {f}" for f in folds)], rows).for_terminal(), "")
    yield from (f"Error: {message}" for message in dataset.problems.errors)
    yield from (f"Warning: {message}" for message in dataset.problems.warnings)
    if not summary["problems"]:
        yield "No problem found."
