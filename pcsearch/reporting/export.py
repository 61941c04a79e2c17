"""A trial, or an ensemble of trials, as a config file."""

import logging
import math
import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pcsearch.config.candidate import Candidate, Decision, Ensemble
from pcsearch.config.task import Task
from pcsearch.data.dataset import SYNTHETIC_NOTICE
from pcsearch.data.source import Lock
from pcsearch.data.splits import fold_splits
from pcsearch.errors import InputError, listing
from pcsearch.evaluation.calibration import calibrated, fit_temperature, fit_threshold
from pcsearch.evaluation.correction import Corrected, correct
from pcsearch.evaluation.metrics import f1_score, metric_name
from pcsearch.files import CONFIG_ENDINGS, check_output
from pcsearch.reporting.ensembles import families, unlike_leaders
from pcsearch.reporting.estimate import blind_among, predictions_of, resampler_of
from pcsearch.reporting.verdict import cautions, headline
from pcsearch.study.locations import files_of
from pcsearch.study.rescoring import rescoring_note, with_positive
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, find_trial, leaders_of

_MEGABYTES_A_PARAMETER = 4e-6
logger = logging.getLogger("pcsearch")


@dataclass(frozen=True)
class _Choice:
    """The trials to export, with their mean out-of-fold `probabilities` if they are complete.

    `corrected` is what making the same choice on each resample gives.
    """

    members: list[Trial]
    probabilities: np.ndarray | None
    corrected: Corrected | None = None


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
    """Write the best searched trial, the one with this number or baseline name, or an ensemble."""
    check_output(Path(output), overwrite=overwrite, endings=CONFIG_ENDINGS, inputs=files_of(study))
    study = with_positive(study, positive)
    settings, trials = study.settings, study.trials()
    if trial is None:
        choice = _best(study, trials, ensemble, max_megabytes)
    elif ensemble or max_megabytes is not None:
        raise InputError(
            "--trial names what to export. Drop it, or --ensemble and --max-megabytes."
        )
    else:
        choice = _named(study, find_trial(trials, trial))

    candidate = _as_one_candidate(choice.members, settings.seed).changed(task=_task_of(study))
    names = "; ".join(map(str, choice.members))
    lines = [f"From the study {study.name} ({settings.effort} effort): {names}"]
    if note := rescoring_note(study):
        lines.append(note)
    if choice.probabilities is not None:
        decision, sentences = _decision(study, choice.probabilities, sensitivity)
        candidate = candidate.changed(decision=decision)
        lines += [*_scores(study, choice, choice.probabilities), *sentences]
    elif sensitivity is not None:
        raise InputError("--sensitivity needs a trial that finished every fold.")
    if settings.synthetic:
        lines.append(SYNTHETIC_NOTICE)

    again = shlex.join(["pcsearch", "cv", str(output), *settings.data.arguments()])
    comment = [*lines, f"Data: {settings.description}", f"To score it again: {again}"]
    candidate.save(output, comment="\n".join(comment))
    if len(choice.members) == 1:
        lines += cautions(choice.members[0], trials)
    for line in lines:
        logger.info(line)
    return candidate


def _task_of(study: Study) -> Task:
    """Only a drawn test set is recorded: a marked one is read from the data each time."""
    settings, data = study.settings, study.settings.data
    task = Task(
        label=settings.check.get("label_column", data.label),
        classes=tuple(settings.classes),
        positive=settings.positive,
    )
    if not data.test_fraction:
        return task
    lock = data.lock or Lock(searched=tuple(study.images.digests))
    return task.changed(locked=lock.locked, searched=lock.searched)


def _named(study: Study, trial: Trial) -> _Choice:
    return _Choice([trial], predictions_of(study, [trial])[0] if trial.complete else None)


def _best(
    study: Study, trials: list[Trial], ensemble: bool, max_megabytes: float | None
) -> _Choice:
    find_trial(trials, None)  # raises if there is no winner
    limit = math.inf if max_megabytes is None else max_megabytes
    leaders = leaders_of(trials)
    offered = [trial for trial in leaders if _megabytes(trial) <= limit]
    if not offered:
        raise InputError(
            f"No complete trial is within {limit:g} MB: the smallest has "
            f"{min(map(_megabytes, leaders)):.1f}. Raise --max-megabytes, or search with "
            "--objective f1+cost."
        )
    resampler = resampler_of(study)
    systems = predictions_of(study, offered)
    blind = blind_among(offered)
    if not ensemble:
        return _Choice(offered[:1], systems[0], correct(resampler, systems, blind))
    if len(leaders) < 2:
        raise InputError("An ensemble needs two complete trials. Run more, or drop --ensemble.")
    kinds = families(offered)
    room = np.array([_megabytes(trial) / limit for trial in offered])

    def choose(weights: np.ndarray, among: np.ndarray) -> np.ndarray:
        return unlike_leaders(resampler, weights, systems[among], kinds[among], room[among])

    every_image_once = np.ones((1, systems.shape[1]))
    chosen = np.flatnonzero(choose(every_image_once, np.arange(len(offered)))[0])
    if len(chosen) < 2:
        raise InputError(
            f"No second trial fits beside the best within {limit:g} MB. Raise --max-megabytes, or "
            "drop --ensemble."
        )
    members = [offered[position] for position in chosen]
    return _Choice(members, systems[chosen].mean(0), correct(resampler, systems, blind, choose))


def _megabytes(trial: Trial) -> float:
    return trial.parameters * _MEGABYTES_A_PARAMETER


def _as_one_candidate(members: list[Trial], seed: int) -> Candidate:
    if len(members) == 1:
        return members[0].candidate
    network = Ensemble(members=tuple(member.candidate for member in members))
    return Candidate(network=network, training=None, seed=seed)


def _scores(study: Study, choice: _Choice, probabilities: np.ndarray) -> list[str]:
    images, settings = study.images, study.settings
    answers = probabilities.argmax(1)
    folds = [
        f1_score(images.labels[rows], answers[rows], positive=settings.positive_index)
        for _, rows in fold_splits(images.folds)
    ]
    name = metric_name(settings.positive)
    if not choice.members[0].baseline:
        name += ", raw and optimistic"
    pooled = f1_score(images.labels, answers, positive=settings.positive_index)
    each = ", ".join(f"{f1:.4f}" for f1 in folds)
    lines = [f"{name}: {np.mean(folds):.4f} over the folds ({each}), {pooled:.4f} pooled"]
    if corrected := choice.corrected:
        lines.append(headline(study, corrected.f1(), *corrected.interval()))
    return lines


def _decision(
    study: Study, probabilities: np.ndarray, sensitivity: float | None
) -> tuple[Decision, list[str]]:
    labels, positive = study.images.labels, study.settings.positive_index
    decision = fit_temperature(labels, probabilities)
    if sensitivity is None:
        return decision, []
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
    diseased = calibrated(probabilities, decision.temperature)[:, positive]
    threshold, sentence = fit_threshold(labels == positive, diseased, sensitivity)
    return decision.changed(positive=study.settings.positive, threshold=threshold), [sentence]
