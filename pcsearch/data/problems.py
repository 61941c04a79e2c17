"""What is wrong with a data set, gathered so that the user sees all of it at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field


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


def with_names(message: str, names: Sequence[str]) -> str:
    return "\n    ".join([message, *names])
