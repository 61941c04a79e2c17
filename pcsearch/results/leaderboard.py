"""What a study found, as JSON and as tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import RenderableType

from pcsearch.candidate import Candidate, Hybrid
from pcsearch.data.dataset import SYNTHETIC_NOTICE
from pcsearch.results.tables import PaperRow, mean_and_sd, new_table, paper_table
from pcsearch.search.baselines import all_baselines
from pcsearch.search.storage import Study
from pcsearch.search.trials import Trial, ranked, winner
from pcsearch.training.metrics import metric_name


def summary(study: Study) -> dict[str, Any]:
    settings, trials = study.settings, study.trials()
    best = winner(trials)
    return {
        "study": study.name,
        "data": settings.description,
        "synthetic": settings.synthetic,
        "effort": settings.effort,
        "metric": "macro_f1" if settings.positive is None else "f1",
        "positive": settings.positive,
        "no_skill_f1": settings.no_skill_f1,
        "best": best and best.number,
        "estimate": None,
        "trials": [trial.summary() for trial in trials],
    }


def leaderboard(study: Study, *, top: int = 10) -> Iterator[RenderableType]:
    settings, trials = study.settings, study.trials()
    states = Counter(trial.state.name.lower() for trial in trials if trial.searched)
    metric = metric_name(settings.positive)
    yield f"Study {study.name}, {settings.effort} effort: {settings.description}"
    if settings.synthetic:
        yield SYNTHETIC_NOTICE
    yield (
        f"Scores are {metric} in percent, as mean (sd) over {settings.folds} folds. "
        f"One fixed answer scores {100 * settings.no_skill_f1:.1f}."
    )
    leaders = ranked(trial for trial in trials if trial.baseline is None)
    if leaders:
        counts = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
        yield f"\nBest searched trials ({counts})"
        yield from _searched_table(leaders[:top])
    else:
        yield "\nNo searched trial has finished."
    order = list(all_baselines())
    baselines = sorted(
        (trial for trial in trials if trial.baseline and trial.complete),
        key=lambda trial: order.index(str(trial.baseline)),
    )
    if baselines:
        yield "\nThe papers' systems on the same folds"
        yield from paper_table([_paper_row(trial) for trial in leaders[:1] + baselines])
    for trial in [trial for trial in trials if "failure" in trial.stored.user_attrs][-5:]:
        yield f"Failed: {trial}. {trial.stored.user_attrs['failure']}"
    if leaders:
        yield ""
        yield from verdict(leaders[0], trials, no_skill=settings.no_skill_f1)


def verdict(trial: Trial, trials: Sequence[Trial], *, no_skill: float) -> Iterator[str]:
    """What a reader should know before trusting this trial's score."""
    if not trial.complete:
        yield f"Trial {trial.number} is {trial.state.name}: it finished {len(trial.scores)} folds."
        return
    searched = sum(other.counted for other in trials)
    if trial is winner(trials) and searched > 1:
        yield (
            f"The winner's F1 of {100 * trial.scores.f1:.1f} is optimistic: it is the best of "
            f"{searched} tries on the same folds. Report its score on new patients."
        )
    rival = next(iter(ranked(other for other in trials if other.baseline)), None)
    if rival and rival.scores.rank() < trial.scores.rank():
        yield (
            f"The baseline {rival} beats it, with F1 {100 * rival.scores.f1:.1f}. "
            f"Export that one with --trial {rival.number}."
        )
    if trial.scores.f1 <= no_skill + 1e-9:
        yield "It does no better than giving every image the same answer."


def _searched_table(trials: Sequence[Trial]) -> Iterator[RenderableType]:
    table = new_table("Trial", "Network", ">F1", ">Log-loss", ">Parameters", "Training")
    for trial in trials:
        origin = "" if trial.rescored is None else f" (trial {trial.rescored}, pre-trained)"
        table.add_row(
            str(trial.number),
            f"{trial.candidate.network}{origin}",
            mean_and_sd(trial.scores, "f1"),
            f"{trial.scores.log_loss:.3f}",
            f"{trial.stored.user_attrs['parameters']:,}",
            _training(trial.candidate),
        )
    yield table
    yield "Unless marked, not pre-trained on histopathology: I and D start from ImageNet."


def _training(candidate: Candidate) -> str:
    assert candidate.training and isinstance(candidate.network, Hybrid)
    first, *later = candidate.training.phases
    words = [f"rate {first.learning_rate:.1e}", f"dropout {candidate.network.dropout:.2f}"]
    words += [f"tune {phase.unfreeze} at {phase.learning_rate:.1e}" for phase in later]
    words += ["CLAHE"] * bool(candidate.preprocessing.clahe)
    if candidate.augmentation:
        words.append("flips+rotation" if candidate.augmentation.rotation else "flips")
    return ", ".join(words)


def _paper_row(trial: Trial) -> PaperRow:
    attributes = trial.stored.user_attrs
    return PaperRow(
        name=trial.baseline or f"Winner: trial {trial.number}",
        scores=trial.scores,
        shortened=attributes.get("shortened", False),
        pretrained=attributes["pretrained"],
        published=attributes.get("published", {}),
    )
