"""The papers' question: which stages and widths are best on these images."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pcsearch.evaluation.effects import effects
from pcsearch.evaluation.resampling import percentiles
from pcsearch.models.hybrid import Hybrid
from pcsearch.study.recommending import predictions_of, resampler_of
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial

FEWEST_OF_A_PAIR = 3
# Beyond those that the pairs' means and the slopes use up.
_SPARE_TRIALS = 10
_SIZES = ("stage2_width", "stage2_depth", "stage3_width", "stage3_depth", "stage3_dense_layers")


@dataclass(frozen=True)
class Pair:
    """`f1` is the mean of its trials. `low` and `high` bound its difference from the best pair."""

    stage2: str
    stage3: str
    trials: int
    f1: float
    low: float
    high: float

    @property
    def clearly_behind(self) -> bool:
        return self.high < 0

    def __str__(self) -> str:
        return f"{self.stage2}+{self.stage3}"


@dataclass(frozen=True)
class Doubling:
    """What twice as much of a `setting` did to F1, between its least and its most."""

    setting: str
    least: int
    most: int
    change: float
    low: float
    high: float


@dataclass(frozen=True)
class StageComparison:
    """The pairs are best first."""

    pairs: list[Pair]
    doublings: list[Doubling]


def compare_stages(study: Study, trials: Sequence[Trial]) -> StageComparison | None:
    """The pairs of stages compared, once two of them have had a few trials each."""
    fair = drawn_at_random(study, trials)
    fair = [trial for trial in fair if isinstance(trial.candidate.network, Hybrid)]
    counts = Counter(trial.candidate.network.stages() for trial in fair)
    names = [name for name, count in counts.items() if count >= FEWEST_OF_A_PAIR]
    if len(names) < 2:
        return None
    fair = [trial for trial in fair if trial.candidate.network.stages() in names]
    kinds = np.array([names.index(trial.candidate.network.stages()) for trial in fair])
    settings = [setting for setting in _SIZES if _varies_within_a_pair(setting, fair)]
    if len(fair) < len(names) + len(settings) + _SPARE_TRIALS:
        settings = []
    sizes = [[math.log2(t.stored.params.get(setting, 1)) for setting in settings] for t in fair]
    answers = predictions_of(study, fair).argmax(-1)
    found = effects(resampler_of(study), answers, kinds, np.array(sizes))

    best_first = np.argsort(-found.of_kinds[0], kind="stable")
    gaps = found.of_kinds - found.of_kinds[:, best_first[:1]]
    pairs = []
    for at in best_first.tolist():
        second, third = name = names[at]
        f1 = float(found.of_kinds[0, at])
        pairs.append(Pair(second, third, counts[name], f1, *percentiles(gaps[:, at])))
    doublings = []
    for setting, changes in zip(settings, found.of_sizes.T, strict=True):
        tried = [trial.stored.params[setting] for trial in fair if setting in trial.stored.params]
        doublings.append(
            Doubling(setting, min(tried), max(tried), float(changes[0]), *percentiles(changes))
        )
    return StageComparison(pairs, doublings)


def drawn_at_random(study: Study, trials: Sequence[Trial]) -> list[Trial]:
    """The complete trials that neither a score nor the author of the space chose."""
    chosen_beforehand = len(study.settings.inherited) + len(study.settings.space.starts)
    searched = [trial for trial in trials if trial.searched]
    return [trial for trial in searched[chosen_beforehand:] if trial.blind and trial.complete]


def _varies_within_a_pair(setting: str, trials: Sequence[Trial]) -> bool:
    seen = {(t.candidate.network.stages(), t.stored.params.get(setting)) for t in trials}
    return len(seen) > len({pair for pair, _ in seen})
