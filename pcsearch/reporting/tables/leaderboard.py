"""What a study found, as JSON and as tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from pcsearch.analysis.estimate import Estimate, estimate
from pcsearch.analysis.stages import compare_stages
from pcsearch.data.cohort import SYNTHETIC_NOTICE
from pcsearch.evaluation.metrics import metric_name
from pcsearch.reporting.tables.estimate import classes_table, differences_table, estimate_table
from pcsearch.reporting.tables.papers import (
    NO_PATIENT_IDS,
    PaperRow,
    mean_and_sd,
    paper_table,
    percent,
)
from pcsearch.reporting.tables.stages import STAGE_LETTERS, pairs_table, stage_sentences
from pcsearch.reporting.tables.text_table import TextTable
from pcsearch.reporting.wording.settings import setting_name, value_in_words
from pcsearch.reporting.wording.verdict import details, headline, shortcut_sentences, verdict
from pcsearch.search.baselines import all_baselines
from pcsearch.study.rescoring import rescoring_note, unlocked_scores, update_scores, with_classes
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, cheapest_for_their_f1, leaders_of, winner

_IN_THE_NAME = (
    "stage2",
    "stage3",
    "network",
    "cut",
    "head",
    "pooling",
    "tile_pooling",
    "bag_pooling",
    "top_share",
)


def summary(study: Study) -> dict[str, Any]:
    settings, trials = study.settings, study.trials()
    best = winner(trials)
    estimated = estimate(study, trials)
    stages = compare_stages(study, trials)
    return {
        "study": study.name,
        "verdict": verdict(study, estimated).kind if estimated else None,
        "shortcuts": [shortcut.model_dump() for shortcut in settings.census.shortcuts],
        "unit": settings.census.unit,
        "data": settings.description,
        "synthetic": settings.synthetic,
        "effort": settings.effort,
        "metric": "macro_f1" if settings.positive is None else "f1",
        "positive": settings.positive,
        "class_means": settings.positive is None,
        "patient_ids": settings.census.has_patients,
        "no_skill_f1": settings.no_skill_f1,
        "best": best.number if best else None,
        "estimate": estimated.summary() if estimated else None,
        "recommended": estimated.recommended_summary() if estimated else None,
        "stages": asdict(stages) if stages else None,
        "test": unlocked_scores(study),
        "update": update_scores(study),
        "trials": [_trial_summary(study, trial) for trial in trials],
    }


def _trial_summary(study: Study, trial: Trial) -> dict[str, Any]:
    return with_classes(study, trial).summary() if trial.complete else trial.summary()


def leaderboard(study: Study, *, top: int = 10) -> Iterator[RenderableType]:
    settings, trials = study.settings, study.trials()
    leaders = leaders_of(trials)
    if estimated := estimate(study, trials):
        said = verdict(study, estimated)
        yield Text(said.judgement, style="bold")
        yield from (said.figure, *said.cautions, said.advice)
        yield from ("", *estimate_table(study, estimated).for_terminal())
        if settings.positive is None:
            yield from ("", *classes_table(estimated).for_terminal())
        yield from ("", *details(study, leaders[0], estimated), "")
        if estimated.differences:
            yield from (*differences_table(estimated).for_terminal(), "")
    yield f"Study {study.name}, {settings.effort} effort: {settings.description}"
    yield from scale_notes(study)
    if leaders:
        yield f"\nBest searched trials ({state_counts(trials)})"
        yield from searched_table(leaders[:top]).for_terminal()
    else:
        yield "\nNo searched trial has finished."
    if leaders and settings.objective == "f1+cost":
        yield "\nThe cheapest trials for their F1"
        yield from searched_table(cheapest_for_their_f1(trials)).for_terminal()
    if any(trial.baseline and trial.complete for trial in trials):
        yield "\nThe papers' systems on the same folds"
        yield from _papers_table(study, trials).for_terminal()
    if stages := compare_stages(study, trials):
        yield from (
            "",
            *pairs_table(stages).for_terminal(),
            *stage_sentences(stages),
            STAGE_LETTERS,
        )
    yield from failures(trials)


def scale_notes(study: Study) -> Iterator[str]:
    settings = study.settings
    if settings.synthetic:
        yield SYNTHETIC_NOTICE
    yield (
        f"Trials' scores are in percent, as mean (sd) over {settings.folds} folds, and are not "
        f"corrected for selection. They rank by {metric_name(settings.positive)}. One fixed answer "
        f"scores {percent(settings.no_skill_f1)} in the same way."
    )
    if not settings.census.has_patients:
        yield NO_PATIENT_IDS


def state_counts(trials: Sequence[Trial]) -> str:
    states = Counter(trial.state.name.lower() for trial in trials if trial.searched)
    return ", ".join(f"{count} {state}" for state, count in sorted(states.items()))


def failures(trials: Sequence[Trial]) -> list[str]:
    return [f"Failed: {trial}. {trial.failure}" for trial in trials if trial.failure][-5:]


def results_table(study: Study, trials: Sequence[Trial], estimated: Estimate | None) -> TextTable:
    """The papers' table, with all that it needs to stand alone in a manuscript."""
    table = _papers_table(study, trials)
    notes = [*scale_notes(study), *table.notes]
    if note := rescoring_note(study):
        notes.append(note)
    if estimated:
        notes += [
            "The winner is the best of many trials, so its row is optimistic.",
            f"With the folds pooled, and so not comparable with the rows: the recommended model, "
            f"{estimated.recommended}. {headline(study, *estimated.with_interval)}",
            *shortcut_sentences(study.settings.census.shortcuts),
        ]
    return replace(table, notes=notes)


def searched_table(trials: Sequence[Trial]) -> TextTable:
    rows = [
        [
            str(trial.number),
            _network_name(trial),
            mean_and_sd(trial.scores, "f1"),
            f"{trial.scores.log_loss:.3f}",
            f"{trial.parameters:,}",
            f"{trial.inference_gflop:.1f}",
            _settings_in_words(trial),
        ]
        for trial in trials
    ]
    return TextTable(
        ["Trial", "Network", ">F1", ">Log-loss", ">Parameters", ">GFLOP", "Settings"],
        rows,
        ["GFLOP: to predict one image. Unless marked, not pre-trained on histopathology."],
    )


def _network_name(trial: Trial) -> str:
    name = str(trial.candidate.network)
    if trial.rescored is not None:
        name += f" (trial {trial.rescored}, pre-trained)"
    return name


def _papers_table(study: Study, trials: Sequence[Trial]) -> TextTable:
    return paper_table(paper_rows(study, trials), by_class=study.settings.positive is None)


def paper_rows(study: Study, trials: Sequence[Trial]) -> list[PaperRow]:
    """The winner, then the baselines in the papers' order."""
    order = list(all_baselines())
    baselines = sorted(
        (trial for trial in trials if trial.baseline and trial.complete),
        key=lambda trial: order.index(str(trial.baseline)),
    )
    return [
        PaperRow(
            name=trial.baseline or f"Winner: trial {trial.number}",
            scores=with_classes(study, trial).scores,
            shortened=trial.stored.user_attrs.get("shortened", False),
            pretrained=trial.stored.user_attrs["pretrained"],
            published=trial.stored.user_attrs.get("published", {}),
        )
        for trial in leaders_of(trials)[:1] + baselines
    ]


def _settings_in_words(trial: Trial) -> str:
    words = []
    for name, value in trial.stored.params.items():
        if not value or value == "none" or name.startswith(_IN_THE_NAME):
            continue
        title = setting_name(name)
        if value is True:
            words.append(title)
        elif name.endswith("augmentation"):
            words.append(value)
        else:
            words.append(f"{title} {value_in_words(value)}")
    return ", ".join(words)
