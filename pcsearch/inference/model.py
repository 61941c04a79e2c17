"""A saved model, ready to predict."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from torch import nn

from pcsearch.config.candidate import Decision
from pcsearch.data.cohort import Cohort
from pcsearch.data.headings import RESOLUTION
from pcsearch.data.importing import cohort_to_predict
from pcsearch.data.pixels.in_memory import Picture, split_up
from pcsearch.data.samples import without_glass
from pcsearch.data.source import Data, DataLike
from pcsearch.errors import InputError, wording_hardware_faults
from pcsearch.evaluation.calibration import decide
from pcsearch.evaluation.patients import mean_by_patient
from pcsearch.features.devices import Runtime
from pcsearch.inference.blend_module import BlendModule
from pcsearch.inference.evaluating import evaluate
from pcsearch.inference.flags import NO_TISSUE, Familiar, flags_among, in_words
from pcsearch.inference.predictions import Gathered, Predictions
from pcsearch.inference.predictor import Predictor
from pcsearch.inference.readings import Readings, read_images
from pcsearch.inference.saved import load_networks, read_card

logger = logging.getLogger("pcsearch")


@wording_hardware_faults()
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
        self.predictor = Predictor(self.card.candidate, networks)
        self.network: nn.Module = networks[0]
        if len(networks) > 1:
            self.network = BlendModule(self.predictor, self.card.candidate.preprocessing)
        with wording_hardware_faults():
            runtime.place(self.predictor).eval().requires_grad_(False)
        self.familiar = Familiar.load(folder)
        self.decision = self._usable_decision()
        if self.card.synthetic:
            logger.warning("This model was trained on synthetic images: it is a demonstration.")

    def predict(
        self,
        path: str | Path | Picture | Sequence[str | Path | Picture],
        *,
        by: str | None = None,
        image_column: str | None = None,
        pattern: str | None = None,
        clinical: str | Path | Sequence[str | Path] = (),
        clinical_id: str | None = None,
        site: str | None = None,
        same_patients: Literal["yes", "no"] | None = None,
        skip_unreadable: bool = False,
    ) -> Predictions:
        """Answer for one image, a list of them, every image below a folder, or those in a table.

        An image is a path, a PIL image or an array. There is a row for each value of the
        column `by`. Without it, that is the unit which the model was trained for, or the image.
        """
        source, files = None, None
        pixels: dict[int, np.ndarray] = {}
        if isinstance(path, str | Path):
            source = Path(path)
        else:
            files, pixels = split_up(path)
        data = Data(path=source or Path()).changed(
            unit=by,
            image_column=image_column,
            pattern=pattern,
            clinical=clinical,
            clinical_id=clinical_id,
            site=site,
            same_patients=same_patients,
        )
        cohort = cohort_to_predict(data, self.card.task(), files)
        _, predictions = self.answer(cohort, pixels, skip_unreadable=skip_unreadable)
        return replace(predictions, source=source)

    def evaluate(
        self, data: DataLike, *, by: Sequence[str] | str = (), ordinal: bool | Sequence[str] = False
    ) -> dict[str, Any]:
        """Score labelled images, leaving out any that the model was trained on."""
        return evaluate(self, data, by=by, ordinal=ordinal).summary()

    @wording_hardware_faults()
    def answer(
        self,
        cohort: Cohort,
        pixels: Mapping[int, np.ndarray] | None = None,
        *,
        skip_unreadable: bool = False,
    ) -> tuple[Cohort, Predictions]:
        """The images that could be read, and a row for each of their samples.

        `pixels` stand in for the files of some rows.
        """
        readings = read_images(
            self.predictor,
            self.runtime,
            cohort,
            pixels or {},
            self.familiar,
            skip_unreadable=skip_unreadable,
            keep_tiles=bool(cohort.unit and self.card.unit),
        )
        if not np.isfinite(readings.probabilities).all():
            raise InputError(
                f"The model in {self.folder} gives probabilities that are not numbers, so its "
                "weights are damaged. Copy it again, or train again."
            )
        read, each = readings.cohort, self._of_images(readings)
        if self.decision_for(cohort.unit) != self.decision:
            logger.warning(
                f"The model's threshold was not set for answers by {cohort.unit or 'image'}, so "
                "each of those is the likeliest class."
            )
        if cohort.unit is None:
            return read, each
        if lost := sorted({*cohort.columns[cohort.unit]} - {*read.columns[cohort.unit]}):
            logger.warning(
                f"No image could be read, so there is no answer, for: {', '.join(lost)}."
            )
        return read, self._of_bags(readings, each, cohort.unit)

    def _of_images(self, readings: Readings) -> Predictions:
        cohort, decision = readings.cohort, self.decision_for(None)
        return Predictions(
            cohort.names,
            self.classes,
            readings.probabilities,
            decide(readings.probabilities, self.classes, decision),
            self._flags(readings),
            self.card.synthetic,
            decision,
            columns={name: cohort.columns[name] for name in cohort.own},
        )

    def _of_bags(self, readings: Readings, each: Predictions, column: str) -> Predictions:
        """A model that was trained on bags pools them as it learnt to. Any other takes the mean."""
        cohort, bags = readings.cohort, readings.cohort.rows_of_samples
        voters = [without_glass(bag, each.glass) for bag in bags]
        if readings.tiles:
            probabilities = self.predictor.of_bags(readings.tiles, voters, self.runtime)
        else:
            probabilities = mean_by_patient(each.probabilities, voters)
        decision = self.decision_for(column)
        answers = decide(probabilities, self.classes, decision)
        agreement = [
            float((each.answers[bag] == answer).mean())
            for bag, answer in zip(voters, answers, strict=True)
        ]
        flags = [flags_among([each.flags[at] for at in bag]) for bag in bags]
        sizes = list(map(len, bags))
        return Predictions(
            cohort.of_samples(column),
            self.classes,
            probabilities,
            answers,
            list(map(in_words, flags, sizes)),
            self.card.synthetic,
            decision,
            by=Gathered(column, sizes, agreement, flags),
        )

    def _flags(self, readings: Readings) -> list[str]:
        cohort, scale = readings.cohort, self.card.scale
        resolutions = cohort.cells_named(RESOLUTION)
        of_scale = list(map(scale.differs, cohort.magnifications, resolutions, readings.widths))
        if count := sum(map(bool, of_scale)):
            logger.warning(
                f"The model was trained at {scale}, and {count} of these images are at another "
                "scale. Their answers are flagged. Capture or tile them as the training images "
                "were."
            )
        pairs = zip(readings.flags, of_scale, strict=True)
        return [flag if flag == NO_TISSUE else scaled or flag for flag, scaled in pairs]

    def _usable_decision(self) -> Decision:
        decision = self.card.candidate.decision or Decision()
        if decision.threshold is not None and len(self.classes) > 2:
            logger.warning(
                f"The model's threshold is for two classes, and it has {len(self.classes)}. Its "
                "answer is therefore the likeliest class."
            )
            return Decision(temperature=decision.temperature)
        return decision

    def decision_for(self, unit: str | None) -> Decision:
        """A threshold that was set on images does not hold for patients, nor the other way."""
        set_for = (self.card.candidate.task or self.card).unit
        if bool(unit) == bool(set_for):
            return self.decision
        return Decision(temperature=self.decision.temperature)
