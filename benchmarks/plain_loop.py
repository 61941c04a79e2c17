"""The plain loop: the 2024 protocol in eager float32, scaled from timed epochs of one fold."""

import json
import time

from benchmarks import stock

# isort: split
import torch
from torchvision.transforms import v2

from pcsearch.data.splitting.splits import fold_splits, hold_out
from pcsearch.search.baselines import baseline


def main() -> None:
    parser = stock.data_parser(__doc__)
    parser.add_argument("--network", default="I+D+D+M")
    parser.add_argument("--timed-epochs", type=int, default=1)
    arguments = parser.parse_args()
    cohort, candidate = stock.load_images(arguments), baseline(arguments.network)
    images, labels = stock.decoded(cohort, candidate), torch.from_numpy(cohort.labels)
    normalise = v2.Normalize(*stock.SCALING)
    augment = v2.Compose(
        [v2.RandomHorizontalFlip(), v2.RandomVerticalFlip(), v2.RandomRotation(90)]
    )
    splits = fold_splits(cohort.folds)
    rows = splits[0][0]
    kept, aside = hold_out(cohort.labels[rows], cohort.groups[rows], 0.2, 0)
    training, validation = torch.from_numpy(rows[kept]), torch.from_numpy(rows[aside])
    network, pretrained = stock.stock_network(candidate, len(cohort.classes), arguments.weights)

    totals = {"training_seconds": 0.0, "validation_seconds": 0.0}
    for phase in candidate.training.phases:
        frozen = [] if phase.unfreeze else pretrained
        optimiser = stock.start_phase(network, frozen, phase.learning_rate)
        # The first epoch warms up, and is not counted.
        for epoch in range(1 + arguments.timed_epochs):
            began = time.perf_counter()
            stock.train_mode(network, frozen)
            for batch in training[torch.randperm(len(training))].split(32):
                x = normalise(torch.stack([augment(image) for image in images[batch]]))
                logits = network(x.to(stock.DEVICE))
                loss = torch.nn.functional.cross_entropy(logits, labels[batch].to(stock.DEVICE))
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                loss.item()
            trained = time.perf_counter()
            with torch.no_grad():
                network.eval()(normalise(images[validation]).to(stock.DEVICE)).cpu()
            scale = (epoch > 0) * len(splits) * phase.epochs / arguments.timed_epochs
            totals["training_seconds"] += scale * (trained - began)
            totals["validation_seconds"] += scale * (time.perf_counter() - trained)
    print(json.dumps(totals))


if __name__ == "__main__":
    main()
