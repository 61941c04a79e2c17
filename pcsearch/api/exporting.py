"""A trial, or the recommended blend of trials, as a config file."""

import logging
import shlex
from pathlib import Path

import numpy as np

from pcsearch.analysis.estimate import differences, pooled
from pcsearch.config.candidate import Candidate, Decision
from pcsearch.data.checks.shortcuts import beside_a_model
from pcsearch.data.cohort import SYNTHETIC_NOTICE
from pcsearch.data.splitting.splits import fold_splits
from pcsearch.errors import InputError, listing
from pcsearch.evaluation.calibration import calibrated, fit_threshold
from pcsearch.evaluation.correction import Corrected, correct
from pcsearch.evaluation.metrics import f1_score, metric_name
from pcsearch.files import CONFIG_ENDINGS, check_output
from pcsearch.reporting.tables.papers import percent
from pcsearch.reporting.wording.verdict import headline, shortcut_sentences
from pcsearch.study.locations import files_of
from pcsearch.study.recommending import (
    Blend,
    Recommender,
    blind_among,
    predictions_of,
    resampler_of,
    within_size,
)
from pcsearch.study.rescoring import rescoring_note, with_positive
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, find_trial

logger = logging.getLogger("pcsearch")


def export(
    study: Study,
    output: str | Path,
    *,
    trial: int | str | None = None,
    ensemble: bool = False,
    positive: str | None = None,
    sensitivity: float | None = None,
    max_megabytes: float | None = None,
    overwrite: bool = False,
) -> Candidate:
    """Write the best searched trial, the one with this number or baseline name, or a blend."""
    check_output(Path(output), overwrite=overwrite, endings=CONFIG_ENDINGS, inputs=files_of(study))
    study = with_positive(study, positive)
    settings, trials = study.settings, study.trials()
    if trial is not None and (ensemble or max_megabytes is not None):
        raise InputError(
            "--trial names what to export. Drop it, or --ensemble and --max-megabytes."
        )
    corrected = None
    if trial is not None:
        blend = Blend(study, [find_trial(trials, trial)], [1.0])
    elif ensemble:
        recommender = Recommender(study, trials, max_megabytes=max_megabytes)
        blend, corrected = recommender.blend(), recommender.corrected()
    else:
        offered = within_size(trials, max_megabytes)
        blend = Blend(study, offered[:1], [1.0])
        systems = predictions_of(study, offered)
        corrected = correct(resampler_of(study), systems, blind_among(offered))

    candidate = blend.candidate()
    names = "; ".join(map(str, blend.trials))
    lines = [f"From the study {study.name} ({settings.effort} effort): {names}"]
    if note := rescoring_note(study):
        lines.append(note)
    if candidate.decision:
        lines += _scores(study, blend, corrected)
    if sensitivity is not None:
        if candidate.decision is None:
            raise InputError("--sensitivity needs a trial that finished every fold.")
        decision, sentence = _with_threshold(study, blend, candidate.decision, sensitivity)
        candidate = candidate.changed(decision=decision)
        lines.append(sentence)
    if settings.synthetic:
        lines.append(SYNTHETIC_NOTICE)

    again = shlex.join(["pcsearch", "cv", str(output), *study.source().arguments()])
    comment = [*lines, f"Data: {settings.description}", f"To score it again: {again}"]
    candidate.save(output, comment="\n".join(comment))
    if len(blend.trials) == 1:
        lines += _cautions(blend, corrected, trials)
    for line in lines:
        logger.info(line)
    return candidate


def _scores(study: Study, blend: Blend, corrected: Corrected | None) -> list[str]:
    images, settings = study.samples, study.settings
    answers = blend.probabilities.argmax(1)
    folds = [
        f1_score(images.labels[rows], answers[rows], positive=settings.positive_index)
        for _, rows in fold_splits(images.folds)
    ]
    name = metric_name(settings.positive)
    if not blend.trials[0].baseline:
        name += ", raw and optimistic"
    f1 = f1_score(images.labels, answers, positive=settings.positive_index)
    lines = [
        f"{name}, pooled: {percent(f1)}%",
        f"The mean over the folds, by which trials rank: {percent(float(np.mean(folds)))}% "
        f"({', '.join(map(percent, folds))})",
    ]
    if corrected:
        lines.append(headline(study, corrected.f1(), *corrected.interval()))
    replicates = corrected.probabilities if corrected else blend.probabilities[None]
    accuracy = pooled(resampler_of(study), replicates)["balanced_accuracy"]
    return lines + shortcut_sentences(beside_a_model(settings.census.shortcuts, accuracy))


def _cautions(blend: Blend, corrected: Corrected | None, trials: list[Trial]) -> list[str]:
    """About one trial. Another is advised only if the data can tell the two apart."""
    study, (trial,) = blend.study, blend.trials
    if not trial.complete:
        return [
            f"Trial {trial.number} is {trial.state.name}: it finished {len(trial.scores)} folds."
        ]
    own = corrected or Corrected(blend.probabilities[None], resampler_of(study))
    lines = [
        f"The baseline {one.baseline} is clearly better, by {percent(-one.difference)} points of "
        f"pooled F1. Export it with --trial {shlex.quote(one.baseline)}."
        for one in differences(study, trials, own)
        if one.high < 0
    ][:1]
    if not trial.skilled:
        lines.append("It does no better than giving every image the same answer.")
    return lines


def _with_threshold(
    study: Study, blend: Blend, decision: Decision, sensitivity: float
) -> tuple[Decision, str]:
    labels, positive = study.samples.labels, study.settings.positive_index
    classes = study.settings.classes
    if len(classes) > 2:
        raise InputError(
            f"--sensitivity is for two classes, and there are {len(classes)}. Drop it."
        )
    if positive is None:
        raise InputError(
            "--sensitivity needs to know the disease class. Add --positive with one of "
            f"{listing(classes)}."
        )
    diseased = calibrated(blend.probabilities, decision.temperature)[:, positive]
    threshold, sentence = fit_threshold(labels == positive, diseased, sensitivity)
    return decision.changed(positive=study.settings.positive, threshold=threshold), sentence
