"""A saved model, ready to predict."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from pcsearch.data.problems import Problems
from pcsearch.data.reading.manifest import list_images
from pcsearch.data.reading.pixels import UnreadableImageError
from pcsearch.data.reading.scanning import STANDARD_SIZE
from pcsearch.data.source import DataLike
from pcsearch.errors import InputError
from pcsearch.features.devices import Runtime
from pcsearch.inference.evaluating import evaluate
from pcsearch.inference.predictions import Predictions, decide
from pcsearch.inference.predictor import Predictor
from pcsearch.inference.saved import as_saved, read_card
from pcsearch.models.hub import WEIGHTS_FILE
from pcsearch.models.networks import assemble, network_layers
from pcsearch.models.weights import read_state

_AT_ONCE = 128
logger = logging.getLogger("pcsearch")


def load_model(folder: str | Path, *, device: str = "auto") -> "Model":
    return Model(Path(folder), Runtime.choose(device))


class Model:
    """Predicts in float32 on every device, so that machines agree."""

    def __init__(self, folder: Path, runtime: Runtime) -> None:
        self.folder, self.runtime, self.card = folder, runtime, read_card(folder)
        self.classes = self.card.classes
        candidate = self.card.candidate
        with runtime.private_randomness():
            each = (network_layers(member, len(self.classes)) for member in candidate.members)
            networks = [assemble(layers, (layer.build() for layer in layers)) for layers in each]
        self.network, self.predictor = as_saved(networks), Predictor(candidate, networks)
        try:
            self.network.load_state_dict(read_state(folder / WEIGHTS_FILE))
        except RuntimeError:
            raise InputError(
                f"The weights in {folder} do not fit its config. Restore both, or train again."
            ) from None
        runtime.place(self.predictor).eval().requires_grad_(False)
        if self.card.synthetic:
            logger.warning("This model was trained on synthetic images: it is a demonstration.")

    def batch(self, prepared: Sequence[list[np.ndarray]]) -> list[torch.Tensor]:
        """The predictor's inputs, from what its `prepare` gave for each image."""
        stacks = map(np.stack, zip(*prepared, strict=True))
        return [torch.as_tensor(stack, device=self.runtime.device) for stack in stacks]

    def predict(
        self, path: str | Path | Sequence[str | Path], *, skip_unreadable: bool = False
    ) -> Predictions:
        """For one image, a list of them, every image below a folder, or those in a table."""
        if isinstance(path, str | Path):
            root, names = list_images(Path(path))
        elif not (names := [str(one) for one in path]):
            raise InputError("The list of images is empty.")
        else:
            root = Path()
        return self._predict([root / name for name in names], names, skip_unreadable)

    def evaluate(self, data: DataLike) -> dict[str, Any]:
        """Score labelled images, leaving out any that the model was trained on."""
        return evaluate(self, data)

    @torch.inference_mode()
    def _predict(self, paths: list[Path], names: list[str], skip_unreadable: bool) -> Predictions:
        faults: dict[int, str] = {}

        def read(at: int) -> list[np.ndarray] | None:
            try:
                return self.predictor.prepare(paths[at])
            except UnreadableImageError as error:
                faults[at] = f"{names[at]}: {error}"
                return None

        area = max(one.side / STANDARD_SIZE for one in self.predictor.inputs) ** 2
        size, at_once = (max(2, round(n / area)) for n in (self.runtime.frozen_batch, _AT_ONCE))
        results = []
        with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
            for start in range(0, len(paths), at_once):
                positions = range(start, min(start + at_once, len(paths)))
                pixels = [found for found in pool.map(read, positions) if found is not None]
                # After a fault the rest is only read, to name every bad file at once.
                if skip_unreadable or not faults:
                    results += [
                        self.predictor(*self.batch(pixels[at : at + size]))
                        for at in range(0, len(pixels), size)
                    ]
        problems = Problems()
        listed = [faults[at] for at in sorted(faults)]
        problems.unreadable(listed, skip=skip_unreadable and bool(results))
        problems.report()
        kept = [name for at, name in enumerate(names) if at not in faults]
        probabilities = torch.cat(results).cpu().numpy()
        answers = decide(probabilities, self.classes, self.card.candidate.decision)
        return Predictions(kept, self.classes, probabilities, answers, self.card.synthetic)
