"""One self-contained HTML page about one or more studies."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from pcsearch.data.dataset import SYNTHETIC_NOTICE
from pcsearch.errors import InputError
from pcsearch.files import PAGE_ENDINGS, check_output, replacing
from pcsearch.reporting import leaderboard, verdict
from pcsearch.reporting.estimate import Estimate, estimate
from pcsearch.reporting.report import plots
from pcsearch.reporting.report.drawing import drawing
from pcsearch.reporting.report.methods import methods
from pcsearch.reporting.report.mistakes import mistakes
from pcsearch.reporting.stages import compare_stages
from pcsearch.reporting.tables import Format, Grid, marks, mean_and_sd, percent
from pcsearch.study.locations import files_of
from pcsearch.study.rescoring import with_positive
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, leaders_of

_DOWNLOADS: dict[Format, tuple[str, str]] = {
    "csv": ("CSV", "csv"),
    "markdown": ("Markdown", "md"),
    "latex": ("LaTeX", "tex"),
}


def report(
    studies: Study | Sequence[Study],
    output: str | Path,
    *,
    images: bool = True,
    positive: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
    weights: str | Path | None = None,
) -> None:
    """Without `images`, the page holds no image, file name or path."""
    if isinstance(studies, Study):
        studies = [studies]
    output = Path(output)
    inputs = [file for study in studies for file in files_of(study)]
    check_output(output, overwrite=overwrite, endings=PAGE_ENDINGS, inputs=inputs)
    studies = [with_positive(study, positive) for study in studies]
    # Read once, so that a running search cannot change between one section and the next.
    trials = [study.trials() for study in studies]
    estimates = list(map(estimate, studies, trials))
    sections = [
        _section(study, its_trials, estimated)
        | _private(study, its_trials, images, device, weights)
        for study, its_trials, estimated in zip(studies, trials, estimates, strict=True)
    ]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["downloads"] = _downloads
    page = pages.get_template("page.html").render(
        sections=sections,
        side_by_side=_side_by_side(studies, trials, estimates) if len(studies) > 1 else None,
        plotly=get_plotlyjs(),
    )
    with replacing(output) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _section(study: Study, trials: list[Trial], estimated: Estimate | None) -> dict[str, Any]:
    settings = study.settings
    leaders = leaders_of(trials)
    section = {
        "name": study.name,
        "settings": settings,
        "synthetic": SYNTHETIC_NOTICE if settings.synthetic else None,
        "running": sum(trial.running for trial in trials),
        "counts": leaderboard.state_counts(trials),
        "results": leaderboard.results_table(study, trials, estimated),
        "methods": methods(study, trials),
        "winner": None,
    }
    if estimated:
        best = leaders[0]
        section["winner"] = {
            "name": str(best),
            "headline": verdict.headline(study, *estimated.with_interval),
            "verdict": [*verdict.verdict(study, best, estimated), *verdict.cautions(best, trials)],
            "estimate": verdict.estimate_grid(study, estimated),
            "classes": verdict.classes_grid(estimated) if settings.positive is None else None,
            "differences": verdict.differences_grid(estimated),
            "stages": compare_stages(study, trials),
            "leaders": leaderboard.searched_table(leaders[:10]),
            "drawing": drawing(best.candidate, len(settings.classes)),
            "search_plots": plots.of_search(study, trials),
            "plots": plots.of_predictions(study, best),
        }
    return section


def _private(
    study: Study, trials: list[Trial], images: bool, device: str, weights: str | Path | None
) -> dict[str, Any]:
    """Every part that can hold an image, a file's name or a path."""
    if not images:
        return {"shared": True, "problems": [], "failures": [], "mistakes": [], "no_mistakes": ""}
    wrong = []
    excuse = ""
    try:
        wrong = mistakes(study, trials, device, weights)
    except InputError as error:
        excuse = f"The images cannot be shown. {error}"
    return {
        "shared": False,
        "problems": study.settings.check["problems"],
        "failures": leaderboard.failures(trials),
        "mistakes": wrong,
        "no_mistakes": excuse,
    }


def _side_by_side(
    studies: Sequence[Study], trials: list[list[Trial]], estimates: list[Estimate | None]
) -> Grid:
    columns, every_row = [], []
    for study, its_trials, estimated in zip(studies, trials, estimates, strict=True):
        column = {"One fixed answer": percent(study.settings.no_skill_f1)}
        if estimated:
            interval = f"{percent(estimated.low)} to {percent(estimated.high)}"
            column["Recommended, corrected"] = f"{percent(estimated.corrected['f1'])} ({interval})"
        rows = leaderboard.paper_rows(study, its_trials)
        every_row += rows
        for row in rows:
            name = row.marked_name if row.published else "Winner, raw (optimistic)"
            column[name] = mean_and_sd(row.scores, "f1")
        columns.append(column)
    names = dict.fromkeys(name for column in columns for name in column)
    notes = [
        "F1 in percent, as mean (sd) over the folds. The corrected row pools the folds, and gives "
        "a 95% interval.",
        *marks(every_row),
        *(f"{study.name}: {' '.join(leaderboard.scale_notes(study))}" for study in studies),
    ]
    return Grid(
        ["System", *(f">{study.name}" for study in studies)],
        [[name, *(column.get(name, "") for column in columns)] for name in names],
        notes,
    )


def _downloads(grid: Grid) -> list[tuple[str, str, str]]:
    return [
        (title, ending, base64.b64encode(grid.as_text(kind).encode()).decode())
        for kind, (title, ending) in _DOWNLOADS.items()
    ]
