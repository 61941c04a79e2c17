"""What is wrong with a data set, gathered so that the user sees all of it at once."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from pcsearch.data.account import Account, Omission
from pcsearch.errors import InputError, count_of


@dataclass
class Problems:
    """`questions` ask, by column, whether it holds the patients."""

    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    questions: dict[str, str] = field(default_factory=dict)
    account: Account = field(default_factory=Account)

    def error(self, message: str, names: Sequence[str] = ()) -> None:
        """Record something that stops training."""
        self.errors.append(with_names(message, names))

    def warn(self, message: str, names: Sequence[str] = ()) -> None:
        """Record something that was dealt with, and that the user should know."""
        self.warnings.append(with_names(message, names))

    def leave_out(
        self, unit: str, reason: str, names: Sequence[str], *, warn: bool = False
    ) -> None:
        """Count something that is not used, with a warning if the user may not expect that."""
        if not names:
            return
        omission = Omission(unit, reason, list(names))
        self.account.left_out.append(omission)
        if warn:
            self.warn(f"Left out {omission}.")

    def unreadable(self, faults: Sequence[str], *, skip: bool) -> None:
        files = count_of(len(faults), "file")
        self.leave_out("file", "that cannot be read", faults)
        if faults and skip:
            self.warn(f"Left out {files} that cannot be read:", faults)
        elif faults:
            self.error(
                f"Cannot read {files}. Mend what is listed, or pass --skip-unreadable:", faults
            )

    def report(self) -> None:
        """Log the warnings, and raise the errors as one."""
        for warning in self.warnings:
            logging.getLogger("pcsearch").warning(warning)
        if self.errors:
            raise InputError("\n".join(self.errors))


def shortened(message: str, most: int = 10) -> str:
    """The message with each of its lists of names cut short, for a reader."""
    lines = []
    for is_listed, run in groupby(message.split("\n"), lambda line: line.startswith("    ")):
        names = list(run)
        if is_listed and len(names) > most + 1:
            names[most:] = [f"    and {len(names) - most} more"]
        lines += names
    return "\n".join(lines)


def with_names(message: str, names: Sequence[str]) -> str:
    return "\n    ".join([message, *names])
