"""The report's figures of a search, and of its audit."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from plotly import graph_objects as go

from pcsearch.analysis.audit.learning import LearningCurve
from pcsearch.analysis.importances import importances
from pcsearch.analysis.stages import drawn_at_random
from pcsearch.errors import count_of
from pcsearch.reporting.pages.plots import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    Plot,
    as_text,
    error_bars,
    figure,
    hover,
)
from pcsearch.reporting.wording.settings import setting_name
from pcsearch.study.recommending import predictions_of, resampler_of
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, ranked

_MOST_BARS = 10
_MOST_TICKS = 7
_FEWEST_FOR_IMPORTANCE = 10


def of_search(study: Study, trials: Sequence[Trial]) -> list[Plot]:
    size = _against("Weights", "million", lambda trial: trial.parameters / 1e6, trials)
    time = _against("Time for all folds", "s", lambda trial: trial.scores.seconds, trials)
    return [
        _history(trials, study.settings.no_skill_f1),
        *_stages(study, drawn_at_random(study, trials)),
        *_importances(study, trials),
        Plot(
            "F1 against size",
            "Complete trials and baselines. Each step to the right multiplies.",
            size,
        ),
        Plot(
            "F1 against time", "The first trial to need a backbone's features pays for them.", time
        ),
    ]


def of_learning(curve: LearningCurve) -> Plot:
    scores = [point.f1 for point in curve.points]
    line = go.Scatter(
        x=[point.patients for point in curve.points],
        y=[100 * f1 for f1 in scores],
        error_y=error_bars(scores, [(point.low, point.high) for point in curve.points]),
        mode="lines+markers",
        line={"color": BLUE},
        hovertemplate=hover(f"F1 %{{y:.1f}} after training on %{{x}} {curve.unit}s"),
    )
    drawn = figure(
        [line], f"{curve.unit.capitalize()}s trained on", "F1 (%)", xaxis_rangemode="tozero"
    )
    return Plot("Learning curve", "Each point has its 95% interval.", drawn)


def _points(
    name: str, trials: Sequence[Trial], x: Callable[[Trial], float], **marker: Any
) -> go.Scatter:
    return go.Scatter(
        name=name,
        x=[x(trial) for trial in trials],
        y=[100 * trial.scores.f1 for trial in trials],
        text=[as_text(trial) for trial in trials],
        hovertemplate=hover("%{text}: F1 %{y:.1f}"),
        mode="markers",
        marker=marker,
    )


def _history(trials: Sequence[Trial], floor: float) -> Plot:
    complete = [trial for trial in trials if trial.complete and not trial.baseline]
    pruned = [trial for trial in trials if trial.counted and not trial.complete]
    span = list(range(len(trials) + 1))
    leaders = list(accumulate(complete, lambda best, trial: ranked([best, trial])[0]))

    def level(name: str, f1: float, *, group: str, first: bool = True, **line: Any) -> go.Scatter:
        return go.Scatter(
            name=group,
            x=span,
            y=[100 * f1] * len(span),
            mode="lines",
            line=line,
            legendgroup=group,
            showlegend=first,
            hovertemplate=hover(f"{name}: F1 %{{y:.1f}}"),
        )

    baselines = ranked(trial for trial in trials if trial.baseline)
    traces = [
        *(
            level(str(b), b.scores.f1, group="Baselines", first=not at, color=ORANGE, width=1)
            for at, b in enumerate(baselines)
        ),
        level("One fixed answer", floor, group="One fixed answer", color="black", dash="dot"),
        _points("Pruned", pruned, lambda trial: trial.number, color=GREY, symbol="x-thin-open"),
        _points("Complete", complete, lambda trial: trial.number, color=BLUE),
        go.Scatter(
            name="Best so far",
            x=[trial.number for trial in complete] + span[-1:],
            y=[100 * trial.scores.f1 for trial in leaders + leaders[-1:]],
            mode="lines",
            line={"shape": "hv", "color": GREEN},
            hovertemplate=hover("The best F1 up to trial %{x}: %{y:.1f}"),
        ),
    ]
    named = [
        {
            "x": 1,
            "xref": "paper",
            "xanchor": "right",
            "y": 100 * best.scores.f1,
            "yanchor": "bottom",
            "text": str(best),
            "showarrow": False,
            "font": {"color": ORANGE},
        }
        for best in baselines[:1]
    ]
    return Plot(
        "Search history",
        "Each trial's mean F1 over the folds, not corrected. A pruned trial was stopped early, and "
        "its score covers only its first folds, which may be easier or harder "
        "than the rest. Point at a line for its baseline's name.",
        figure(traces, "Trial", "F1 (%)", annotations=named),
        wide=True,
    )


def _stages(study: Study, trials: Sequence[Trial]) -> list[Plot]:
    cells = defaultdict(list)
    for trial in trials:
        cells[trial.candidate.network.stages()].append(trial)
    rows, columns = (sorted({pair[side] for pair in cells}) for side in (0, 1))
    scores: list[list[float | None]] = [[None] * len(columns) for _ in rows]
    notes = []
    for (row, column), cell in cells.items():
        x, y = columns.index(column), rows.index(row)
        answers = predictions_of(study, cell).argmax(-1)
        scores[y][x] = 100 * float(resampler_of(study).f1(answers).mean())
        text = f"<b>F1 {scores[y][x]:.1f}</b><br>({count_of(len(cell), 'trial')})"
        notes.append({"x": x, "y": y, "text": text, "showarrow": False, "font": {"size": 10}})
    heat = go.Heatmap(
        z=scores,
        x=[as_text(column) for column in columns],
        y=[as_text(row) for row in rows],
        colorscale=[[0, "#f3f7fb"], [1, "#6ea8dc"]],
        showscale=False,
        hovertemplate=hover("%{y}, then %{x}: mean F1 %{z:.1f}"),
        hoverongaps=False,
        xgap=2,
        ygap=2,
    )
    plot = Plot(
        "Stages",
        "Pooled F1, averaged over the trials that were drawn at random.",
        figure(
            [heat],
            "S3",
            "S2" if set(rows) <= set("DMT") else "S2, or backbone",
            annotations=notes,
            yaxis_autorange="reversed",
        ),
    )
    return [plot] if len(cells) > 1 else []


def _against(
    title: str, unit: str, x: Callable[[Trial], float], trials: Sequence[Trial]
) -> dict[str, Any]:
    searched = ranked(trial for trial in trials if not trial.baseline)
    baselines = ranked(trial for trial in trials if trial.baseline)
    traces = [
        _points("Searched", searched[1:], x, color=BLUE, opacity=0.7),
        _points("Baselines", baselines, x, color=ORANGE, symbol="diamond"),
        _points("Winner", searched[:1], x, color=GREEN, symbol="star", size=15),
    ]
    # Plotly labels a logarithmic axis 2, 5, 1, 2, 5, 10, which reads as no scale at all.
    ticks = _round_numbers([value for trial in searched + baselines if (value := x(trial)) > 0])
    axis: dict[str, Any] = {
        "type": "log",
        "tickvals": ticks,
        "ticktext": [f"{tick:g}" for tick in ticks],
    }
    axis["range"] = [math.log10(ticks[0]) - 0.1, math.log10(ticks[-1]) + 0.1]
    return figure(traces, f"{title} ({unit})", "F1 (%)", xaxis=axis)


def _round_numbers(values: Sequence[float]) -> list[float]:
    """Round numbers, from one below the values to one above them."""
    low, high = min(values, default=1), max(values, default=1)
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 2)
    for steps in ((1, 2, 5), (1, 3), (1,)):
        every = [step * 10.0**power for power in powers for step in steps]
        first = max((tick for tick in every if tick <= low), default=every[0])
        last = min(tick for tick in every if tick >= high)
        ticks = [tick for tick in every if first <= tick <= last]
        if len(ticks) <= _MOST_TICKS:
            break
    return ticks


def _importances(study: Study, trials: Sequence[Trial]) -> list[Plot]:
    if sum(trial.searched and trial.complete for trial in trials) < _FEWEST_FOR_IMPORTANCE:
        return []
    shares = dict(list(importances(study, trials).items())[:_MOST_BARS])
    bars = go.Bar(
        x=[100 * share for share in shares.values()],
        y=[setting_name(name) for name in shares],
        orientation="h",
        marker_color=BLUE,
        hovertemplate=hover("%{y}: %{x:.0f}% of the importance"),
    )
    drawn = figure([bars], "Share of importance (%)", "", yaxis_autorange="reversed", yaxis_dtick=1)
    caption = (
        "How much each setting that varied sets the best trials apart from the rest, by Optuna's "
        "measure. It is a hint, and no test."
    )
    return [Plot("What mattered", caption, drawn)] if shares else []
