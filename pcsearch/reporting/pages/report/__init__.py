"""One self-contained HTML page about one or more studies."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pcsearch.analysis.audit import Findings
from pcsearch.analysis.audit.refitting import Refitter
from pcsearch.analysis.estimate import Estimate, estimate
from pcsearch.analysis.stages import compare_stages
from pcsearch.data.checks.shortcuts import Shortcut
from pcsearch.data.cohort import SYNTHETIC_NOTICE
from pcsearch.data.problems import shortened
from pcsearch.errors import InputError
from pcsearch.evaluation.calibration import calibrated, fit_temperature
from pcsearch.evaluation.metrics import metric_name
from pcsearch.files import PAGE_ENDINGS, check_output
from pcsearch.reporting.pages import write_page
from pcsearch.reporting.pages.plots import of_predictions
from pcsearch.reporting.pages.report import plots
from pcsearch.reporting.pages.report.drawing import drawing
from pcsearch.reporting.pages.report.methods import methods
from pcsearch.reporting.pages.report.mistakes import mistakes
from pcsearch.reporting.tables import estimate as estimate_tables, leaderboard
from pcsearch.reporting.tables.papers import NO_PATIENT_IDS, marks, percent, with_interval
from pcsearch.reporting.tables.stages import doublings_table, pairs_table, stage_sentences
from pcsearch.reporting.tables.text_table import TextTable
from pcsearch.reporting.wording import audit as wording, verdict
from pcsearch.study.locations import files_of
from pcsearch.study.recommending import resampler_of
from pcsearch.study.rescoring import with_positive
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, leaders_of

logger = logging.getLogger("pcsearch")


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
    """Without `images`, the page holds no image, file name or path, and no audit."""
    if isinstance(studies, Study):
        studies = [studies]
    output = Path(output)
    inputs = [file for study in studies for file in files_of(study)]
    check_output(output, overwrite=overwrite, endings=PAGE_ENDINGS, inputs=inputs)
    studies = [with_positive(study, positive) for study in studies]
    # Read once, so that a running search cannot change between one section and the next.
    trials = [study.trials() for study in studies]
    estimates = list(map(estimate, studies, trials))
    sections = []
    for study, its_trials, estimated in zip(studies, trials, estimates, strict=True):
        private = _private(study, its_trials, estimated, images, device, weights)
        shortcuts = private["audit"]["shortcuts"] if private["audit"] else None
        sections.append(_section(study, its_trials, estimated, shortcuts) | private)
    side_by_side = _side_by_side(studies, trials, estimates) if len(studies) > 1 else None
    write_page(output, "report.html", sections=sections, side_by_side=side_by_side)


def _section(
    study: Study, trials: list[Trial], estimated: Estimate | None, shortcuts: list[Shortcut] | None
) -> dict[str, Any]:
    settings = study.settings
    return {
        "name": study.name,
        "settings": settings,
        "synthetic": SYNTHETIC_NOTICE if settings.synthetic else None,
        "running": sum(trial.running for trial in trials),
        "counts": leaderboard.state_counts(trials),
        "results": leaderboard.results_table(study, trials, estimated),
        "methods": methods(study, trials),
        "found": _found(study, trials, estimated, shortcuts) if estimated else None,
    }


def _found(
    study: Study, trials: list[Trial], estimated: Estimate, shortcuts: list[Shortcut] | None
) -> dict[str, Any]:
    settings, leaders = study.settings, leaders_of(trials)
    said = verdict.verdict(study, estimated, shortcuts)
    raw = estimated.recommended.probabilities
    probabilities = calibrated(raw, fit_temperature(study.samples.labels, raw).temperature)
    return {
        "verdict": said,
        "command": verdict.next_command(said, ["--study", study.name]),
        "details": list(verdict.details(study, leaders[0], estimated)),
        "estimate": estimate_tables.estimate_table(study, estimated),
        "classes": estimate_tables.classes_table(estimated) if settings.positive is None else None,
        "differences": estimate_tables.differences_table(estimated),
        "plots": of_predictions(
            resampler_of(study),
            probabilities,
            raw.argmax(1),
            settings.classes,
            settings.census.sample_noun,
        ),
        "stages": _stages(study, trials),
        "search_plots": plots.of_search(study, trials),
        "leaders": leaderboard.searched_table(leaders[:10]),
        "winner": str(leaders[0]),
        "drawing": drawing(leaders[0].candidate, len(settings.classes)),
    }


def _stages(study: Study, trials: list[Trial]) -> dict[str, Any] | None:
    if (comparison := compare_stages(study, trials)) is None:
        return None
    return {
        "sentences": list(stage_sentences(comparison)),
        "pairs": pairs_table(comparison),
        "doublings": doublings_table(comparison),
    }


def _private(
    study: Study,
    trials: list[Trial],
    estimated: Estimate | None,
    images: bool,
    device: str,
    weights: str | Path | None,
) -> dict[str, Any]:
    """Every part that can hold an image, a file's name or a path."""
    parts: dict[str, Any] = {
        "shared": not images,
        "problems": [],
        "failures": [],
        "audit": None,
        "no_audit": "",
    }
    if not images:
        return parts
    parts["problems"] = list(map(shortened, study.settings.census.problems))
    parts["failures"] = leaderboard.failures(trials)
    if estimated:
        try:
            parts["audit"] = _audit(Refitter.of(study, trials, device, weights), estimated)
        except InputError as error:
            parts["no_audit"] = f"The images cannot be shown or audited. {shortened(str(error))}"
    return parts


def _audit(refitter: Refitter, estimated: Estimate) -> dict[str, Any]:
    logger.info("Auditing the recommended model. --no-images skips this.")
    audit = Findings.of(refitter, estimated)
    return {
        "shortcuts": audit.shortcuts,
        "answers": wording.answers(audit),
        "note": wording.refitting_note(audit),
        "curve": plots.of_learning(audit.learning_curve),
        "mistakes": mistakes(refitter, audit.suspects),
    }


def _side_by_side(
    studies: Sequence[Study], trials: list[list[Trial]], estimates: list[Estimate | None]
) -> TextTable:
    columns, every_row = [], []
    for study, its_trials, estimated in zip(studies, trials, estimates, strict=True):
        column = {}
        rows = leaderboard.paper_rows(study, its_trials)
        every_row += rows
        if estimated:
            f1, *interval = estimated.with_interval
            column["Recommended, corrected"] = with_interval(f1, interval)
            column["One fixed answer (floor)"] = percent(estimated.no_skill["f1"])
            pooled = {one.baseline: one.baseline_f1 for one in estimated.differences}
            column |= {r.marked_name: percent(pooled[r.name]) for r in rows if r.name in pooled}
        columns.append(column)
    names = dict.fromkeys(name for column in columns for name in column)
    metrics = (f"{study.name}: {metric_name(study.settings.positive)}." for study in studies)
    notes = ["In percent, with the folds pooled, and a 95% interval. " + " ".join(metrics)]
    if any(study.settings.synthetic for study in studies):
        notes.append(SYNTHETIC_NOTICE)
    if not all(study.settings.census.has_patients for study in studies):
        notes.append(NO_PATIENT_IDS)
    return TextTable(
        ["System", *(f">{study.name}" for study in studies)],
        [[name, *(column.get(name, "") for column in columns)] for name in names],
        [*notes, *marks(every_row)],
    )
