"""A model's answers for some images."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pcsearch.files import write_csv


@dataclass(frozen=True)
class Predictions:
    images: list[str]
    classes: list[str]
    probabilities: np.ndarray
    synthetic: bool

    @property
    def labels(self) -> list[str]:
        return [self.classes[index] for index in self.probabilities.argmax(1)]

    def save(self, path: str | Path) -> None:
        header = ["image", "prediction", *(f"p_{name}" for name in self.classes)]
        rows = [
            [image, label, *(round(p, 6) for p in row), *["synthetic images"] * self.synthetic]
            for image, label, row in zip(
                self.images, self.labels, self.probabilities.tolist(), strict=True
            )
        ]
        write_csv(Path(path), [header + ["trained_on"] * self.synthetic, *rows])
