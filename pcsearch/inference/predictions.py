"""A model's answers, for each image or for each patient."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pcsearch.config.candidate import Decision
from pcsearch.data.text import folded
from pcsearch.errors import class_counts, listing
from pcsearch.files import TABLE_ENDINGS, check_output, write_table
from pcsearch.inference.flags import NO_TISSUE


@dataclass(frozen=True)
class Gathered:
    """For each value of `column`: its images, the share that get its answer, and their flags."""

    column: str
    images: list[int]
    agreement: list[float]
    flags: list[dict[str, int]]


@dataclass(frozen=True)
class Predictions:
    """A row for each of `images`. With `by`, those are patients or other values of its column.

    A flag says why not to trust an answer, and is empty for a familiar image. `columns` are the
    input table's own, and `source` is the table or folder that listed the images.
    """

    images: list[str]
    classes: list[str]
    probabilities: np.ndarray
    answers: np.ndarray
    flags: list[str]
    synthetic: bool
    decision: Decision = field(default_factory=Decision)
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    by: Gathered | None = None
    source: Path | None = None

    @property
    def labels(self) -> list[str]:
        return [self.classes[index] for index in self.answers]

    @property
    def glass(self) -> np.ndarray:
        """Which rows are images with no tissue."""
        return np.array(self.flags) == NO_TISSUE

    def flag_counts(self) -> dict[str, int]:
        """How many rows have each flag. A patient counts under the commonest of their flags."""
        chief = [next(iter(own), "") for own in self.by.flags] if self.by else self.flags
        return dict(Counter(filter(None, chief)))

    def table(self) -> list[Sequence[object]]:
        """The header, and then the rows."""
        by = self.by
        cells: dict[str, Sequence[object]] = {"image": self.images}
        if by:
            cells = {by.column: self.images, "images": by.images}
        cells["prediction"] = self.labels
        for name, probabilities in zip(self.classes, self.probabilities.T.tolist(), strict=True):
            cells[f"p_{name}"] = [round(probability, 6) for probability in probabilities]
        if by:
            cells["agreement"] = [round(share, 3) for share in by.agreement]
        cells["flag"] = self.flags
        if self.decision.threshold is not None:
            cells["threshold"] = [round(self.decision.threshold, 6)] * len(self.images)
        for name, own in self.columns.items():
            while folded(name) in map(folded, cells):
                name = f"input {name}"
            cells[name] = own
        if self.synthetic:
            cells["trained_on"] = ["synthetic images"] * len(self.images)
        return [list(cells), *zip(*cells.values(), strict=True)]

    def save(self, path: str | Path) -> None:
        """Write the table as .csv, .tsv or .xlsx."""
        check_output(Path(path), overwrite=True, endings=TABLE_ENDINGS, inputs=[self.source])
        write_table(Path(path), self.table())

    def __str__(self) -> str:
        text = class_counts(dict(sorted(Counter(self.labels).items())))
        if self.by:
            text += f", by {self.by.column}"
        text += f". {rule}" if (rule := self.decision.rule()) else "."
        if not (flags := self.flag_counts()):
            return f"{text} None is flagged."
        reasons = listing(f"{count} {flag}" for flag, count in flags.items())
        return f"{text} Flagged: {sum(flags.values())} ({reasons}). See the column 'flag'."
