"""A trial, or an ensemble of trials, as a config file."""

import logging
import math
import shlex
from pathlib import Path

import numpy as np

from pcsearch.config.candidate import Candidate, Decision, Ensemble
from pcsearch.data.dataset import SYNTHETIC_NOTICE
from pcsearch.data.splits import fold_splits
from pcsearch.errors import InputError
from pcsearch.evaluation.calibration import calibrated, fit_temperature, fit_threshold
from pcsearch.evaluation.correction import Corrected
from pcsearch.evaluation.metrics import f1_score, metric_name
from pcsearch.files import check_output
from pcsearch.reporting.ensembles import families, unlike_leaders
from pcsearch.reporting.estimate import corrected_choice, predictions_of, resampler_of
from pcsearch.reporting.verdict import cautions, headline
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, find_trial, leaders_of

_MEGABYTES_A_PARAMETER = 4e-6
logger = logging.getLogger("pcsearch")


def export(
    study: Study,
    output: str | Path,
    *,
    trial: int | str | None = None,
    ensemble: bool = False,
    sensitivity: float | None = None,
    max_megabytes: float | None = None,
    overwrite: bool = False,
) -> Candidate:
    """Write the best searched trial, the one with this number or baseline name, or an ensemble."""
    check_output(Path(output), overwrite=overwrite)
    settings, trials = study.settings, study.trials()
    if trial is not None and (ensemble or max_megabytes):
        raise InputError(
            "--trial names what to export. Drop it, or --ensemble and --max-megabytes."
        )
    members, corrected = [find_trial(trials, trial)], None
    if trial is None:
        members, corrected = _choose(study, trials, ensemble, max_megabytes)
    candidate = members[0].candidate
    if len(members) > 1:
        network = Ensemble(members=tuple(member.candidate for member in members))
        candidate = Candidate(network=network, training=None, seed=settings.seed)
    names = "; ".join(map(str, members))
    lines = [f"From the study {study.name} ({settings.effort} effort): {names}"]
    if members[0].complete:
        probabilities = predictions_of(study, members).mean(0)
        lines += _scores(study, probabilities, corrected, searched=not members[0].baseline)
        decision, sentences = _decision(study, probabilities, sensitivity)
        candidate, lines = candidate.changed(decision=decision), lines + sentences
    elif sensitivity:
        raise InputError("--sensitivity needs a trial that finished every fold.")
    lines += [SYNTHETIC_NOTICE] * settings.synthetic
    again = shlex.join(["pcsearch", "cv", str(output), *settings.data.arguments()])
    comment = [*lines, f"Data: {settings.description}", f"To score it again: {again}"]
    candidate.save(output, comment="\n".join(comment))
    for line in (*lines, *(cautions(members[0], trials) if len(members) == 1 else ())):
        logger.info(line)
    return candidate


def _choose(
    study: Study, trials: list[Trial], ensemble: bool, max_megabytes: float | None
) -> tuple[list[Trial], Corrected]:
    """The trials, and what making that same choice on each resample gives."""
    offered = leaders_of(trials)
    sizes = np.array([trial.parameters * _MEGABYTES_A_PARAMETER for trial in offered])
    limit = max_megabytes or math.inf
    offered = [trial for trial, size in zip(offered, sizes, strict=True) if size <= limit]
    if not offered:
        raise InputError(
            f"No complete trial is within {limit:g} MB: the smallest has {sizes.min():.1f}. "
            "Raise --max-megabytes, or search with --objective f1+cost."
        )
    if not ensemble:
        return offered[:1], corrected_choice(study, offered)
    if len(offered) < 2:
        raise InputError("An ensemble needs two complete trials. Run more, or drop --ensemble.")
    resampler, systems, kinds = (
        resampler_of(study),
        predictions_of(study, offered),
        families(offered),
    )

    room = sizes[sizes <= limit] / limit

    def choose(weights: np.ndarray, among: np.ndarray) -> np.ndarray:
        return unlike_leaders(resampler, weights, systems[among], kinds[among], room[among])

    (shares,) = choose(np.ones((1, systems.shape[1])), np.arange(len(offered)))
    return [offered[at] for at in np.flatnonzero(shares)], corrected_choice(study, offered, choose)


def _scores(
    study: Study, probabilities: np.ndarray, corrected: Corrected | None, *, searched: bool
) -> list[str]:
    images, settings, answers = study.images, study.settings, probabilities.argmax(1)
    folds = [
        f1_score(images.labels[rows], answers[rows], positive=settings.positive_index)
        for _, rows in fold_splits(images.folds)
    ]
    name = metric_name(settings.positive) + ", raw and optimistic" * searched
    pooled = f1_score(images.labels, answers, positive=settings.positive_index)
    each = ", ".join(f"{f1:.4f}" for f1 in folds)
    lines = [f"{name}: {np.mean(folds):.4f} over the folds ({each}), {pooled:.4f} pooled"]
    return lines + ([headline(study, corrected.f1(), *corrected.interval())] if corrected else [])


def _decision(
    study: Study, probabilities: np.ndarray, sensitivity: float | None
) -> tuple[Decision, list[str]]:
    labels, positive = study.images.labels, study.settings.positive_index
    decision = fit_temperature(labels, probabilities)
    if sensitivity is None:
        return decision, []
    if positive is None:
        raise InputError(
            "--sensitivity needs two classes, one of them the disease. Name it with --positive "
            "when the study is started."
        )
    diseased = calibrated(probabilities, decision.temperature)[:, positive]
    threshold, sentence = fit_threshold(labels == positive, diseased, sensitivity)
    return decision.changed(positive=study.settings.positive, threshold=threshold), [sentence]
