"""A trial as a config file."""

import logging
import shlex
from pathlib import Path

from pcsearch.candidate import Candidate
from pcsearch.data.dataset import SYNTHETIC_NOTICE
from pcsearch.errors import InputError
from pcsearch.files import check_output
from pcsearch.results.leaderboard import verdict
from pcsearch.search.storage import Study
from pcsearch.search.trials import Trial, winner
from pcsearch.training.metrics import metric_name

logger = logging.getLogger("pcsearch")


def export(
    study: Study, output: str | Path, *, trial: int | str | None = None, overwrite: bool = False
) -> Candidate:
    """Write the best searched trial, or the one with this number or baseline name."""
    check_output(Path(output), overwrite=overwrite)
    settings, trials = study.settings, study.trials()
    chosen = _find(trials, trial)
    lines = [f"From the study {study.name} ({settings.effort} effort): {chosen}"]
    if chosen.scores:
        folds = ", ".join(f"{f1:.4f}" for f1 in chosen.scores.fold_f1)
        lines.append(f"{metric_name(settings.positive)}: {chosen.scores.f1:.4f} (folds: {folds})")
    lines += [SYNTHETIC_NOTICE] * settings.synthetic
    again = shlex.join(["pcsearch", "cv", str(output), *settings.data.arguments()])
    comment = [*lines, f"Data: {settings.description}", f"To score it again: {again}"]
    chosen.candidate.save(output, comment="\n".join(comment))
    for line in (*lines, *verdict(chosen, trials, no_skill=settings.no_skill_f1)):
        logger.info(line)
    return chosen.candidate


def _find(trials: list[Trial], wanted: int | str | None) -> Trial:
    if wanted is None:
        if best := winner(trials):
            return best
        raise InputError(
            "No searched trial has finished. Run more trials, or name a baseline with --trial."
        )
    for trial in reversed(trials):
        if str(wanted).casefold() in (str(trial.number), (trial.baseline or "").casefold()):
            return trial
    raise InputError(f"The study has no trial {wanted!r}. `pcsearch show` lists numbers and names.")
