"""pcsearch on a published recipe. On a CPU it is scaled from two epochs of each phase."""

import json
import time

import pcsearch  # noqa: F401 (first, for its thread settings)

# isort: split
from benchmarks import stock
from pcsearch.data.splitting.splits import fold_splits
from pcsearch.features.extractor import Extractor
from pcsearch.search.baselines import baseline
from pcsearch.training.crossval import score_all_folds
from pcsearch.training.fitting import fit_once
from pcsearch.training.loop import EpochHooks


def main() -> None:
    parser = stock.data_parser(__doc__)
    parser.add_argument("--network", default="I+D+D+M")
    arguments = parser.parse_args()
    cohort, published = stock.load_images(arguments), baseline(arguments.network)
    first, second = published.training.phases
    phases = [first.changed(epochs=2), second.changed(epochs=2)]
    short = published.changed(training=published.training.changed(phases=phases))
    extractor = Extractor.start(weights=arguments.weights)
    extractor.modules.layers(short, len(cohort.classes))
    if not extractor.runtime.is_cpu:
        began = time.perf_counter()
        score_all_folds(extractor, published, cohort.samples, cohort.splits)
        print(json.dumps({"seconds": time.perf_counter() - began}))
        return
    # The first fold computes the stored views; later ones are alike.
    splits, seconds = fold_splits(cohort.folds), []
    for fold, (rows, scored) in enumerate(splits[:3]):
        began, ends = time.perf_counter(), []
        hooks = EpochHooks(on_epoch=lambda ends=ends: ends.append(time.perf_counter()))
        fitted = fit_once(extractor, short, cohort.samples, rows, fold=fold, hooks=hooks)
        fitted.probabilities(scored)
        unrun = (first.epochs - 2) * (ends[1] - ends[0]) + (second.epochs - 2) * (ends[3] - ends[2])
        seconds.append(time.perf_counter() - began + unrun)
    print(json.dumps({"seconds": sum(seconds) + seconds[-1] * (len(splits) - len(seconds))}))


if __name__ == "__main__":
    main()
