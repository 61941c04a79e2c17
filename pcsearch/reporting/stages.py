"""The papers' question: which stages and widths are best on these images."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pcsearch.errors import listing
from pcsearch.evaluation.effects import effects
from pcsearch.evaluation.resampling import percentiles
from pcsearch.models.hybrid import Hybrid
from pcsearch.reporting.grids import Grid
from pcsearch.reporting.tables import percent, signed
from pcsearch.study.recommending import predictions_of, resampler_of
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial

STAGE_LETTERS = (
    "S2 and S3 are a network's last two stages. Each is a D (a dense block of DenseNet), an M "
    "(MBConv, a light convolution) or a T (Transformer)."
)
FEWEST_OF_A_PAIR = 3
# Beyond those that the pairs' means and the slopes use up.
_SPARE_TRIALS = 10
_SIZES = {
    "stage2_width": "the width of S2",
    "stage2_depth": "the depth of S2",
    "stage3_width": "the width of S3",
    "stage3_depth": "the depth of S3",
    "stage3_dense_layers": "the dense layers in S3",
}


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

    def sentences(self) -> Iterator[str]:
        best, *others = self.pairs
        close = [str(pair) for pair in others if not pair.clearly_behind]
        opening = f"Among the papers' stages, {best} (S2+S3) did best on average"
        if not close:
            yield f"{opening}, and clearly so."
        elif len(close) == len(others):
            yield f"{opening}, but these data cannot tell it from any other pair."
        else:
            yield f"{opening}. These data cannot tell it from {listing(close, len(close))}."
        clear = [one for one in self.doublings if one.low > 0 or one.high < 0]
        for one in clear:
            yield (
                f"Between {one.least} and {one.most}, doubling {_SIZES[one.setting]} "
                f"{'gained' if one.change > 0 else 'lost'} {percent(abs(one.change))} points of F1."
            )
        if len(clear) < len(self.doublings):
            yield f"No {'other ' if clear else ''}width or depth had a clear effect."

    def pairs_grid(self) -> Grid:
        best, *others = self.pairs
        rows = [[str(best), str(best.trials), percent(best.f1), "", ""]]
        rows += [
            [str(p), str(p.trials), percent(p.f1), signed(p.low), signed(p.high)] for p in others
        ]
        note = (
            f"Low and High are the 95% interval of the difference from {best}. Only trials that "
            "were drawn at random count, so that no pair gains from being tried more."
        )
        return Grid(["S2+S3", ">Trials", ">Mean pooled F1", ">Low", ">High"], rows, [note])

    def doublings_grid(self) -> Grid:
        rows = [
            [
                _SIZES[one.setting],
                f"{one.least} to {one.most}",
                *map(signed, (one.change, one.low, one.high)),
            ]
            for one in self.doublings
        ]
        return Grid(
            ["Doubling", ">Tried", ">Change in F1", ">Low", ">High"],
            rows,
            ["Low and High are the 95% interval."],
        )


def compare_stages(study: Study, trials: Sequence[Trial]) -> StageComparison | None:
    """None until two pairs have had a few trials each."""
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
