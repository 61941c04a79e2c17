"""What a study found, as JSON and as tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from pcsearch.data.dataset import SYNTHETIC_NOTICE
from pcsearch.evaluation.metrics import metric_name
from pcsearch.reporting.estimate import Estimate, estimate
from pcsearch.reporting.tables import Grid, PaperRow, mean_and_sd, paper_table, percent
from pcsearch.reporting.verdict import cautions, differences_grid, estimate_grid, headline, verdict
from pcsearch.search.baselines import all_baselines
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, cheapest_for_their_f1, leaders_of, winner

_IN_THE_NAME = ("stage2", "stage3", "network", "cut", "head", "pooling", "tile_pooling")


def summary(study: Study) -> dict[str, Any]:
    settings, trials = study.settings, study.trials()
    best, found = winner(trials), estimate(study, trials)
    return {
        "study": study.name,
        "data": settings.description,
        "synthetic": settings.synthetic,
        "effort": settings.effort,
        "metric": "macro_f1" if settings.positive is None else "f1",
        "positive": settings.positive,
        "no_skill_f1": settings.no_skill_f1,
        "best": best and best.number,
        "estimate": found and found.summary(),
        "test": study.outcomes().get("test"),
        "trials": [trial.summary() for trial in trials],
    }


def leaderboard(study: Study, *, top: int = 10) -> Iterator[RenderableType]:
    settings, trials = study.settings, study.trials()
    yield f"Study {study.name}, {settings.effort} effort: {settings.description}"
    yield from scale_notes(study)
    leaders = leaders_of(trials)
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
        yield from paper_table(paper_rows(trials)).for_terminal()
    yield from failures(trials)
    if found := estimate(study, trials):
        if found.differences:
            yield from ("", *differences_grid(found).for_terminal())
        yield from ("", *estimate_grid(study, found).for_terminal(), "")
        yield Text(headline(study, *found.with_interval), style="bold")
        yield from verdict(study, leaders[0], found)
        yield from cautions(leaders[0], trials)


def scale_notes(study: Study) -> Iterator[str]:
    settings = study.settings
    if settings.synthetic:
        yield SYNTHETIC_NOTICE
    yield (
        f"Scores are in percent, as mean (sd) over {settings.folds} folds. Trials rank by "
        f"{metric_name(settings.positive)}. One fixed answer scores "
        f"{percent(settings.no_skill_f1)}."
    )


def state_counts(trials: Sequence[Trial]) -> str:
    states = Counter(trial.state.name.lower() for trial in trials if trial.searched)
    return ", ".join(f"{count} {state}" for state, count in sorted(states.items()))


def failures(trials: Sequence[Trial]) -> list[str]:
    return [f"Failed: {trial}. {trial.failure}" for trial in trials if trial.failure][-5:]


def results_table(study: Study, trials: Sequence[Trial], found: Estimate | None) -> Grid:
    """The papers' table, with all that it needs to stand alone in a manuscript."""
    table = paper_table(paper_rows(trials))
    notes = [*scale_notes(study), *table.notes]
    if found:
        notes.append(f"The winner's row is optimistic. {headline(study, *found.with_interval)}")
    return replace(table, notes=notes)


def searched_table(trials: Sequence[Trial]) -> Grid:
    rows = [
        [
            str(trial.number),
            str(trial.candidate.network)
            + ("" if trial.rescored is None else f" (trial {trial.rescored}, pre-trained)"),
            mean_and_sd(trial.scores, "f1"),
            f"{trial.scores.log_loss:.3f}",
            f"{trial.parameters:,}",
            f"{trial.inference_gflop:.1f}",
            _settings_in_words(trial),
        ]
        for trial in trials
    ]
    return Grid(
        ["Trial", "Network", ">F1", ">Log-loss", ">Parameters", ">GFLOP", "Settings"],
        rows,
        ["GFLOP: to predict one image. Unless marked, not pre-trained on histopathology."],
    )


def paper_rows(trials: Sequence[Trial]) -> list[PaperRow]:
    """The winner, then the baselines in the papers' order."""
    order, best = list(all_baselines()), winner(trials)
    baselines = sorted(
        (trial for trial in trials if trial.baseline and trial.complete),
        key=lambda trial: order.index(str(trial.baseline)),
    )
    return [
        PaperRow(
            name=trial.baseline or f"Winner: trial {trial.number}",
            scores=trial.scores,
            shortened=trial.stored.user_attrs.get("shortened", False),
            pretrained=trial.stored.user_attrs["pretrained"],
            published=trial.stored.user_attrs.get("published", {}),
        )
        for trial in ([best] if best else []) + baselines
    ]


def _settings_in_words(trial: Trial) -> str:
    words = []
    for name, value in trial.stored.params.items():
        if value and value != "none" and not name.startswith(_IN_THE_NAME):
            short = (
                name.replace("learning_rate", "rate")
                .replace("fine_", "")
                .removeprefix("backbone_")
                .replace("_", " ")
            )
            shown = f"{value:.2g}" if isinstance(value, float) else value
            plain = short == "augmentation"
            words.append(short if value is True else shown if plain else f"{short} {shown}")
    return ", ".join(words)
