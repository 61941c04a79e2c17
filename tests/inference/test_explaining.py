from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import pcsearch
from pcsearch import InputError, baseline
from pcsearch.config.preprocessing import Augmentation
from pcsearch.config.recipe import Phase, Recipe
from pcsearch.inference.explaining import heat_of_file
from tests.helpers import brief, fair, save, small, tissue, write_images

CORNERS = [(4, 4), (4, 40), (40, 4), (40, 40)]


def sized(candidate, size):
    return candidate.changed(preprocessing=candidate.preprocessing.changed(size=size))


def paper(name, epochs, rate=1e-3):
    recipe = Recipe(phases=[Phase(epochs=epochs, learning_rate=rate)], batch_size=8)
    return brief(baseline(name)).changed(training=recipe, augmentation=Augmentation(views=4))


@pytest.mark.parametrize(
    "candidate",
    [
        sized(small("M", "M", epochs=6), 128),
        sized(small("T", "T", epochs=8, rate=1e-3), 128),
        sized(small("M", "D", epochs=6), 128),
        sized(fair(small("M", "M"), crop=0.5), 128),
        sized(fair(small("D", "D")), 128).changed(training=None),
        paper("LeNet-SE", 8),
        paper("VGG16+LeNet", 4),
    ],
    ids=lambda candidate: str(candidate.network),
)
def test_heat_lands_on_a_planted_patch(candidate, images, weights):
    if candidate.network.kind != "hybrid":
        # A flattened map has weights for each place, and must see the patch in all of them.
        images = write_images("many", count=120)
    pcsearch.train(candidate, images, "model", weights=weights, device="cpu")
    model = pcsearch.load_model("model")
    for number, (row, column) in enumerate(CORNERS):
        save("new.png", tissue(500 + number, spot=(row, column)))
        heat = heat_of_file(model, Path("new.png"), 0)
        quarters = cv2.resize(heat, (2, 2), interpolation=cv2.INTER_AREA)
        assert quarters.argmax() == number and heat.max() == 1


def test_a_heat_map_shows_the_original_and_never_takes_anothers_name(images, weights):
    pcsearch.train(paper("VGG16+CA+dilation", 1, 1e-5), images, "model", weights=weights)
    wide = cv2.resize(tissue(0), (500, 90))
    for name in ("in/a/x.png", "in/a/x.jpg", "in/b/x.png"):
        save(name, wide)
    model = pcsearch.load_model("model")
    pcsearch.explain(model, "in", "out", target="Cancer")
    maps = sorted(Path("out").rglob("*.png"))
    assert [file.as_posix() for file in maps] == [
        "out/a/x-2.heat.png",
        "out/a/x.heat.png",
        "out/b/x.heat.png",
    ]
    picture = np.asarray(Image.open(maps[2]))
    assert cv2.matchTemplate(picture, wide, cv2.TM_SQDIFF_NORMED).min() < 1e-4
    with pytest.raises(InputError, match="taken for data"):
        pcsearch.explain(model, "in", "in/maps")
