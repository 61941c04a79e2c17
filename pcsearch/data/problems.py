"""What is wrong with a data set, gathered so that the user sees all of it at once."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from pcsearch.errors import InputError, count_of


@dataclass
class Problems:
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def error(self, message: str, names: Sequence[str] = ()) -> None:
        """Something that stops training."""
        self.errors.append(with_names(message, names))

    def warn(self, message: str, names: Sequence[str] = ()) -> None:
        """Something that was dealt with, and that the user should know."""
        self.warnings.append(with_names(message, names))

    def unreadable(self, faults: Sequence[str], *, skip: bool) -> None:
        files = count_of(len(faults), "file")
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


def with_names(message: str, names: Sequence[str]) -> str:
    return "\n    ".join([message, *names])
