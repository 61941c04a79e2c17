"""A saved model, ready to predict."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn

from pcsearch.config.candidate import Decision
from pcsearch.data.problems import Problems
from pcsearch.data.reading.manifest import list_images
from pcsearch.data.reading.pixels import UnreadableImageError
from pcsearch.data.reading.scanning import STANDARD_SIZE, read_pixels
from pcsearch.data.reading.walking import as_text, file_named
from pcsearch.data.source import DataLike
from pcsearch.errors import InputError
from pcsearch.features.devices import Runtime
from pcsearch.features.memory import USE_THE_CPU, out_of_memory_as_failure
from pcsearch.inference.evaluating import evaluate
from pcsearch.inference.predictions import Predictions, decide
from pcsearch.inference.predictor import Predictor, Prepared
from pcsearch.inference.saved import load_networks, read_card

_READ_AT_ONCE = 128  # images of the standard size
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
        self.decision = self._usable_decision()
        if self.card.synthetic:
            logger.warning("This model was trained on synthetic images: it is a demonstration.")

    def predict(
        self,
        path: str | Path | Sequence[str | Path],
        *,
        image_column: str | None = None,
        skip_unreadable: bool = False,
    ) -> Predictions:
        """For one image, a list of them, every image below a folder, or those in a table."""
        source = None
        if isinstance(path, str | Path):
            source = Path(path)
            root, names = list_images(source, image_column=image_column)
            paths = [file_named(root, name) for name in names]
        else:
            paths = [Path(one) for one in path]
            names = [as_text(str(one)) for one in path]
        if not paths:
            raise InputError("The list of images is empty.")
        predictions = self.predict_files(paths, names, skip_unreadable=skip_unreadable)
        return replace(predictions, source=source)

    def evaluate(self, data: DataLike) -> dict[str, Any]:
        """Score labelled images, leaving out any that the model was trained on."""
        return evaluate(self, data)

    def predict_files(
        self, paths: list[Path], names: list[str], *, skip_unreadable: bool
    ) -> Predictions:
        """`names` are what the files are called in the result and in messages."""
        faults: dict[int, str] = {}

        def read(at: int) -> Prepared | None:
            try:
                return self.predictor.prepare(partial(read_pixels, paths[at]))
            except UnreadableImageError as error:
                faults[at] = f"{names[at]}: {error}"
                return None

        area = max(one.side / STANDARD_SIZE for one in self.predictor.inputs) ** 2
        batch_size = max(2, round(self.runtime.frozen_batch / area))
        read_at_once = max(2, round(_READ_AT_ONCE / area))
        results = []
        with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
            for start in range(0, len(paths), read_at_once):
                positions = range(start, min(start + read_at_once, len(paths)))
                images = [image for image in pool.map(read, positions) if image is not None]
                if faults and not skip_unreadable:
                    continue  # the rest is only read, to name every bad file at once
                for at in range(0, len(images), batch_size):
                    pixels = self.predictor.batch(images[at : at + batch_size], self.runtime)
                    results.append(self.predictor.from_pixels(pixels, self.runtime))
        problems = Problems()
        listed = [faults[at] for at in sorted(faults)]
        problems.unreadable(listed, skip=skip_unreadable and bool(results))
        problems.report()
        probabilities = torch.cat(results).cpu().numpy()
        if not np.isfinite(probabilities).all():
            raise InputError(
                f"The model in {self.folder} gives probabilities that are not numbers, so its "
                "weights are damaged. Copy it again, or train again."
            )
        kept = [name for at, name in enumerate(names) if at not in faults]
        answers = decide(probabilities, self.classes, self.decision)
        return Predictions(kept, self.classes, probabilities, answers, self.card.synthetic)

    def _usable_decision(self) -> Decision | None:
        decision = self.card.candidate.decision
        if decision and decision.threshold is not None and len(self.classes) > 2:
            logger.warning(
                f"The model's threshold is for two classes, and it has {len(self.classes)}. Its "
                "answer is therefore the likeliest class."
            )
            return Decision(temperature=decision.temperature)
        return decision
