"""Our changes to Typer: help that is grouped by task, and no option that is silently dropped."""

from collections import Counter, defaultdict
from typing import Any

from typer.core import TyperCommand, TyperGroup

from pcsearch.errors import InputError

_USUAL = "Options"
_OPTION_GROUPS = {
    "Reading the data": (
        "where image_column clinical clinical_id label merge unit group site positive pattern "
        "skip_unreadable same_patients"
    ),
    "Folds and test sets": "folds fold_column test_fraction nested",
    "What is searched": (
        "space backbone baselines objective start_from pretrain_data pretrain_group"
    ),
    "The machine": "device workers storage scheduler weights",
}
_GROUP_OF = {name: title for title, names in _OPTION_GROUPS.items() for name in names.split()}
_FEW_OPTIONS = 14


class Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for name, command in self.commands.items():
            first_sentence = (command.help or "").partition(". ")[0].rstrip(".")
            title = getattr(command, "rich_help_panel", "Commands")
            sections[title].append((name.ljust(max(map(len, self.commands))), f"{first_sentence}."))
        _write_sections(formatter, sections)


class Command(TyperCommand):
    """Refuses a repeated option that takes one value, of which Typer would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        in_order = self.make_parser(ctx).parse_args(args=list(args))[2]
        for option, count in Counter(in_order).items():
            if count > 1 and not option.multiple and not getattr(option, "is_flag", False):
                raise InputError(
                    f"{option.opts[0]} is given {count} times, and takes one value. Give it once."
                )
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        titles = ["Arguments", _USUAL, *_OPTION_GROUPS]
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in titles}
        for parameter in parameters:
            title = _USUAL
            if parameter.param_type_name == "argument":
                title = "Arguments"
            elif len(parameters) > _FEW_OPTIONS:
                title = _GROUP_OF.get(parameter.name or "", _USUAL)
            if record := parameter.get_help_record(ctx):
                sections[title].append(record)
        _write_sections(formatter, sections)


def _write_sections(formatter: Any, sections: dict[str, list[tuple[str, str]]]) -> None:
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows)
