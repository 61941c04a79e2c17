"""Commands that take a config or a baseline's name."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import pcsearch
from pcsearch.cli import options
from pcsearch.cli.output import note_unused_folds, print_all, print_json, say, suggest
from pcsearch.errors import InputError
from pcsearch.files import check_output

Effort = Literal["quick", "full"]
BaselineEffort = Annotated[
    Effort | None,
    Option(help="For a baseline's name: the published recipe, or a shortened one. [default: full]"),
]


def _is_file(config: str) -> bool:
    return Path(config).is_file() or Path(config).suffix.lower() in (".yaml", ".yml")


def _candidate(
    config: str, effort: Effort | None = None, pretrained: Path | None = None
) -> "pcsearch.Candidate":
    if not _is_file(config):
        return pcsearch.baseline(config, effort=effort or "full", pretrained=pretrained is not None)
    candidate = pcsearch.Candidate.load(config)
    if effort:
        raise InputError(
            f"--effort is for a baseline's name, and {config} holds its own schedule. Drop "
            "--effort, and edit the config's `training` section to change that."
        )
    return candidate


def _names(config: str, effort: Effort | None) -> list[str]:
    """A config file, or the baselines that a selection such as '2024' stands for."""
    from pcsearch.search.baselines import select_baselines

    if _is_file(config):
        return [config]
    if names := [baseline.name for baseline in select_baselines(config, effort or "full")]:
        return names
    raise InputError(f"{config!r} names nothing to score. Give a config file or a baseline.")


def _refuse_unused_folds(data: "pcsearch.Data", protocol: str, repeats: int | None) -> None:
    given_folds = (data.fold_column or "none").lower() != "none"
    if protocol == "holdout" and (data.folds or given_folds):
        raise InputError(
            "--protocol holdout draws nine splits of its own, from five groups or more. Drop it, "
            "or drop --folds and --fold-column."
        )
    if repeats and given_folds:
        raise InputError("--repeats draws fresh folds. Drop it, or drop --fold-column.")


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
    effort: BaselineEffort = None,
    each: options.Each = None,
    pretrained: options.Pretrained = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    weights: options.Weights = None,
) -> None:
    """Score a config as a trial is scored."""
    from pcsearch.data.tasks import load_for_task
    from pcsearch.reporting.tables.comparison import Comparison

    _refuse_unused_folds(data, protocol, repeats)
    candidates = {name: _candidate(name, effort, pretrained) for name in _names(config, effort)}
    first = next(iter(candidates.values()))
    parts = options.each_in_turn(data, each).values()
    datasets = [load_for_task(part, first.task, seed=first.seed) for part in parts]

    from pcsearch.api.training import as_candidate, score_candidate
    from pcsearch.features.extractor import Extractor

    extractor = Extractor.start(device, weights)
    candidates = {name: as_candidate(one, pretrained) for name, one in candidates.items()}
    documents = []
    for dataset in datasets:
        comparison = Comparison(dataset, protocol, repeats)
        for name, candidate in candidates.items():
            scores = score_candidate(extractor, candidate, dataset, protocol, repeats)
            comparison.add(name, candidate, scores)
        documents += comparison.summaries()
        if not as_json:
            print_all(comparison.tables())
    if as_json:
        print_json(documents[0] if len(documents) == 1 else documents)


@options.takes_data
def train(
    config: Annotated[
        str | None,
        Argument(help="A config file, or a baseline's name. [default: the recommended model]"),
    ] = None,
    data: "pcsearch.Data" = None,  # type: ignore[assignment]
    study: options.Study = None,
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")] = Path("model"),
    effort: BaselineEffort = None,
    pretrained: options.Pretrained = None,
    force: options.Force = False,
    storage: options.Storage = None,
    device: options.Device = "auto",
    weights: options.Weights = None,
) -> None:
    """Train the model that a study recommends, or a config, and save it."""
    if config is None:
        if data.given() or effort or pretrained:
            raise InputError(
                "Without a config, `train` takes the study's own data and recipes. Drop the other "
                "options, or write a config with `pcsearch export --ensemble` and train that."
            )
        opened = pcsearch.open_study(study, storage=storage)
        card = pcsearch.train_recommended(
            opened, output, overwrite=force, device=device, weights=weights
        )
    elif study:
        raise InputError("Give a config or --study, but not both.")
    elif "path" not in data.given():
        raise InputError(f"Say which images to train {config} on, with --data.")
    else:
        check_output(output, overwrite=force, folder=True, inputs=[config, data.path, pretrained])
        note_unused_folds(data, "train")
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
    suggest("evaluate", output, "--data", "TEST_IMAGES")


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
    check_output(output, overwrite=True, folder=True, inputs=[config, data.path])
    note_unused_folds(data, "pretrain")
    pcsearch.pretrain(
        _candidate(config),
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
    from pcsearch.reporting.tables.comparison import catalogue, catalogue_table

    if as_json:
        print_json(catalogue())
    else:
        print_all(catalogue_table())
