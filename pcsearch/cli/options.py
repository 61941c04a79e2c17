"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from pcsearch.data.conditions import as_where, parse_condition
from pcsearch.errors import InputError

if TYPE_CHECKING:
    from pcsearch.data.source import Data

Command = Callable[..., None]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Force = Annotated[bool, Option("--force", help="Replace an output that exists.")]
Backbone = Annotated[
    str | None,
    Option(
        metavar="NAMES",
        help="Encoders in place of the space's own, with commas: names from `pcsearch backbones`, "
        "timm names, hf-hub:OWNER/NAME or folders. [default: the space's]",
    ),
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Study = Annotated[str | None, Option(help="The study's name. [default: the only one]")]
Storage = Annotated[
    str | None,
    Option(
        metavar="URL",
        envvar="PCSEARCH_STORAGE",
        help="A postgresql:// or sqlite:/// database for studies. [default: studies/NAME/study.db]",
    ),
]
Weights = Annotated[
    Path | None,
    Option(envvar="PCSEARCH_WEIGHTS", help="A folder from `pcsearch fetch`. [default: the hub]"),
]
Effort = Annotated[
    Literal["quick", "full"] | None,
    Option(help="The training budget. [default: full on a GPU, quick on a CPU]"),
]
Each = Annotated[
    str | None, Option(metavar="COLUMN", help="Run once for each of its values. [default: once]")
]
Config = Annotated[str, Argument(help="A config file, or a baseline's name.")]
Pretrained = Annotated[
    Path | None, Option(help="A folder from `pcsearch pretrain`. [default: the config's own]")
]
ModelFolder = Annotated[Path, Argument(help="A folder that `pcsearch train` wrote.")]
Images = Annotated[Path, Argument(help="An image, a folder of images, or a table of them.")]
ImageColumn = Annotated[
    str | None,
    Option(
        metavar="COLUMN", help="A table's column of images. [default: the one that names files]"
    ),
]
SkipUnreadable = Annotated[
    bool, Option("--skip-unreadable", help="Go on without files that cannot be read.")
]
SamePatients = Annotated[
    Literal["yes", "no"] | None,
    Option(
        help="Is an id in two places, or in the training data too, one person? [default: in doubt]"
    ),
]
Pattern = Annotated[
    str | None,
    Option(help="Take columns from each path, as in '{label}/{patient}/*'. [default: none]"),
]
Clinical = Annotated[
    list[Path] | None,
    Option(
        metavar="SHEET",
        help="A table with a row for each patient or slide, joined to the images by its ids. "
        "Repeat it for STAMP's two. [default: none]",
    ),
]
ClinicalId = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The sheet's column of ids. [default: the one that matches]"),
]
Site = Annotated[
    str | None,
    Option(
        metavar="COLUMN|none",
        help="The hospital, scanner or batch. [default: a column or folder that is plainly one]",
    ),
]
DATA_HELP = "Class folders, a table of images, or a folder with a labels.csv."


def _data_options(
    where: Annotated[
        list[str] | None,
        Option(
            metavar="CONDITION",
            help="Rows to keep, as in site=A, 'site!=B' or 'grade>=2'. Repeatable. [default: all]",
        ),
    ] = None,
    image_column: ImageColumn = None,
    clinical: Clinical = None,
    clinical_id: ClinicalId = None,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="The column to predict. [default: label]")
    ] = None,
    merge: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS=LABELS",
            help="Make one class of several, as in benign=normal,polyp. Repeatable. [default: "
            "none]",
        ),
    ] = None,
    unit: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="patient or slide, if a label belongs to all its images together, and only some "
            "may show the disease. [default: image]",
        ),
    ] = None,
    group: Annotated[
        str | None,
        Option(
            metavar="COLUMN|none",
            help="Rows that must share a fold. [default: a patient, case, slide or group column]",
        ),
    ] = None,
    site: Site = None,
    positive: Annotated[
        str | None,
        Option(metavar="CLASS", help="The disease class, of two. [default: from the names]"),
    ] = None,
    pattern: Pattern = None,
    folds: Annotated[
        int | None, Option(min=2, max=100, help="The number of folds. [default: 5]")
    ] = None,
    fold_column: Annotated[
        str | None,
        Option(metavar="COLUMN|none", help="Your own folds. [default: a fold column or folders]"),
    ] = None,
    test_fraction: Annotated[
        float | None,
        Option(
            min=0.05, max=0.5, help="Lock this share of the groups as a test set. [default: none]"
        ),
    ] = None,
    skip_unreadable: SkipUnreadable = False,
    same_patients: SamePatients = None,
) -> None:
    """Only its signature is used."""


def takes_data(command: Command) -> Command:
    """Add the data options to a command, whose `data` then arrives as a `Data`."""
    shared = inspect.signature(_data_options).parameters
    declared = dict(inspect.signature(command).parameters)
    required = declared["data"].default is inspect.Parameter.empty
    path = Annotated[Path, Option(help=DATA_HELP)]
    without = "./data, or a demo" if command.__name__ == "run" else "without a config, the study's"
    optional_path = Annotated[Path | None, Option(help=f"{DATA_HELP} [default: {without}]")]
    declared["data"] = declared["data"].replace(annotation=path if required else optional_path)

    @wraps(command)
    def with_data(**arguments: Any) -> None:
        options = {name: arguments.pop(name) for name in shared} | {"path": arguments.pop("data")}
        command(data=_to_data(options), **arguments)

    return _with_parameters(with_data, [*declared.values(), *shared.values()])


def takes_options_of(listed: Command) -> Callable[[Command], Command]:
    """Put the options that a function lists in place of a command's **keywords."""

    def add(command: Command) -> Command:
        first, *others, _ = inspect.signature(command).parameters.values()
        return _with_parameters(
            command, [first, *inspect.signature(listed).parameters.values(), *others]
        )

    return add


def _with_parameters(command: Command, parameters: list[inspect.Parameter]) -> Command:
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in parameters]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in parameters}
    return command


def _to_data(options: dict[str, Any]) -> "Data":
    from pcsearch.data.source import Data, parse_merges

    if empty := [name for name, value in options.items() if value == ""]:
        raise InputError(f"--{empty[0].replace('_', '-')} is empty. Give it a value, or drop it.")
    options["where"] = as_where(map(parse_condition, options["where"] or ()))
    options["merge"] = parse_merges(options["merge"] or ())
    return Data(**{name: value for name, value in options.items() if value})
