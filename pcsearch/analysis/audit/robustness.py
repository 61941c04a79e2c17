"""How far the score falls when the scored images are restained, blurred or compressed."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from pcsearch.analysis.audit.refitting import Refitter
from pcsearch.data.samples import Bag, Image
from pcsearch.data.transforms.stains import STAINS
from pcsearch.evaluation.resampling import Resampler, percentiles

MOST_SAMPLES = 96  # each takes three more passes through the frozen layers
_MOST_IMAGES = 200
_FEWEST_BAGS = 12
_BLUR = 1.5 / 224  # of an image's side
_JPEG_QUALITY = 30
# Macenko et al.'s hues in place of Ruifrok's, with weaker haematoxylin and stronger eosin.
_OTHER_STAINS = np.array([[0.563, 0.720, 0.406], [0.216, 0.801, 0.558], STAINS[2]])
_RESTAINING = np.linalg.solve(STAINS, _OTHER_STAINS * [[0.75], [1.25], [1]])


@dataclass(frozen=True)
class Robustness:
    """F1 on the same `samples` before and after. `low` and `high` bound the `fall`.

    `probability_moved` is how far the change moves a sample's probabilities, on average.
    """

    change: str
    samples: int
    before: float
    after: float
    fall: float
    low: float
    high: float
    answers_changed: float
    probability_moved: float


def _restained(pixels: np.ndarray) -> np.ndarray:
    density = -np.log((pixels + np.float32(1)) / 256)
    return (256 * np.exp(-density @ _RESTAINING) - 1).clip(0, 255).round().astype(np.uint8)


def _blurred(pixels: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(pixels, (0, 0), _BLUR * len(pixels))


def _compressed(pixels: np.ndarray) -> np.ndarray:
    content = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
    return np.ascontiguousarray(np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR))[..., ::-1])


# The names are part of the stored features' keys: give a change that differs another name.
_CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "stain": _restained,
    "blur": _blurred,
    "compression": _compressed,
}


@dataclass(frozen=True)
class _Changed:
    image: Image
    change: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.image.digest} {self.change}".encode()).hexdigest()[:32]

    def pixels(self, size: int) -> np.ndarray:
        return _CHANGES[self.change](self.image.pixels(size))


def robustness(refitter: Refitter) -> list[Robustness]:
    """Each image is scored by the fold's model that never saw its patient."""
    samples = refitter.cohort.samples
    rows, bags = _some_samples(samples.bags, samples.labels)
    folds = refitter.study.samples.folds[rows]

    classes, positive = len(samples.classes), samples.positive_index

    def probabilities_of(scored: list[Bag]) -> np.ndarray:
        probabilities = np.zeros((len(rows), classes))
        for fitted in refitter.folds:
            if own := np.flatnonzero(folds == fitted.fold).tolist():
                probabilities[own] = fitted.probabilities_of([scored[at] for at in own])
        return probabilities

    resampler = Resampler(samples.labels[rows], samples.groups[rows], classes, positive)
    weights, unchanged = resampler.draw(seed=5), probabilities_of(bags)
    plain = unchanged.argmax(1)
    before, resampled_before = float(resampler.f1(plain)), resampler.f1(plain, weights)
    results = []
    for change in _CHANGES:
        found = probabilities_of([tuple(_Changed(image, change) for image in bag) for bag in bags])
        answers = found.argmax(1)
        after = float(resampler.f1(answers))
        low, high = percentiles(resampled_before - resampler.f1(answers, weights))
        changed = float((answers != plain).mean())
        moved = float(np.abs(found - unchanged).max(1).mean())
        results.append(
            Robustness(change, len(rows), before, after, before - after, low, high, changed, moved)
        )
    return results


def _some_samples(bags: list[Bag], labels: np.ndarray) -> tuple[np.ndarray, list[Bag]]:
    """Rows spread evenly over the classes, and their bags. A large bag keeps only some images."""
    rng = np.random.default_rng(0)
    mean_size = np.mean([len(bag) for bag in bags])
    count = min(len(bags), MOST_SAMPLES, max(_FEWEST_BAGS, int(_MOST_IMAGES / mean_size)))
    by_class = np.lexsort((rng.random(len(bags)), labels))
    rows = by_class[np.linspace(0, len(bags) - 1, count).round().astype(int)]
    most = 2 * _MOST_IMAGES // count
    return rows, [bags[row][:: -(-len(bags[row]) // most)] for row in rows]
