"""The `pcsearch` command. Each command imports what it needs, so that --help is instant."""

import gc
import io
import logging
import sys
from collections.abc import Callable

import typer

from pcsearch.cli import configs, data, models, search, studies, upkeep
from pcsearch.cli.output import MessageHandler, say
from pcsearch.cli.parsing import Command, Commands
from pcsearch.errors import InputError, wording_hardware_faults

_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000

_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "From labelled images to answers": [search.run, configs.train, models.predict],
    "Prepare the images": [data.check, data.tile],
    "Read the results": [
        studies.show,
        studies.report,
        studies.audit,
        studies.studies,
        studies.dashboard,
    ],
    "Test and use a model": [
        models.evaluate,
        studies.unlock,
        models.explain,
        models.app,
        models.onnx,
    ],
    "Work with one network": [studies.export, configs.cv, configs.pretrain, configs.baselines],
    "Set up a machine": [upkeep.doctor, upkeep.backbones, upkeep.fetch, upkeep.cache],
}

app = typer.Typer(
    cls=Commands,
    help="Search for the best network for a small set of labelled histopathology images. "
    "A research tool, not a diagnostic device.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for title, commands in _COMMANDS.items():
    for command in commands:
        app.command(cls=Command, rich_help_panel=title)(command)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show
    logger = logging.getLogger("pcsearch")
    logger.handlers, logger.propagate = [MessageHandler()], False
    logger.setLevel(logging.INFO)
    try:
        with wording_hardware_faults():
            app(arguments, prog_name="pcsearch")
    except InputError as error:
        say(f"Error: {error}", style="red")
        sys.exit(1)
    except OSError as error:
        say(f"Error: {error}. Check the path, its permissions and the free space.", style="red")
        sys.exit(1)


def program() -> None:
    """`main`, in a process of its own."""
    # Importing torch makes a million objects that live to the end. Searching them for garbage, on
    # the way and again at exit, would slow every short command.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        main()
    finally:
        gc.freeze()
