"""The tuned loop: Optuna on pcsearch's space and schedule, with no sharing between trials.

Data is resident, tensors are channels-last, a GPU uses mixed precision, and MedianPruner prunes.
"""

import json
import math
import time

from benchmarks import stock

# isort: split
import optuna
import torch
from torch.nn import functional

from pcsearch.config.space import Space, load_space
from pcsearch.data.splitting.splits import fold_splits
from pcsearch.evaluation.metrics import f1_score
from pcsearch.models.cost import training_gflop
from pcsearch.search.sampler import Sampler

DEVICE = stock.DEVICE


def augmented(x, augmentation):
    if augmentation is None:
        return x
    angle = (torch.rand(len(x), device=DEVICE) - 0.5) * math.pi * bool(augmentation.rotation)
    flip = torch.randint(0, 2, (len(x), 2, 1), device=DEVICE) * 2 - 1
    zero, cos, sin = torch.zeros_like(angle), angle.cos(), angle.sin()
    matrix = torch.stack([cos, -sin, zero, sin, cos, zero], 1).view(-1, 2, 3) * flip
    grid = functional.affine_grid(matrix, x.shape, align_corners=False)
    x = functional.grid_sample(x, grid, padding_mode="reflection", align_corners=False)
    return x.contiguous(memory_format=torch.channels_last)


def predictions(candidate, images, labels, rows, scored, weights):
    network, pretrained = stock.stock_network(candidate, int(labels.max()) + 1, weights)
    network.to(memory_format=torch.channels_last)
    rows, size = torch.as_tensor(rows, device=DEVICE), candidate.training.batch_size
    batches = math.ceil(len(rows) / size)
    precision = torch.autocast(DEVICE.type, torch.bfloat16, enabled=DEVICE.type == "cuda")
    for phase in candidate.training.phases:
        thawed = len(pretrained) if phase.unfreeze == "all" else phase.unfreeze
        frozen = pretrained[: len(pretrained) - thawed]
        optimiser = stock.start_phase(network, frozen, phase.learning_rate)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, phase.epochs * batches)
        stock.train_mode(network, pretrained)
        for _ in range(phase.epochs):
            for batch in rows[torch.randperm(len(rows), device=DEVICE)].tensor_split(batches):
                x = augmented(images[batch], candidate.augmentation)
                with precision:
                    loss = functional.cross_entropy(network(x), labels[batch])
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                schedule.step()
    with torch.no_grad(), precision:
        return network.eval()(images[scored]).argmax(1).cpu().numpy()


def main() -> None:
    parser = stock.data_parser(__doc__)
    parser.add_argument("--effort", default="quick")
    parser.add_argument("--seconds", type=float, default=300)
    arguments = parser.parse_args()
    cohort, effort = stock.load_images(arguments), arguments.effort
    # With the papers' own head, which a stock loop can train.
    space = Space.parse(load_space("paper").model_dump() | {"hybrid_head": "dense"}, origin="paper")
    # Only to turn Optuna's suggestions into the same networks.
    translator = Sampler(space, effort=effort, seed=0, classes=len(cohort.classes))
    labels, resident, folds = torch.from_numpy(cohort.labels).to(DEVICE), {}, []
    mean, std = (torch.tensor(v)[:, None, None] for v in stock.SCALING)

    def objective(trial):
        candidate, _ = translator.candidate(trial, {})
        if training_gflop(candidate, 2) > (space.budget(effort).max_gflop or math.inf):
            raise optuna.TrialPruned
        if candidate.preprocessing not in resident:
            images = (stock.decoded(cohort, candidate) - mean) / std
            resident[candidate.preprocessing] = images.to(DEVICE, memory_format=torch.channels_last)
        images, scores = resident[candidate.preprocessing], []
        for fold, (rows, scored) in enumerate(fold_splits(cohort.folds)):
            predicted = predictions(candidate, images, labels, rows, scored, arguments.weights)
            scores.append(
                f1_score(cohort.labels[scored], predicted, positive=cohort.positive_index)
            )
            folds.append(trial.number)
            trial.report(sum(scores) / len(scores), fold)
            if trial.should_prune():
                raise optuna.TrialPruned
        return sum(scores) / len(scores)

    sampler, pruner = optuna.samplers.TPESampler(seed=0), optuna.pruners.MedianPruner()
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    began = time.perf_counter()
    study.optimize(objective, timeout=arguments.seconds)
    seconds = time.perf_counter() - began
    print(json.dumps({"seconds": seconds, "trials": len(set(folds)), "folds": len(folds)}))


if __name__ == "__main__":
    main()
