"""Predicting a folder of JPEGs: by a plain DataLoader loop, by the probe, or by pcsearch."""

import argparse
import json
import os
import time
from pathlib import Path


def plain(model: Path, images: Path):
    from benchmarks import stock

    # isort: split
    import numpy as np
    import torch
    from PIL import Image
    from torchvision import cohorts, transforms

    from pcsearch.data.transforms.preprocessing import equalise
    from pcsearch.inference.saved import read_card

    card = read_card(model)
    preprocessing = card.candidate.preprocessing
    weights = os.environ.get("PCSEARCH_WEIGHTS")
    # The same layers; their trained values do not change the time.
    network = stock.stock_network(card.candidate, len(card.classes), weights and Path(weights))[0]
    steps = [
        transforms.Resize((preprocessing.size,) * 2),
        lambda image: Image.fromarray(equalise(np.asarray(image), preprocessing.clahe)),
        transforms.ToTensor(),
        transforms.Normalize(*stock.SCALING),
    ]
    folder = cohorts.ImageFolder(images, transforms.Compose(steps))
    loader = torch.utils.data.DataLoader(folder, batch_size=32, num_workers=os.cpu_count())
    network.eval().requires_grad_(False)
    return lambda: torch.cat([network(x.to(stock.DEVICE)).softmax(1).cpu() for x, _ in loader])


def probe(model: Path, images: Path):
    from benchmarks.probe import features

    paths = sorted(images.rglob("*.jpg"))
    features(paths[:1])  # builds the network
    # Its head takes no time that could be measured.
    return lambda: features(paths)


def ours(model: Path, images: Path):
    import pcsearch

    loaded = pcsearch.load_model(model)
    return lambda: loaded.predict(images).probabilities


def unflagged(model: Path, images: Path):
    """Without the work that the flags need."""
    from unittest import mock

    import numpy as np

    mock.patch("pcsearch.inference.readings.look_of", lambda pixels: np.zeros(1)).start()
    mock.patch("pcsearch.inference.readings.described", lambda tiles: None).start()
    flags = "pcsearch.inference.flags.Familiar.flags"
    mock.patch(flags, lambda self, looks, vectors: [""] * len(looks)).start()
    return ours(model, images)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("who", choices=["plain", "probe", "ours", "unflagged"])
    parser.add_argument("model", type=Path)
    parser.add_argument("images", type=Path)
    arguments = parser.parse_args()
    contenders = {"plain": plain, "probe": probe, "ours": ours, "unflagged": unflagged}
    predict = contenders[arguments.who](arguments.model, arguments.images)
    began = time.perf_counter()
    count = len(predict())
    print(json.dumps({"images_a_second": count / (time.perf_counter() - began)}))
