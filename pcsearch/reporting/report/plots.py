"""The report's Plotly figures, each with its title and caption."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from itertools import accumulate
from statistics import fmean
from typing import Any

import numpy as np
from plotly import graph_objects as go
from sklearn.metrics import confusion_matrix, roc_curve

from pcsearch.errors import count_of
from pcsearch.reporting.importances import importances
from pcsearch.reporting.stages import drawn_at_random
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, ranked

_BLUE, _ORANGE, _GREY, _GREEN = "#2563a8", "#d9730d", "#9aa3ad", "#17805a"
_CALIBRATION_BINS = 5
_MOST_BARS = 13
_DIAGONAL = {"x": [0, 1], "y": [0, 1], "mode": "lines", "showlegend": False, "hoverinfo": "skip"}


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    figure: dict[str, Any]
    wide: bool = False


def of_search(study: Study, trials: Sequence[Trial]) -> list[Plot]:
    size = _against("Parameters", lambda trial: trial.parameters, trials)
    time = _against("Seconds for all folds", lambda trial: trial.scores.seconds, trials)
    return [
        _history(trials, study.settings.no_skill_f1),
        *_stages(drawn_at_random(study, trials)),
        *_importances(study, trials),
        Plot("F1 against size", "Complete trials and baselines.", size),
        Plot(
            "F1 against time", "The first trial to need some frozen features pays for them.", time
        ),
    ]


def of_predictions(study: Study, best: Trial) -> list[Plot]:
    labels, probabilities = study.images.labels, study.images.out_of_fold(best.scores)
    # Plotly reads tags in text, so names are escaped for it as they are for the page.
    classes = [escape(name, quote=False) for name in study.settings.classes]
    positive = study.settings.positive_index
    return [
        _confusion(labels, probabilities, classes),
        _roc(labels, probabilities, classes, positive),
        _calibration(labels, probabilities, classes, positive),
    ]


def _figure(traces: Sequence[Any], x: str, y: str, **layout: Any) -> dict[str, Any]:
    figure = go.Figure(list(traces))
    figure.update_layout(
        template="simple_white",
        margin={"l": 10, "r": 10, "t": 10, "b": 10},
        legend={"orientation": "h", "y": 1, "yanchor": "bottom"},
        xaxis={"title": x, "automargin": True},
        yaxis={"title": y, "automargin": True},
        font={"size": 12},
    )
    return json.loads(figure.update_layout(**layout).to_json())


def _points(
    name: str, trials: Sequence[Trial], x: Callable[[Trial], float], **marker: Any
) -> go.Scatter:
    return go.Scatter(
        name=name,
        x=[x(trial) for trial in trials],
        y=[100 * trial.scores.f1 for trial in trials],
        text=[escape(str(trial), quote=False) for trial in trials],
        hovertemplate="%{text}: %{y:.1f}<extra></extra>",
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
            hovertemplate=f"{name}: %{{y:.1f}}<extra></extra>",
        )

    baselines = ranked(trial for trial in trials if trial.baseline)
    traces = [
        *(
            level(str(b), b.scores.f1, group="Baselines", first=not at, color=_ORANGE, width=1)
            for at, b in enumerate(baselines)
        ),
        level("One fixed answer", floor, group="One fixed answer", color="black", dash="dot"),
        _points("Pruned", pruned, lambda trial: trial.number, color=_GREY, symbol="x-thin-open"),
        _points("Complete", complete, lambda trial: trial.number, color=_BLUE),
        go.Scatter(
            name="Best so far",
            x=[trial.number for trial in complete] + span[-1:],
            y=[100 * trial.scores.f1 for trial in leaders + leaders[-1:]],
            mode="lines",
            line={"shape": "hv", "color": _GREEN},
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
            "font": {"color": _ORANGE},
        }
        for best in baselines[:1]
    ]
    return Plot(
        "Search history",
        "Raw mean F1. A pruned trial's covers only its first folds, which may be easier or harder "
        "than the rest. Point at a line for its baseline's name.",
        _figure(traces, "Trial", "F1 (%)", annotations=named),
        wide=True,
    )


def _stages(trials: Sequence[Trial]) -> list[Plot]:
    cells = defaultdict(list)
    for trial in trials:
        cells[trial.candidate.network.stages()].append(trial)
    rows, columns = (sorted({pair[side] for pair in cells}) for side in (0, 1))
    scores: list[list[float | None]] = [[None] * len(columns) for _ in rows]
    notes = []
    for (row, column), cell in cells.items():
        x, y = columns.index(column), rows.index(row)
        scores[y][x] = 100 * fmean(trial.scores.f1 for trial in cell)
        text = f"<b>{scores[y][x]:.1f}</b><br>{count_of(len(cell), 'trial')}"
        notes.append({"x": x, "y": y, "text": text, "showarrow": False})
    heat = go.Heatmap(
        z=scores,
        x=columns,
        y=[escape(row, quote=False) for row in rows],
        colorscale=[[0, "#f3f7fb"], [1, "#6ea8dc"]],
        showscale=False,
        hoverinfo="skip",
        xgap=2,
        ygap=2,
    )
    plot = Plot(
        "Stages",
        "Mean F1 over the folds, averaged over the trials that were drawn at random.",
        _figure(
            [heat],
            "S3",
            "S2" if set(rows) <= set("DMT") else "S2, or backbone",
            annotations=notes,
            yaxis_autorange="reversed",
        ),
    )
    return [plot] if trials else []


def _against(title: str, x: Callable[[Trial], float], trials: Sequence[Trial]) -> dict[str, Any]:
    searched = ranked(trial for trial in trials if not trial.baseline)
    baselines = ranked(trial for trial in trials if trial.baseline)
    traces = [
        _points("Searched", searched[1:], x, color=_BLUE, opacity=0.7),
        _points("Baselines", baselines, x, color=_ORANGE, symbol="diamond"),
        _points("Winner", searched[:1], x, color=_GREEN, symbol="star", size=15),
    ]
    return _figure(traces, title, "F1 (%)", xaxis_type="log")


def _importances(study: Study, trials: Sequence[Trial]) -> list[Plot]:
    shares = dict(list(importances(study, trials).items())[:_MOST_BARS])
    bars = go.Bar(x=list(shares.values()), y=list(shares), orientation="h", marker_color=_BLUE)
    figure = _figure([bars], "Share of importance", "", yaxis_autorange="reversed", yaxis_dtick=1)
    caption = "From the searched trials alone, by Optuna's default evaluator."
    return [Plot("What mattered", caption, figure)] if shares else []


def _confusion(labels: np.ndarray, probabilities: np.ndarray, classes: list[str]) -> Plot:
    counts = confusion_matrix(labels, probabilities.argmax(1), labels=range(len(classes)))
    heat = go.Heatmap(
        z=counts.tolist(),
        x=classes,
        y=classes,
        texttemplate="%{z}",
        colorscale="Blues",
        showscale=False,
    )
    axes = {"xaxis_type": "category", "yaxis_type": "category", "yaxis_autorange": "reversed"}
    return Plot(
        "Confusion matrix", "Counts of images.", _figure([heat], "Predicted", "True", **axes)
    )


def _roc(
    labels: np.ndarray, probabilities: np.ndarray, classes: list[str], positive: int | None
) -> Plot:
    traces = [go.Scatter(**_DIAGONAL, line={"color": _GREY, "dash": "dot"})]
    for c in np.unique(labels).tolist() if positive is None else [positive]:
        false, true, _ = roc_curve(labels == c, probabilities[:, c])
        curve = {"x": false.tolist(), "y": true.tolist(), "mode": "lines", "showlegend": True}
        traces.append(go.Scatter(**curve, name=classes[c]))
    figure = _figure(traces, "1 – specificity", "Sensitivity")
    return Plot("ROC", "Each class shown is set against the rest.", figure)


def _calibration(
    labels: np.ndarray, probabilities: np.ndarray, classes: list[str], positive: int | None
) -> Plot:
    if positive is None:
        said, happened = probabilities.max(1), probabilities.argmax(1) == labels
        x, y = "Probability of the predicted class", "Share that is right"
    else:
        said, happened = probabilities[:, positive], labels == positive
        x, y = f"Probability of {classes[positive]}", f"Share that is {classes[positive]}"
    bins = np.array_split(np.argsort(said), min(_CALIBRATION_BINS, len(said)))
    curve = go.Scatter(
        x=[said[rows].mean() for rows in bins],
        y=[happened[rows].mean() for rows in bins],
        mode="lines+markers",
        line={"color": _BLUE},
        showlegend=False,
    )
    diagonal = go.Scatter(**_DIAGONAL, line={"color": _GREY, "dash": "dot"})
    caption = f"Each point is about {len(bins[0])} images. On the diagonal, probabilities are true."
    return Plot("Calibration", caption, _figure([diagonal, curve], x, y))
