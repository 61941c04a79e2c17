"""The `pcsearch` command. Each command imports what it needs, so that --help is instant."""

import gc
import io
import logging
import sys

import typer

from pcsearch.cli import configs, data, models, options, search, studies, upkeep
from pcsearch.cli.output import MessageHandler, say
from pcsearch.errors import InputError

_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(
    help="Search for the best network for a small set of labelled histopathology images. "
    "A research tool, not a diagnostic device.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    data.tile,
    data.check,
    search.run,
    studies.studies,
    studies.show,
    studies.dashboard,
    studies.report,
    studies.export,
    studies.unlock,
    configs.cv,
    configs.train,
    models.evaluate,
    models.predict,
    models.explain,
    models.onnx,
    configs.pretrain,
    configs.baselines,
    upkeep.backbones,
    upkeep.doctor,
    upkeep.fetch,
    upkeep.cache,
):
    app.command(cls=options.Command)(command)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show
    logger = logging.getLogger("pcsearch")
    logger.handlers, logger.propagate = [MessageHandler()], False
    logger.setLevel(logging.INFO)
    try:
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
    # the way and again at exit, would take a third of a short command's time.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        main()
    finally:
        gc.freeze()
