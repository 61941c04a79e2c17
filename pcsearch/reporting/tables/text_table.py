"""A table of plain text, for a terminal, a page, a spreadsheet or a manuscript."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, takewhile
from typing import Literal

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.table import Table

from pcsearch.files import csv_text, marked_as_utf_8

Format = Literal["csv", "markdown", "latex"]

_LATEX_WORDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}
_LATEX = str.maketrans(
    {mark: f"\\{word}{{}}" for mark, word in _LATEX_WORDS.items()}
    | {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}
)
# What fits LaTeX's narrowest usual line, 345 pt, at \footnotesize, where a digit is 4.25 pt.
_LATEX_CHARACTERS = 76
_LATEX_LINES = 48  # a page's worth
_LONGEST_TEXT = 24  # a longer cell is wrapped at its spaces
_GAP = 2
_MOST_KEYS = 2


@dataclass(frozen=True)
class TextTable:
    """Cells are plain text. A heading that starts with '>' marks a column of numbers."""

    headings: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)

    @property
    def titles(self) -> list[str]:
        return [heading.removeprefix(">") for heading in self.headings]

    @property
    def numeric(self) -> list[bool]:
        return [heading.startswith(">") for heading in self.headings]

    def for_terminal(self) -> Iterator[RenderableType]:
        yield self
        yield from self.notes

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """No word or number is broken. Columns that do not fit go into further tables."""
        narrowest = [self._narrowest(at) for at in range(len(self.headings))]
        for number, part in enumerate(self._parts(narrowest, options.max_width + _GAP)):
            table = Table(
                box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False
            )
            spare = options.max_width + _GAP - sum(narrowest[at] + _GAP for at in part)
            for at in part:
                widest = max(map(cell_len, [self.titles[at], *(row[at] for row in self.rows)]))
                width = max(1, narrowest[at] + max(0, min(spare, widest - narrowest[at])))
                spare -= width - narrowest[at]
                justify: Literal["right", "left"] = "right" if self.numeric[at] else "left"
                table.add_column(self.titles[at], justify=justify, width=width, overflow="fold")
            for row in self.rows:
                table.add_row(*(row[at] for at in part))
            yield from ("", table) if number else (table,)

    def _narrowest(self, at: int) -> int:
        cells = [row[at] for row in self.rows]
        if not self.numeric[at]:
            wrapped = min(_LONGEST_TEXT, max(map(cell_len, cells), default=0))
            cells = [" " * wrapped, *(word for cell in cells for word in cell.split())]
        return max(map(cell_len, [*cells, *self.titles[at].split()]), default=0)

    def _parts(self, widths: Sequence[int], room: int) -> list[list[int]]:
        """The columns of each table. All begin with those that say what a row is."""
        keys = list(takewhile(lambda at: not self.numeric[at], range(len(widths))))[:_MOST_KEYS]
        if sum(widths[at] + _GAP for at in keys) > 0.8 * room:
            keys = keys[:1]
        parts = [list(keys)]
        for at in range(len(keys), len(widths)):
            is_full = sum(widths[column] + _GAP for column in [*parts[-1], at]) > room
            if is_full and parts[-1] != keys:
                parts.append(list(keys))
            parts[-1].append(at)
        return parts

    def as_text(self, kind: Format) -> str:
        if kind == "csv":
            return marked_as_utf_8(csv_text(self._spreadsheet_rows()))
        return "\n".join(self._markdown() if kind == "markdown" else self._latex()) + "\n"

    def _spreadsheet_rows(self) -> Iterator[Sequence[str]]:
        yield self.titles
        for row in self.rows:
            # A spreadsheet takes '-2.5 (1.0)' for a formula, but not with a true minus sign.
            yield [
                re.sub(r"^-(?=\d.* )", "\N{MINUS SIGN}", cell) if numeric else cell
                for cell, numeric in zip(row, self.numeric, strict=True)
            ]
        yield from ([], *([note] for note in self.notes))

    def _markdown(self) -> Iterator[str]:
        def plain(text: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", text)

        rule = ["---:" if numeric else "---" for numeric in self.numeric]
        for row in (map(plain, self.titles), rule, *(map(plain, row) for row in self.rows)):
            yield f"| {' | '.join(row)} |"
        yield from (f"\n{plain(note)}" for note in self.notes)

    def _latex(self) -> Iterator[str]:
        """It needs no package. A table that is too wide or too long for a page becomes several."""
        by_column = zip(self.titles, *self.rows, strict=True)
        # Capitals are wider than digits.
        widths = [max(len(c) + sum(map(str.isupper, c)) // 2 for c in cells) for cells in by_column]
        wraps = [w > _LONGEST_TEXT and not n for w, n in zip(widths, self.numeric, strict=True)]
        widths = [_LONGEST_TEXT if wrap else w for w, wrap in zip(widths, wraps, strict=True)]
        kinds = ["r" if numeric else "l" for numeric in self.numeric]
        for at in compress(range(len(kinds)), wraps):
            kinds[at] = f"p{{{4.25 * _LONGEST_TEXT:.0f}pt}}"

        def line(row: Sequence[str], part: Sequence[int]) -> str:
            return " & ".join(row[at].translate(_LATEX) for at in part) + r" \\"

        yield r"{\footnotesize\raggedright\setlength{\tabcolsep}{4pt}"
        for part in self._parts(widths, _LATEX_CHARACTERS):
            count = _LATEX_LINES // (3 if any(wraps[at] for at in part) else 1)
            for first in range(0, max(1, len(self.rows)), count):
                yield rf"\begin{{tabular}}{{{''.join(kinds[at] for at in part)}}}"
                yield from (r"\hline", line(self.titles, part), r"\hline")
                yield from (line(row, part) for row in self.rows[first : first + count])
                yield from (r"\hline", r"\end{tabular}", r"\par\medskip")
        yield from (rf"{note.translate(_LATEX)}\par" for note in self.notes)
        yield "}"
