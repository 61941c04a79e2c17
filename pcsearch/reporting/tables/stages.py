"""The comparison of stages and widths, as sentences and tables."""

from collections.abc import Iterator

from pcsearch.analysis.stages import StageComparison
from pcsearch.errors import listing
from pcsearch.reporting.tables.papers import percent, signed
from pcsearch.reporting.tables.text_table import TextTable

STAGE_LETTERS = (
    "S2 and S3 are a network's last two stages. Each is a D (a dense block of DenseNet), an M "
    "(MBConv, a light convolution) or a T (Transformer)."
)
_SIZES = {
    "stage2_width": "the width of S2",
    "stage2_depth": "the depth of S2",
    "stage3_width": "the width of S3",
    "stage3_depth": "the depth of S3",
    "stage3_dense_layers": "the dense layers in S3",
}


def stage_sentences(comparison: StageComparison) -> Iterator[str]:
    best, *others = comparison.pairs
    close = [str(pair) for pair in others if not pair.clearly_behind]
    opening = f"Among the papers' stages, {best} (S2+S3) did best on average"
    if not close:
        yield f"{opening}, and clearly so."
    elif len(close) == len(others):
        yield f"{opening}, but these data cannot tell it from any other pair."
    else:
        yield f"{opening}. These data cannot tell it from {listing(close, len(close))}."
    clear = [one for one in comparison.doublings if one.low > 0 or one.high < 0]
    for one in clear:
        yield (
            f"Between {one.least} and {one.most}, doubling {_SIZES[one.setting]} "
            f"{'gained' if one.change > 0 else 'lost'} {percent(abs(one.change))} points of F1."
        )
    if len(clear) < len(comparison.doublings):
        yield f"No {'other ' if clear else ''}width or depth had a clear effect."


def pairs_table(comparison: StageComparison) -> TextTable:
    best, *others = comparison.pairs
    rows = [[str(best), str(best.trials), percent(best.f1), "", ""]]
    rows += [[str(p), str(p.trials), percent(p.f1), signed(p.low), signed(p.high)] for p in others]
    note = (
        f"Low and High are the 95% interval of the difference from {best}. Only trials that "
        "were drawn at random count, so that no pair gains from being tried more."
    )
    return TextTable(["S2+S3", ">Trials", ">Mean pooled F1", ">Low", ">High"], rows, [note])


def doublings_table(comparison: StageComparison) -> TextTable:
    rows = [
        [
            _SIZES[one.setting],
            f"{one.least} to {one.most}",
            *map(signed, (one.change, one.low, one.high)),
        ]
        for one in comparison.doublings
    ]
    return TextTable(
        ["Doubling", ">Tried", ">Change in F1", ">Low", ">High"],
        rows,
        ["Low and High are the 95% interval."],
    )
