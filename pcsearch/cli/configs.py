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
    from pcsearch.api.scoring import compare

    documents = []
    for comparison in compare(
        config,
        data,
        protocol=protocol,
        repeats=repeats,
        effort=effort,
        each=each,
        pretrained=pretrained,
        device=device,
        weights=weights,
    ):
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
    from pcsearch.search.baselines import candidate_named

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
            candidate_named(config, effort, pretrained=pretrained is not None),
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
    from pcsearch.search.baselines import candidate_named

    check_output(output, overwrite=True, folder=True, inputs=[config, data.path])
    note_unused_folds(data, "pretrain")
    pcsearch.pretrain(
        candidate_named(config),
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
