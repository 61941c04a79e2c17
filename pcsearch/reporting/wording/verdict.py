"""The verdict on a study, in the sentences that `run`, `show`, `export` and the report share.

Every score in them pools the folds. Means over the folds stand only in the tables of trials.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pcsearch.analysis.estimate import Estimate
from pcsearch.data.checks.shortcuts import Shortcut, beside_a_model
from pcsearch.data.cohort import SYNTHETIC_NOTICE
from pcsearch.errors import count_of, listing
from pcsearch.evaluation.metrics import metric_name
from pcsearch.evaluation.resampling import ENOUGH_GROUPS
from pcsearch.reporting.tables.papers import percent
from pcsearch.study.lineage import is_test_set_fresh
from pcsearch.study.rescoring import rescoring_note, unlocked_model, unlocked_scores, update_scores
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial

Kind = Literal["skilled", "uncertain", "no_skill"]

NEAR_ZERO_MCC = 0.1
_WORDS = {"skilled": "the model has skill", "uncertain": "uncertain", "no_skill": "no skill"}
_SHORTCUTS_NAMED = 2


@dataclass(frozen=True)
class Verdict:
    """Is the model of use, which number goes in a paper, what must go with it, and what is next.

    `command` is the next one, as its name and the options that follow the study's.
    """

    kind: Kind
    judgement: str
    figure: str
    cautions: list[str]
    advice: str
    command: list[str]


def verdict(
    study: Study, estimate: Estimate, shortcuts: Sequence[Shortcut] | None = None
) -> Verdict:
    """Without `shortcuts`, those that were found when the study last ran."""
    found = study.settings.census.shortcuts if shortcuts is None else shortcuts
    found = beside_a_model(found, estimate.corrected["balanced_accuracy"])
    kind, judgement = _judged(estimate, [one for one in found if one.flagged and one.is_technical])
    opening = "As a demonstration" if study.settings.synthetic else "The number for a paper"
    figure = (
        f"{opening}: {headline(study, *estimate.with_interval)} The floor, from "
        f"giving everyone the same answer, is {percent(estimate.no_skill['f1'])}."
    )
    if test := unlocked_scores(study):
        figure = (
            f"{opening}: {test['metric']} {percent(test['f1'])}% (95% interval "
            f"{percent(test['low'])} to {percent(test['high'])}) on the locked test set of "
            f"{count_of(test['images'], study.settings.census.sample_noun)}, where the floor is "
            f"{percent(test['no_skill_f1'])}. {headline(study, *estimate.with_interval)}"
        )
        if test["f1"] <= test["no_skill_f1"] and kind == "skilled":
            kind = "uncertain"
            judgement = "It did well on the folds, but did not pass the floor on the test set."
    can_unlock = is_test_set_fresh(study)
    cautions = [*shortcut_sentences(found), *_cautions(study, estimate, can_unlock)]
    return Verdict(
        kind,
        f"Verdict: {_WORDS[kind]}. {judgement}",
        figure,
        cautions,
        *_next(estimate, kind, can_unlock),
    )


def headline(study: Study, f1: float, low: float, high: float) -> str:
    settings = study.settings
    subject = f"new {settings.census.id_noun}s"
    if not settings.census.has_patients:
        subject += ", which may come from the same patients"
    interval = f"95% interval {percent(low)} to {percent(high)}"
    if settings.census.groups < ENOUGH_GROUPS:
        interval = f"unreliable {interval}"
    return (
        f"Expected {metric_name(settings.positive)} on {subject}: {percent(f1)}% ({interval}), "
        "corrected for selection."
    )


def shortcut_sentences(shortcuts: Sequence[Shortcut]) -> list[str]:
    """The shortcuts to name beside a headline. Those that can hardly be biology come first."""
    flagged = sorted(
        (one for one in shortcuts if one.flagged), key=lambda one: not one.is_technical
    )
    sentences = list(map(str, flagged[:_SHORTCUTS_NAMED]))
    if others := flagged[_SHORTCUTS_NAMED:]:
        sentences[-1] += f" Also flagged: {listing((one.source for one in others), 3)}."
    return sentences


def _judged(estimate: Estimate, technical: Sequence[Shortcut]) -> tuple[Kind, str]:
    f1, mcc, floor = estimate.corrected["f1"], estimate.corrected["mcc"], estimate.no_skill["f1"]
    if f1 <= floor:
        return "no_skill", (
            "The model is of no use: it scores no more than giving everyone the same answer."
        )
    if mcc < NEAR_ZERO_MCC:
        return "no_skill", "The model is of no use: its answers follow the labels as guesses would."
    if estimate.mcc_low <= 0:
        return "uncertain", "These data are too few to show that the model beats guessing."
    if estimate.low <= floor:
        return "uncertain", (
            "The model beats guessing, but these data are too few to show that its F1 is above "
            "that of one fixed answer."
        )
    if technical:
        return "uncertain", (
            f"The model scores well, but it may be telling the {technical[0].source} and not the "
            "disease."
        )
    return (
        "skilled",
        "On images like these, it is clearly better than guessing or one fixed answer.",
    )


def _cautions(study: Study, estimate: Estimate, can_unlock: bool) -> Iterator[str]:
    if study.settings.synthetic:
        yield SYNTHETIC_NOTICE
    census = study.settings.census
    if not census.has_patients:
        yield (
            f"No column says which {census.id_noun}s share a patient. If some do, every score here "
            "is too high. Add a patient column."
        )
    if not estimate.reliable:
        yield f"With only {estimate.groups} groups the interval is unreliable. It needs ten."
    if can_unlock:
        yield f"{census.locked} images are locked away, for `pcsearch unlock` to score once."
    elif census.locked and unlocked_scores(study) is None:
        yield f"A related study has scored the {census.locked} locked images, so they are spent."
    if sentence := update_sentence(study):
        yield sentence
    if note := rescoring_note(study):
        yield note


def update_sentence(study: Study) -> str | None:
    """The earlier model's score on the patients that `--update` added, if there were any."""
    if (scores := update_scores(study)) is None:
        return None
    test = "A true test" if scores["patient_ids"] else "A test, if no patient came twice"
    tested = count_of(scores["images"], f"new {study.settings.census.sample_noun}")
    return (
        f"{test}: the model of {study.settings.start_from!r}, on {tested} that it had not seen, "
        f"scored {scores['metric']} {percent(scores['f1'])} (95% interval "
        f"{percent(scores['low'])} to {percent(scores['high'])})."
    )


def _next(estimate: Estimate, kind: Kind, can_unlock: bool) -> tuple[str, list[str]]:
    if better := [one.baseline for one in estimate.differences if one.high < 0]:
        return (
            f"What to do: the baseline {better[0]} is clearly better here, so train that one.",
            ["export", "--trial", better[0], "-o", "best.yaml"],
        )
    if kind == "no_skill":
        return (
            "What to do: do not use it. Check the labels, and that the images can show them. More "
            "trials will not help, but more patients or another --backbone may.",
            ["audit"],
        )
    if kind == "uncertain":
        return (
            "What to do: read the audit, which looks for shortcuts and wrong labels, and says "
            "whether more patients would help.",
            ["audit"],
        )
    if can_unlock:
        return "What to do: when you have finished searching, score the test set.", ["unlock"]
    return (
        "What to do: train it, and test it on another laboratory's patients, whose stains or "
        "scanner can score far lower.",
        ["train", "-o", "model"],
    )


def next_command(verdict: Verdict, where: Sequence[str]) -> str:
    """`where` are the options that name the study."""
    name, *options = verdict.command
    return shlex.join(["pcsearch", name, *where, *options])


def details(study: Study, best: Trial, estimate: Estimate) -> Iterator[str]:
    """Sentences for a reader who wants more than the verdict."""
    yield (
        f"The recommended model is {estimate.recommended}. Before the correction it scores "
        f"{percent(estimate.raw['f1'])}, which is optimistic."
    )
    if estimate.complete > 1:
        yield (
            f"The best single trial is {best}. Of the other "
            f"{count_of(estimate.complete - 1, 'complete trial')}, {estimate.indistinguishable} "
            "cannot be told apart from it."
        )
    yield from against_baselines(estimate)
    if sentence := nested_sentence(estimate):
        yield sentence
    if test := unlocked_scores(study):
        yield f"The locked test set was scored once, by {unlocked_model(test)}."


def nested_sentence(estimate: Estimate) -> str | None:
    if (nested := estimate.nested) is None:
        return None
    return (
        "Nested cross-validation, with the search repeated without each fold: "
        f"{percent(nested.f1)} ({percent(nested.low)} to {percent(nested.high)})."
    )


def against_baselines(estimate: Estimate, named: int = 4) -> Iterator[str]:
    for outcome, sentence, every in (
        ("baseline better", "The recommended model is worse than", "each"),
        ("ours better", "The recommended model is better than", "each"),
        ("cannot tell", "These data cannot tell the recommended model from", "any"),
    ):
        names = [one.baseline for one in estimate.differences if one.outcome == outcome]
        if len(names) == len(estimate.differences) > 1:
            yield f"{sentence} {every} of the {len(names)} baselines."
        elif len(names) > named:
            yield f"{sentence} {len(names)} of the {len(estimate.differences)} baselines."
        elif names:
            yield f"{sentence} {listing(names)}."
