from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from pcsearch.data.duplicates import describe, find_copies

Edit = Callable[[np.ndarray], np.ndarray]
Y, X = np.mgrid[-1:1:240j, -1:1:320j][..., None]


def tissue(seed: int) -> np.ndarray:
    """Purple nuclei on pink, 4:3. Every seed has the same colours and density."""
    rng = np.random.default_rng(seed)
    image = np.full((240, 320, 3), (230, 170, 210), np.uint8)
    for x, y, long, short, angle in rng.integers((0, 0, 3, 2, 0), (320, 240, 9, 5, 180), (500, 5)):
        cv2.ellipse(image, (x, y), (long, short), float(angle), 0, 360, (90, 50, 150), -1)
    return cv2.GaussianBlur(image, (0, 0), 1)


def blank(seed: int, noise: float) -> np.ndarray:
    rng = np.random.default_rng(seed)
    grey = rng.normal(rng.uniform(215, 245), noise, X.shape)
    return grey.clip(0, 255).astype(np.uint8).repeat(3, axis=2)


def rotate(image: np.ndarray, degrees: float, zoom: float = 1) -> np.ndarray:
    return cv2.warpAffine(image, cv2.getRotationMatrix2D((159.5, 119.5), degrees, zoom), (320, 240))


def jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))


def scale_bar(image: np.ndarray) -> np.ndarray:
    marked = cv2.rectangle(image.copy(), (190, 210), (290, 216), (0, 0, 0), -1)
    return cv2.putText(marked, "100 um", (190, 202), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 0), 2)


def square(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image.astype(np.uint8), (224, 224), interpolation=cv2.INTER_AREA)


def signatures(images: Iterable[np.ndarray]) -> np.ndarray:
    return np.stack([describe(square(image)) for image in images])


def clusters(images: Iterable[np.ndarray]) -> list[int]:
    return find_copies(signatures(images)).tolist()


EDITS: dict[str, Edit] = {
    "identical": np.copy,
    "quarter turn": np.rot90,
    "half turn": lambda image: np.rot90(image, 2),
    "mirrored": np.fliplr,
    "upside down": np.flipud,
    "small turn, filled": lambda image: rotate(image, 7),
    "large turn, filled": lambda image: rotate(image, 130),
    "turned and shrunk to fit": lambda image: rotate(image, 20, 0.72),
    "turned and cropped": lambda image: rotate(image, 35, 1.6),
    "turned and cropped to a strip": lambda image: rotate(image, -20)[60:180, 60:260],
    "small": lambda image: cv2.resize(image, (96, 72), interpolation=cv2.INTER_AREA),
    "large": lambda image: cv2.resize(image, (800, 600)),
    "recompressed": lambda image: jpeg(image, 15),
    "paler": lambda image: image // 2 + 120,
    "several at once": lambda image: jpeg(rotate(np.fliplr(image), 200, 1.4), 40),
}
OVERLAYS: dict[str, Edit] = {
    "none": np.copy,
    "scale bar": scale_bar,
    "vignette": lambda image: image * (1 - 0.3 * ((X - 0.2) ** 2 + Y**2)),
    "field stop": lambda image: image * (np.hypot(X * 4 / 3, Y) < 0.9),
    "crosshair": lambda image: image * (np.minimum(abs(X), abs(Y)) > 0.01),
    "slide edge": lambda image: image * np.where(X + Y > 0.1, 0.5, 1),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=list(EDITS))
def test_a_copy_joins_its_source_and_nothing_else(edit: Edit) -> None:
    sources = [tissue(seed) for seed in range(4)]
    assert clusters([*sources, *map(edit, sources)]) == [0, 1, 2, 3] * 2


@pytest.mark.parametrize("overlay", OVERLAYS.values(), ids=list(OVERLAYS))
def test_a_shared_overlay_joins_nothing(overlay: Edit) -> None:
    blanks = [blank(seed, noise) for seed, noise in enumerate([0, 2, 30] * 4)]
    images = [*blanks, *(jpeg(image, 30) for image in blanks[1::3]), *map(tissue, range(6))]
    assert clusters(map(overlay, images)) == list(range(len(images)))


@pytest.mark.parametrize("edit", ["quarter turn", "mirrored", "small", "large"])
def test_copies_of_a_mostly_empty_field_are_joined(edit: str) -> None:
    corner = np.hypot(X + 1, Y + 0.8) < 0.6
    sources = [np.where(corner, tissue(seed), blank(0, 1)) for seed in range(4)]
    assert clusters([*sources, *map(EDITS[edit], sources)]) == [0, 1, 2, 3] * 2


def test_close_copies_do_not_hide_a_distant_one() -> None:
    source = tissue(0)
    assert clusters([source] * 30 + [rotate(source, 30, 1.5)] * 30) == [0] * 60


def test_copies_are_found_among_many_images_in_any_order() -> None:
    sources = [tissue(seed) for seed in range(120)]
    rows = signatures([*sources, *(rotate(image, 3 * n, 1.3) for n, image in enumerate(sources))])
    assert find_copies(rows).tolist() == list(range(120)) * 2
    assert find_copies(rows[::-1]).tolist() == list(range(120)) * 2


def test_images_with_little_detail_are_not_joined_by_chance() -> None:
    tiny = np.random.default_rng(0).integers(0, 255, (300, 8, 8, 3), dtype=np.uint8)
    smooth = [cv2.resize(image, (224, 224), interpolation=cv2.INTER_CUBIC) for image in tiny]
    assert clusters([*smooth, np.fliplr(smooth[0])]) == [*range(300), 0]


def test_tiny_sets() -> None:
    assert find_copies(np.empty((0, 0), np.uint8)).tolist() == []
    assert clusters([tissue(0)]) == [0]
    assert clusters([tissue(0), tissue(1)]) == [0, 1]
    assert clusters([tissue(0), tissue(0)]) == [0, 0]
    assert clusters([blank(0, 0), blank(1, 0)]) == [0, 1]


def test_signatures_are_small_and_the_same_on_every_thread() -> None:
    images = [square(tissue(seed)) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        threaded = np.stack(list(pool.map(describe, images)))
    assert (threaded.shape, threaded.dtype) == ((8, 7500), np.uint8)
    np.testing.assert_array_equal(threaded, [describe(image) for image in images])


def test_wrong_shapes_are_refused() -> None:
    with pytest.raises(ValueError, match="224×224×3"):
        describe(tissue(0))
    with pytest.raises(ValueError, match="describe"):
        find_copies(np.zeros((2, 100), np.uint8))
