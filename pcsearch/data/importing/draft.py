"""The table of images while it is being imported, before its columns have roles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

from pcsearch.data.cohort import Columns
from pcsearch.data.headings import find_column, match_column
from pcsearch.data.problems import Problems, with_names
from pcsearch.data.text import is_missing
from pcsearch.errors import listing

HANDFUL = 5  # so few values are sexes, sites or batches, and not patients


@dataclass
class Draft:
    """A row for each image, whose file is under 'image'.

    `stated` are the columns of the user's tables and pattern. `found` gives the column for each
    thing that was worked out from the paths or a join, such as 'patient' or 'folder'. `in_paths`
    are the columns whose cells stand in the paths. A draft `is_settled` if pcsearch wrote its
    table, and then nothing is guessed.
    """

    root: Path
    columns: Columns
    stated: list[str] = field(default_factory=list)
    found: dict[str, str] = field(default_factory=dict)
    in_paths: set[str] = field(default_factory=set)
    ties: list[str] = field(default_factory=list)  # ids that only some of the files' names hold
    image_columns: list[str] = field(default_factory=list)
    from_folders: bool = False
    is_settled: bool = False
    is_ordered: bool = False  # the caller chose the rows, and their order
    # The images that a row names one by one, and the files that fit each unclear name.
    named: set[str] = field(default_factory=set)
    ambiguous: dict[str, list[str]] = field(default_factory=dict)
    # By a sheet's column: the ids whose rows disagree, and the values of patients without images.
    disputed: dict[str, list[str]] = field(default_factory=dict)
    other_values: dict[str, set[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, column: str) -> list[str]:
        return self.columns[column]

    @property
    def names(self) -> list[str]:
        return self.columns["image"]

    def usual(self, names: Sequence[str], thing: str) -> str | None:
        """The user's column with a conventional name, or else the one that was worked out."""
        return find_column(self.stated, names) or self.found.get(thing)

    def add_found(self, thing: str, cells: list[str], heading: str | None = None) -> str:
        column = heading or thing
        if match_column(self.columns, column):
            column += " in path"
        self.columns[column], self.found[thing] = cells, column
        return column

    def drop(self, column: str) -> None:
        del self.columns[column]
        self.stated = [name for name in self.stated if name != column]
        self.found = {thing: name for thing, name in self.found.items() if name != column}

    def count(self, column: str) -> int:
        """How many different values a column has."""
        return sum(not is_missing(cell) for cell in set(self.columns[column]))

    def describe_ambiguous(self, names: Sequence[str]) -> str:
        lines = [f"{name}: {listing(self.ambiguous[name])}" for name in names]
        return with_names("These names fit several files. Give their folder and ending:", lines)

    def take(self, rows: Iterable[int]) -> None:
        """Keep only these rows, in this order."""
        rows = list(rows)
        self.columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}

    def leave_out(
        self, unwanted: Sequence[bool], reason: str, problems: Problems, *, warn: bool = True
    ) -> None:
        if any(unwanted):
            problems.leave_out("row", reason, list(compress(self.names, unwanted)), warn=warn)
            self.take(row for row, out in enumerate(unwanted) if not out)


def stacked(parts: Sequence[Columns]) -> Columns:
    """The parts' rows in turn, with empty cells under the columns that a part lacks."""
    whole: Columns = {name: [] for part in parts for name in part}
    for part in parts:
        for name, cells in whole.items():
            cells += part.get(name) or [""] * len(part["image"])
    return whole
