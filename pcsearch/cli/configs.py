"""Commands that take a config or a baseline's name."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import pcsearch
from pcsearch.cli import options
from pcsearch.cli.output import print_all, print_json, say, suggest

BaselineEffort = Annotated[
    Literal["quick", "full"],
    Option(help="For a baseline's name: the published recipe (full), or a shortened one."),
]


def _is_file(config: str) -> bool:
    return Path(config).is_file() or Path(config).suffix.lower() in (".yaml", ".yml")


def _candidate(
    config: str, effort: Literal["quick", "full"], pretrained: Path | None = None
) -> "pcsearch.Candidate":
    if _is_file(config):
        return pcsearch.Candidate.load(config)
    return pcsearch.baseline(config, effort=effort, pretrained=pretrained is not None)


@options.takes_data
def cv(
    config: Annotated[str, Argument(help="A config file, or baselines as --baselines names them.")],
    data: "pcsearch.Data",
    protocol: Annotated[
        Literal["folds", "holdout"],
        Option(help="Cross-validation, or the 2025 paper's nine 60/20/20 hold-outs."),
    ] = "folds",
    repeats: Annotated[
        int | None,
        Option(min=1, max=100, help="Score on this many fresh folds and seeds. [default: its own]"),
    ] = None,
    effort: BaselineEffort = "full",
    each: options.Each = None,
    pretrained: options.Pretrained = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    weights: options.Weights = None,
) -> None:
    """Score a config as a trial is scored."""
    from pcsearch.data.checking import load
    from pcsearch.reporting.comparison import Comparison
    from pcsearch.search.baselines import select_baselines

    names = [config] if _is_file(config) else [b.name for b in select_baselines(config, effort)]
    candidates = {name: _candidate(name, effort, pretrained) for name in names}
    seed = next((candidate.seed for candidate in candidates.values()), 0)
    datasets = [load(part, seed=seed) for part in options.each_in_turn(data, each).values()]

    from pcsearch.training.engine import Engine
    from pcsearch.training.jobs import as_candidate, score_candidate

    engine = Engine.start(device, weights)
    candidates = {name: as_candidate(found, pretrained) for name, found in candidates.items()}
    documents = []
    for dataset in datasets:
        comparison = Comparison(dataset, protocol, repeats)
        for name, candidate in candidates.items():
            scores = score_candidate(engine, candidate, dataset, protocol, repeats)
            comparison.add(name, candidate, scores)
        documents += comparison.summaries()
        if not as_json:
            print_all(comparison.tables())
    if as_json:
        print_json(documents[0] if len(documents) == 1 else documents)


@options.takes_data
def train(
    config: options.Config,
    data: "pcsearch.Data",
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")] = Path("model"),
    effort: BaselineEffort = "full",
    pretrained: options.Pretrained = None,
    force: options.Force = False,
    device: options.Device = "auto",
    weights: options.Weights = None,
) -> None:
    """Train a config on all of the data, and save the model."""
    card = pcsearch.train(
        _candidate(config, effort, pretrained),
        data,
        output,
        pretrained=pretrained,
        overwrite=force,
        device=device,
        weights=weights,
    )
    say(f"Saved {output}, trained on {card.training_images} images.")
    suggest("evaluate", output, "--data", "IMAGES_OF_OTHER_PATIENTS")


@options.takes_data
def pretrain(
    config: options.Config,
    data: "pcsearch.Data",
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")] = Path(
        "weights"
    ),
    effort: options.Effort = None,
    force: options.Force = False,
    device: options.Device = "auto",
    weights: options.Weights = None,
) -> None:
    """Pre-train a config's network on a larger labelled set. The same command again resumes."""
    pcsearch.pretrain(
        _candidate(config, "full"),
        data,
        output,
        effort=effort,
        overwrite=force,
        device=device,
        weights=weights,
    )
    suggest("cv", config, "--pretrained", output, "--data", "YOUR_IMAGES")


def baselines(as_json: options.Json = False) -> None:
    """List the papers' systems."""
    from pcsearch.reporting.comparison import catalogue, catalogue_table

    if as_json:
        print_json(catalogue())
    else:
        print_all(catalogue_table())
