"""A saved model, ready to predict."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from pcsearch.config.candidate import Decision
from pcsearch.data.reading import columns
from pcsearch.data.reading.unlabelled import ImageList, list_images
from pcsearch.data.reading.walking import as_text
from pcsearch.data.source import Data, DataLike
from pcsearch.errors import InputError
from pcsearch.evaluation.calibration import decide
from pcsearch.features.devices import Runtime
from pcsearch.features.memory import USE_THE_CPU, out_of_memory_as_failure
from pcsearch.inference.evaluating import evaluate
from pcsearch.inference.flags import Familiar, flag_of_many
from pcsearch.inference.predictions import Gathered, Predictions
from pcsearch.inference.predictor import Predictor
from pcsearch.inference.readings import Readings, read_images
from pcsearch.inference.saved import load_networks, read_card

logger = logging.getLogger("pcsearch")


def load_model(folder: str | Path, *, device: str = "auto") -> "Model":
    return Model(Path(folder), Runtime.choose(device))


class Model:
    """Predicts in float32 on every device, so that machines agree."""

    def __init__(self, folder: Path, runtime: Runtime) -> None:
        self.folder = folder
        self.runtime = runtime
        self.card = read_card(folder)
        self.classes = self.card.classes
        with runtime.private_randomness():
            networks = load_networks(folder, self.card)
        self.network: nn.Module = networks[0] if len(networks) == 1 else nn.ModuleList(networks)
        self.predictor = Predictor(self.card.candidate, networks)
        with out_of_memory_as_failure(USE_THE_CPU):
            runtime.place(self.predictor).eval().requires_grad_(False)
        self.familiar = Familiar.load(folder)
        self.decision = self._usable_decision()
        if self.card.synthetic:
            logger.warning("This model was trained on synthetic images: it is a demonstration.")

    def predict(
        self,
        path: str | Path | Sequence[str | Path],
        *,
        by: str | None = None,
        image_column: str | None = None,
        pattern: str | None = None,
        clinical: str | Path | Sequence[str | Path] = (),
        clinical_id: str | None = None,
        skip_unreadable: bool = False,
    ) -> Predictions:
        """For one image, a list of them, every image below a folder, or those in a table.

        There is a row for each value of the column `by`. Without it, that is the unit which the
        model was trained for, and most often the image.
        """
        source = None
        if isinstance(path, str | Path):
            source = Path(path)
            options = {"image_column": image_column, "pattern": pattern, "clinical_id": clinical_id}
            images = list_images(
                Data.model_validate(options | {"path": path, "clinical": clinical})
            )
        elif not len(path):
            raise InputError("The list of images is empty.")
        else:
            images = ImageList(Path(), [{"image": as_text(str(one))} for one in path])
        if by is None and len(images.rows) > 1:
            by = self.card.unit
        if by is None or by.lower() == "image":
            predictions = self.predict_each(images, skip_unreadable=skip_unreadable)[1]
        else:
            predictions = self._predict_by(by, images, skip_unreadable)
        return replace(predictions, source=source)

    def evaluate(
        self, data: DataLike, *, by: Sequence[str] | str = (), ordinal: bool | Sequence[str] = False
    ) -> dict[str, Any]:
        """Score labelled images, leaving out any that the model was trained on."""
        return evaluate(self, data, by=by, ordinal=ordinal).summary()

    def predict_each(
        self, images: ImageList, *, skip_unreadable: bool = False
    ) -> tuple[ImageList, Predictions]:
        """The images that could be read, and a row for each."""
        readings = self._read(images, skip_unreadable, for_bags=False)
        return readings.images, self._of_images(readings)

    def predict_bags(
        self, images: ImageList, column: str, bags: Mapping[str, Sequence[int]]
    ) -> Predictions:
        """A row for each bag, which holds positions among the images."""
        readings = self._read(images, False, for_bags=self.card.unit is not None)
        return self._of_bags(readings, column, bags)

    def _predict_by(self, by: str, images: ImageList, skip_unreadable: bool) -> Predictions:
        # Asked first, so that a column which is missing costs no time.
        column, bags = images.gathered(by, self.classes)
        readings = self._read(images, skip_unreadable, for_bags=self.card.unit is not None)
        place = {position: at for at, position in enumerate(readings.positions)}
        bags = {name: [place[p] for p in bag if p in place] for name, bag in bags.items()}
        if lost := [name for name, bag in bags.items() if not bag]:
            logger.warning(
                f"No image could be read, so there is no answer, for: {', '.join(lost)}."
            )
        return self._of_bags(readings, column, {name: bag for name, bag in bags.items() if bag})

    def _read(self, images: ImageList, skip_unreadable: bool, *, for_bags: bool) -> Readings:
        readings = read_images(
            self.predictor,
            self.runtime,
            images,
            self.familiar,
            skip_unreadable=skip_unreadable,
            keep_tiles=for_bags,
        )
        if not np.isfinite(readings.probabilities).all():
            raise InputError(
                f"The model in {self.folder} gives probabilities that are not numbers, so its "
                "weights are damaged. Copy it again, or train again."
            )
        return readings

    def _of_images(self, readings: Readings) -> Predictions:
        images = readings.images
        return Predictions(
            images.names,
            self.classes,
            readings.probabilities,
            decide(readings.probabilities, self.classes, self.decision),
            self._flags(readings),
            self.card.synthetic,
            columns={name: [row[name] for row in images.rows] for name in images.own_columns},
        )

    def _of_bags(
        self, readings: Readings, column: str, bags: Mapping[str, Sequence[int]]
    ) -> Predictions:
        """A model that was trained on bags pools them as it learnt to. Any other takes the mean."""
        each = self._of_images(readings)
        rows = [np.array(bag) for bag in bags.values()]
        if readings.tiles:
            probabilities = self.predictor.of_bags(readings.tiles, rows, self.runtime)
        else:
            probabilities = np.stack([each.probabilities[bag].mean(axis=0) for bag in rows])
        answers = decide(probabilities, self.classes, self.decision)
        agreement = [
            float((each.answers[bag] == answer).mean())
            for bag, answer in zip(rows, answers, strict=True)
        ]
        return Predictions(
            list(bags),
            self.classes,
            probabilities,
            answers,
            [flag_of_many([each.flags[at] for at in bag]) for bag in rows],
            self.card.synthetic,
            by=Gathered(column, list(map(len, rows)), agreement),
        )

    def _flags(self, readings: Readings) -> list[str]:
        images, scale = readings.images, self.card.scale
        powers, resolutions = images.cells(columns.MAGNIFICATION), images.cells(columns.RESOLUTION)
        of_scale = list(map(scale.differs, powers, resolutions, readings.widths))
        if count := sum(map(bool, of_scale)):
            logger.warning(
                f"The model was trained at {scale}, and {count} of these images are at another "
                "scale. Their answers are flagged. Capture or tile them as the training images "
                "were."
            )
        return [one or other for one, other in zip(of_scale, readings.flags, strict=True)]

    def _usable_decision(self) -> Decision | None:
        decision = self.card.candidate.decision
        if decision and decision.threshold is not None and len(self.classes) > 2:
            logger.warning(
                f"The model's threshold is for two classes, and it has {len(self.classes)}. Its "
                "answer is therefore the likeliest class."
            )
            return Decision(temperature=decision.temperature)
        return decision
