"""A model's answers for some images."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pcsearch.config.candidate import Decision
from pcsearch.data.source import folded
from pcsearch.files import TABLE_ENDINGS, check_output, write_table


def decide(probabilities: np.ndarray, classes: list[str], decision: Decision | None) -> np.ndarray:
    """The likeliest class; or with a threshold, the disease class from there on."""
    if decision is None or decision.positive is None:
        return probabilities.argmax(1)
    positive = [folded(name) for name in classes].index(folded(decision.positive))
    others = np.where(np.arange(len(classes)) == positive, -1, probabilities).argmax(1)
    return np.where(probabilities[:, positive] >= decision.threshold, positive, others)


@dataclass(frozen=True)
class Predictions:
    """`source` is the table or folder that listed the images."""

    images: list[str]
    classes: list[str]
    probabilities: np.ndarray
    answers: np.ndarray
    synthetic: bool
    source: Path | None = None

    @property
    def labels(self) -> list[str]:
        return [self.classes[index] for index in self.answers]

    def save(self, path: str | Path) -> None:
        """As .csv, .tsv or .xlsx."""
        check_output(Path(path), overwrite=True, endings=TABLE_ENDINGS, inputs=[self.source])
        header = ["image", "prediction", *(f"p_{name}" for name in self.classes)]
        rows = [
            [image, label, *(round(probability, 6) for probability in probabilities)]
            for image, label, probabilities in zip(
                self.images, self.labels, self.probabilities.tolist(), strict=True
            )
        ]
        if self.synthetic:
            header.append("trained_on")
            rows = [[*row, "synthetic images"] for row in rows]
        write_table(Path(path), [header, *rows])
