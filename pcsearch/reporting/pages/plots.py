"""Plotly figures with their titles and captions, and those that any set of predictions gets."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from plotly import graph_objects as go
from sklearn.metrics import confusion_matrix, roc_curve

from pcsearch.evaluation.resampling import Resampler
from pcsearch.pictures import CLASS_COLOURS

BLUE, ORANGE, GREY, GREEN = "#2563a8", "#d9730d", "#9aa3ad", "#17805a"
_CALIBRATION_BINS = 5
_SQUARE = {"xaxis_range": [-2, 102], "yaxis_range": [-2, 102]}


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    figure: dict[str, Any]
    wide: bool = False


def figure(traces: Sequence[Any], x: str, y: str, **layout: Any) -> dict[str, Any]:
    made = go.Figure(list(traces))
    made.update_layout(
        template="simple_white",
        colorway=[f"rgb{colour}" for colour in CLASS_COLOURS],
        margin={"l": 10, "r": 10, "t": 10, "b": 10},
        legend={"orientation": "h", "y": 1, "yanchor": "bottom"},
        xaxis={"title": x, "automargin": True, "fixedrange": True},
        yaxis={"title": y, "automargin": True, "fixedrange": True},
        font={"size": 12},
    )
    return json.loads(made.update_layout(**layout).to_json())


def hover(text: str) -> str:
    """A hover text, without the box in which Plotly would name the trace."""
    return f"{text}<extra></extra>"


def as_text(name: object) -> str:
    """Plotly reads tags and templates in text, so a user's name is escaped for it."""
    return escape(str(name), quote=False).replace("%{", "&#37;{")


def error_bars(values: Sequence[float], intervals: Sequence[tuple[float, float]]) -> dict[str, Any]:
    """Error bars for a plot in percent, from shares."""
    lows, highs = 100 * np.abs(np.array(intervals).T - values)
    return {"array": highs.tolist(), "arrayminus": lows.tolist(), "thickness": 1}


def of_predictions(
    resampler: Resampler,
    probabilities: np.ndarray,
    answers: np.ndarray,
    classes: Sequence[str],
    noun: str,
) -> list[Plot]:
    """`noun` is what each prediction is for."""
    names = list(map(as_text, classes))
    return [
        _confusion(resampler.labels, answers, names, noun),
        *_roc(resampler, probabilities, names),
        _calibration(resampler, probabilities, names, noun),
    ]


def _diagonal() -> go.Scatter:
    line = {"color": GREY, "dash": "dot"}
    return go.Scatter(
        x=[0, 100], y=[0, 100], mode="lines", line=line, showlegend=False, hoverinfo="skip"
    )


def _confusion(labels: np.ndarray, answers: np.ndarray, classes: list[str], noun: str) -> Plot:
    counts = confusion_matrix(labels, answers, labels=range(len(classes)))
    heat = go.Heatmap(
        z=counts.tolist(),
        x=classes,
        y=classes,
        texttemplate="%{z}",
        hovertemplate=hover("%{z} labelled %{y} were called %{x}"),
        colorscale="Blues",
        showscale=False,
    )
    axes = {"xaxis_type": "category", "yaxis_type": "category", "yaxis_autorange": "reversed"}
    caption = f"Counts of {noun}s. The right answers lie on the diagonal."
    return Plot("Confusion matrix", caption, figure([heat], "The model's answer", "Label", **axes))


def _roc(resampler: Resampler, probabilities: np.ndarray, classes: list[str]) -> list[Plot]:
    labels, positive = resampler.labels, resampler.positive
    if np.ptp(labels) == 0:
        return []
    traces = []
    for index in np.unique(labels).tolist() if positive is None else [positive]:
        false, true, _ = roc_curve(labels == index, probabilities[:, index])
        traces.append(
            go.Scatter(
                x=(100 * false).tolist(),
                y=(100 * true).tolist(),
                mode="lines",
                name=classes[index],
                showlegend=True,
                hovertemplate=hover(
                    f"{classes[index]}: finds %{{y:.0f}}%, with %{{x:.0f}}% false alarms"
                ),
            )
        )
    caption = (
        "What is found, against the false alarms, as the threshold moves. Each class is set "
        "against the rest, and the diagonal is guessing."
    )
    x, y = "100 – specificity (%)", "Sensitivity (%)"
    return [Plot("ROC curve", caption, figure([*traces, _diagonal()], x, y, **_SQUARE))]


def _calibration(
    resampler: Resampler, probabilities: np.ndarray, classes: list[str], noun: str
) -> Plot:
    labels, positive = resampler.labels, resampler.positive
    if positive is None:
        said, happened = probabilities.max(1), probabilities.argmax(1) == labels
        x, y = "Probability of its answer (%)", "Share that is right (%)"
    else:
        said, happened = probabilities[:, positive], labels == positive
        x, y = f"Probability of {classes[positive]} (%)", f"Share that is {classes[positive]} (%)"
    bins = np.array_split(np.argsort(said), min(_CALIBRATION_BINS, len(said)))
    weights = resampler.draw(seed=0)
    shares, intervals = [float(happened[rows].mean()) for rows in bins], []
    for rows, share in zip(bins, shares, strict=True):
        drawn = weights[:, rows][weights[:, rows].any(axis=1)]
        resampled = drawn @ happened[rows] / drawn.sum(axis=1)
        patients = len(set(resampler.groups[rows]))
        intervals.append(resampler.interval(share, resampled, patients=patients))
    curve = go.Scatter(
        x=[100 * float(said[rows].mean()) for rows in bins],
        y=[100 * share for share in shares],
        error_y=error_bars(shares, intervals),
        mode="lines+markers",
        line={"color": BLUE},
        showlegend=False,
        hovertemplate=hover("The model said %{x:.0f}%, and it was so for %{y:.0f}%"),
    )
    caption = (
        f"On the diagonal, the probabilities can be taken at their word. Each point is about "
        f"{len(bins[0])} {noun}s, with its 95% interval."
    )
    return Plot("Calibration", caption, figure([_diagonal(), curve], x, y, **_SQUARE))
