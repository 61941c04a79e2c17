"""An audit in sentences and tables, for the terminal and the report alike."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from pcsearch.data.cohort import SYNTHETIC_NOTICE
from pcsearch.errors import count_of, listing
from pcsearch.reporting.tables.papers import percent, signed, with_interval
from pcsearch.reporting.tables.text_table import TextTable

if TYPE_CHECKING:
    from pcsearch.analysis.audit import Findings
    from pcsearch.analysis.audit.learning import LearningCurve
    from pcsearch.analysis.audit.sites import Figures, Sites

SUSPECTS_SHOWN = 8
_UNFLAGGED_SHOWN = 8
_CHANGES = {"stain": "Another stain", "blur": "Slight blur", "compression": "Strong JPEG"}
_CLEAR_FALL = 0.05
_WORTH_HAVING = 0.03
_WEAK_MODEL = 0.15


@dataclass(frozen=True)
class Answer:
    topic: str
    question: str
    sentences: list[str]
    table: TextTable | None


def answers(audit: "Findings") -> list[Answer]:
    return [
        _shortcuts(audit),
        *(_sites(audit, one) for one in audit.sites),
        _suspects(audit),
        _learning(audit),
        _robustness(audit),
    ]


def refitting_note(audit: "Findings") -> str:
    return (
        f"Whatever needed training used the main part of the recommended model, {audit.refitted}. "
        "Scores are in percent, pool the folds, and are not corrected for the search's luck."
    )


def for_terminal(audit: "Findings") -> Iterator[RenderableType]:
    if audit.study.settings.synthetic:
        yield SYNTHETIC_NOTICE
    for answer in answers(audit):
        yield Text(answer.question, style="bold")
        yield from answer.sentences
        if answer.table:
            yield from ("", *answer.table.for_terminal())
        yield ""
    yield refitting_note(audit)


def _shortcuts(audit: "Findings") -> Answer:
    flagged = [one for one in audit.shortcuts if one.flagged]
    rows = []
    for one in audit.shortcuts[: len(flagged) + _UNFLAGGED_SHOWN]:
        name = f"the images' {one.source}" if one.kind in ("file", "colour") else one.source
        remark = "may be luck" if one.score >= one.chance + 0.1 and not one.beyond_luck else ""
        rows.append([name, percent(one.score), "flagged" if one.flagged else remark])
    sentences = list(map(str, flagged)) or [
        "No column, file property or colour is shown to rival the model. A site or scanner that no "
        "column records cannot be checked."
    ]
    note = (
        f"Each is used alone, on the same folds. Chance is {percent(audit.shortcuts[0].chance)}, "
        f"and the model scores {percent(audit.balanced_accuracy)}."
    )
    table = TextTable(["Source", ">Balanced accuracy", ""], rows, [note])
    return Answer("shortcuts", "Can the label be told without the tissue?", sentences, table)


def _sites(audit: "Findings", sites: "Sites") -> Answer:
    def cell(figures: "Figures | None") -> str:
        if figures is None:
            return "n/a"
        if figures["balanced_accuracy"] is None:
            return f"{percent(figures['accuracy'])} *"
        return percent(figures["balanced_accuracy"])

    rows = [
        [one.site, ", ".join(map(str, one.classes.values())), cell(one.within), cell(one.left_out)]
        for one in sites.sites
    ]
    notes = [
        f"Counts are of {listing(sites.sites[0].classes)}. Scores are balanced accuracy. Within: "
        "the usual folds, scored on this site alone. Left out: trained on the other sites only."
    ]
    if any("*" in row[2] for row in rows):
        notes.append("* It has one class, so this is the share that is right.")
    by_class = zip(*(one.classes.values() for one in sites.sites), strict=True)
    if sites.left_out and any(sum(map(bool, counts)) == 1 for counts in by_class):
        notes.append("A class that only one site has cannot be learnt when that site is left out.")
    if sites.left_out is None:
        sentences = [
            "Each site holds one class, so nothing can tell the disease from the site. Add "
            "patients of every class from one site."
        ]
    else:
        sentences = [
            f"On sites that it was not trained on, the model's balanced accuracy is "
            f"{cell(sites.left_out)}. Chance is {percent(audit.shortcuts[0].chance)}.",
            "For folds that keep each site whole, search again with "
            f"--study NEW --fold-column {shlex.quote(sites.source)}.",
        ]
    table = TextTable([sites.source, "Counts", ">Within", ">Left out"], rows, notes)
    return Answer("sites", f"Does it hold for each {sites.source}?", sentences, table)


def _suspects(audit: "Findings") -> Answer:
    settings = audit.study.settings
    contradicted = [one for one in audit.suspects if one.prediction != one.label]
    question, noun = "Which labels may be wrong?", settings.census.sample_noun
    if not contradicted:
        return Answer(
            "suspects", question, [f"The model agrees with the label of every {noun}."], None
        )
    census = settings.census
    owners = {census.id_noun.capitalize(): [one.patient or "" for one in contradicted]}
    cells = {
        noun.capitalize(): ["/".join(one.image.split("/")[-2:]) for one in contradicted],
        **(owners if census.id_column not in (None, census.unit) else {}),
        "Label": [one.label for one in contradicted],
        "Model": [one.prediction for one in contradicted],
        ">For the label": [percent(1 - one.probability) for one in contradicted],
    }
    rows = [list(row) for row in zip(*cells.values(), strict=True)][:SUSPECTS_SHOWN]
    sentence = (
        f"The model contradicts {len(contradicted)} of {count_of(len(audit.suspects), noun)}. Look "
        "at these first. Change a label only for what the tissue shows: dropping whatever the "
        "model gets wrong would inflate the score."
    )
    note = (
        "For the label: the model's probability of the given label. It ranks them, and is not the "
        "chance that a label is right. `pcsearch audit -o suspects.csv` lists all."
    )
    if len(contradicted) > _WEAK_MODEL * len(audit.suspects):
        sentence += " A model that disagrees this often mostly lists its own mistakes."
    return Answer("suspects", question, [sentence], TextTable(list(cells), rows, [note]))


def learning_sentence(curve: "LearningCurve") -> str:
    """The last doubling is all the evidence that there is, and it says nothing beyond the next."""
    half, whole, noun = curve.half, curve.whole, curve.unit
    low, high = curve.gain
    if half.patients == whole.patients:
        return f"More {noun}s would narrow F1's interval. There are too few to say more."
    found = (
        f"going from {half.patients} to {whole.patients} changed F1 by "
        f"{100 * (whole.f1 - half.f1):+.1f} points (95% interval {percent(low)} to {percent(high)})"
    )
    if 1 - whole.f1 < _WORTH_HAVING:
        return f"F1 is already near 100, so more {noun}s would mostly narrow its interval."
    if low > 0:
        return (
            f"More {noun}s would probably help: {found}, and twice as many may add up to as much."
        )
    if high < _WORTH_HAVING:
        return (
            f"More {noun}s would narrow F1's interval, which is {percent(whole.low)} to "
            f"{percent(whole.high)}. Twice as many would probably not raise F1 itself: {found}."
        )
    return (
        f"More {noun}s would narrow F1's interval. These data cannot tell whether they would "
        f"raise it: {found}."
    )


def _learning(audit: "Findings") -> Answer:
    curve = audit.learning_curve
    rows = [[str(p.patients), with_interval(p.f1, (p.low, p.high))] for p in curve.points]
    table = TextTable([f">{curve.unit.capitalize()}s trained on", ">F1 (95% interval)"], rows)
    return Answer("learning", f"Would more {curve.unit}s help?", [learning_sentence(curve)], table)


def _tested_elsewhere(audit: "Findings") -> str:
    for sites in audit.sites:
        if sites.left_out and sites.left_out["balanced_accuracy"] is not None:
            return (
                f"With each {sites.source} left out of training, balanced accuracy was "
                f"{percent(sites.left_out['balanced_accuracy'])}, where the usual folds give "
                f"{percent(audit.balanced_accuracy)}. For any other laboratory it is not known."
            )
    return "That is not known, since no other laboratory was tested. `pcsearch evaluate` does that."


def _robustness(audit: "Findings") -> Answer:
    rows = [
        [
            _CHANGES[one.change],
            percent(one.after),
            *map(signed, (-one.fall, -one.high, -one.low)),
            percent(one.answers_changed),
        ]
        for one in audit.robustness
    ]
    worst = max(audit.robustness, key=lambda one: one.fall)
    sentence = f"No simulated change lowered F1 by {100 * _CLEAR_FALL:.0f} points or more."
    if worst.fall >= _CLEAR_FALL:
        sentence = f"{_CHANGES[worst.change]} costs the most: {percent(worst.fall)} points of F1."
    note = (
        f"On {count_of(worst.samples, audit.study.settings.census.sample_noun)}, which score "
        f"{percent(worst.before)} unchanged. Low and High bound the change, at 95%. The changes "
        "are simulated, and a real laboratory can differ by more."
    )
    headings = ["Images", ">F1", ">Change", ">Low", ">High", ">Answers changed"]
    return Answer(
        "robustness",
        "Does it survive another laboratory?",
        [_tested_elsewhere(audit), sentence],
        TextTable(headings, rows, [note]),
    )
