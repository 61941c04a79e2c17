"""The account of a reading: every file and row is used, or counted with its reason."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pcsearch.errors import count_of, listing

_EXAMPLES_PRINTED = 3
_EXAMPLES_IN_JSON = 100


@dataclass(frozen=True)
class Omission:
    """What was left out for one reason. Its `unit`, as 'row', precedes 'with no label'."""

    unit: str
    reason: str
    names: list[str]

    def __str__(self) -> str:
        return f"{count_of(len(self.names), self.unit)} {self.reason}"


@dataclass
class Account:
    """What was read: the `files` below the data's folder, and the `rows` of its `tables`.

    `notes` say what was inferred, `sources` are the files of all tables and sheets, and `named`
    are the images that a row names one by one.
    """

    files: int = 0
    rows: int = 0
    tables: list[str] = field(default_factory=list)
    left_out: list[Omission] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)
    named: set[str] = field(default_factory=set)

    def text(self, used: int) -> str:
        read = count_of(self.files, "file")
        if self.tables:
            read += f" and {count_of(self.rows, 'row')} of {listing(self.tables)}"
        ending = " Left out:" if self.left_out else " Nothing is left out."
        lines = [f"Found {read}, and took {count_of(used, 'image')}.{ending}"]
        lines += [f"    {one}: {listing(one.names, _EXAMPLES_PRINTED)}" for one in self.left_out]
        return "\n".join(lines + self.notes)

    def summary(self, used: int) -> dict[str, Any]:
        return {
            "files": self.files,
            "rows": self.rows,
            "tables": self.tables,
            "used": used,
            "left_out": [
                {
                    "count": len(one.names),
                    "unit": one.unit,
                    "reason": one.reason,
                    "examples": one.names[:_EXAMPLES_IN_JSON],
                }
                for one in self.left_out
            ],
            "notes": self.notes,
        }
