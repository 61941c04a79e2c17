"""`--unit patient` beside the mean of per-image predictions, and its memory at the limit.

    python -m benchmarks.bags quality DATA SCRATCH [--draws 100 101 ...] [--trials 200]
    python -m benchmarks.bags memory SCRATCH [--trials 200]

For quality, made patients are bags of 20 colorectal tiles from one slide. A positive one has one to
four tiles of tumour. Six slides are searched, and the other four are scored.
"""

import argparse
import json
import logging
from pathlib import Path

import pcsearch

# isort: split
import cv2
import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks.processes import python
from benchmarks.suite import with_error
from pcsearch.config.space import load_space
from pcsearch.data.cohort import Cohort
from pcsearch.data.samples import Samples
from pcsearch.features.extractor import Extractor
from pcsearch.files import write_csv
from pcsearch.study.recommending import recommended
from pcsearch.training.fitting import fit_once

BAG_SIZE = 20
PATIENTS, TILES = 200, 500


def made_bags(tiles: Cohort, slides: np.ndarray, each: int, rng: np.random.Generator) -> Samples:
    """Every bag has its own mixture of the other tissues. Bags of one slide share tiles."""
    is_tumour = tiles.labels == tiles.classes.index("tumor")
    bags, labels, groups = [], [], []
    for slide in slides:
        tumour = np.flatnonzero((tiles.groups == slide) & is_tumour)
        others = np.flatnonzero((tiles.groups == slide) & ~is_tumour)
        for number in range(each):
            count = rng.integers(1, BAG_SIZE // 5 + 1) if number % 2 else 0
            chances = rng.dirichlet(np.ones(len(tiles.classes)))[tiles.labels[others]] + 1e-3
            chances /= chances.sum()
            rows = [
                *rng.choice(tumour, count, replace=len(tumour) < count),
                *rng.choice(others, BAG_SIZE - count, replace=len(others) < BAG_SIZE, p=chances),
            ]
            bags.append(tuple(tiles.images[row] for row in rows))
            labels.append(number % 2)
            groups.append(slide)
    return Samples(bags, np.array(labels), np.array(groups), ["normal", "tumour"], "tumour")


def predicted(candidate, training: Samples, bags: list) -> np.ndarray:
    """The probability of tumour in each of these bags."""
    return fit_once(Extractor.start(), candidate, training).probabilities_of(bags)[:, 1]


def one_draw(tiles: Cohort, draw: int, scratch: Path, trials: int, per_image) -> dict:
    rng = np.random.default_rng(draw)
    slides = rng.permutation(tiles.groups.max() + 1)
    searched, tested = made_bags(tiles, slides[:6], 10, rng), made_bags(tiles, slides[6:], 30, rng)
    table = scratch / f"bags-{draw}.csv"
    rows = [
        (image.path.resolve(), searched.classes[searched.labels[at]], at, searched.groups[at])
        for at, bag in enumerate(searched.bags)
        for image in bag
    ]
    write_csv(table, [("image", "label", "patient", "slide"), *rows])
    data = pcsearch.Data(path=table, unit="patient", group="slide")
    study = pcsearch.run(data, study=f"bags-{draw}-{trials}", root=scratch, trials=trials)
    candidates = {"Recommended": recommended(study).candidate()}
    candidates |= {str(trial.candidate.network): trial.candidate for trial in study.trials()[:3]}
    results = {name: predicted(one, searched, tested.bags) for name, one in candidates.items()}

    images = [(image,) for bag in searched.bags for image in bag]
    labels, groups = (np.repeat(values, BAG_SIZE) for values in (searched.labels, searched.groups))
    singly = Samples(images, labels, groups, searched.classes, searched.positive)
    each = predicted(per_image, singly, [(image,) for bag in tested.bags for image in bag])
    results["Mean of per-image predictions"] = each.reshape(-1, BAG_SIZE).mean(axis=1)
    return {
        name: [f1_score(tested.labels, p > 0.5, average="macro"), roc_auc_score(tested.labels, p)]
        for name, p in results.items()
    }


def quality(data: Path, scratch: Path, draws: list[int], trials: int) -> None:
    logging.getLogger("pcsearch").setLevel(logging.ERROR)
    table = data / "suite" / "colorectal.csv"
    tiles = pcsearch.check(table, purpose="train").cohort
    # What a default search recommends before any trial has beaten its anchors.
    starts = pcsearch.run(table, study="tiles", root=scratch, trials=3, baselines="none")
    per_image = recommended(starts).candidate().changed(decision=None)
    results = [one_draw(tiles, draw, scratch, trials, per_image) for draw in draws]
    scores = {name: np.array([result[name] for result in results]) for name in results[0]}
    rival = scores["Mean of per-image predictions"]
    print("| System | Macro-F1 | AUC | F1 less the mean's |\n|---|---|---|---|")
    for name, own in scores.items():
        f1, auc = own.mean(axis=0)
        print(f"| {name} | {f1:.3f} | {auc:.3f} | {with_error(own[:, 0] - rival[:, 0])} |")


def write_tiles(folder: Path) -> None:
    """Synthetic: they say nothing of quality."""
    lines = [("image", "label", "patient", "synthetic")]
    for patient in range(PATIENTS):
        rng = np.random.default_rng(patient)
        (folder / f"p{patient}").mkdir(parents=True, exist_ok=True)
        for number in range(TILES):
            pixels = cv2.resize(rng.integers(120, 250, (32, 32, 3), np.uint8), (64, 64))
            if patient % 2 and number < TILES // 10:
                pixels[16:48, 16:48] //= 2
            name = f"p{patient}/{number}.jpg"
            cv2.imwrite(str(folder / name), pixels)
            lines.append((name, ("normal", "cancer")[patient % 2], patient, "true"))
    write_csv(folder / "labels.csv", lines)


def write_cheap_encoder(folder: Path) -> None:
    """Random, with features as wide as DINOv2-small's, which would take over an hour here."""
    import timm
    from safetensors.torch import save_file

    arguments = {"img_size": 64, "depth": 4}
    folder.mkdir(exist_ok=True)
    model = timm.create_model("vit_small_patch32_224", **arguments)
    save_file(model.state_dict(), folder / "model.safetensors")
    scaling = {"input_size": [3, 64, 64], "mean": [0.7] * 3, "std": [0.2] * 3}
    config = {"architecture": "vit_small_patch32_224", "model_args": arguments}
    (folder / "config.json").write_text(json.dumps(config | {"pretrained_cfg": scaling}))


def memory(scratch: Path, trials: int) -> None:
    if not (scratch / "tiles" / "labels.csv").exists():
        write_tiles(scratch / "tiles")
        write_cheap_encoder(scratch / "encoder")
    space = load_space("patients").model_dump_json()
    space = space.replace("vit_small_patch14_dinov2.lvd142m", str(scratch / "encoder"))
    (scratch / "space.yaml").write_text(space.replace('"size":[224]', '"size":["own"]'))
    run = ["run", "--data", "tiles", "--unit", "patient", "--space", "space.yaml"]
    steps = {
        "Reading and encoding, with one trial": [*run, "--study", "first", "--trials", 1],
        f"{trials} trials from stored features": [*run, "--study", "second", "--trials", trials],
        "train": ["train", "--study", "second", "--force"],
    }
    for title, words in steps.items():
        result = python("pcsearch", *words, folder=scratch, cache=scratch / "cache")
        print(f"| {title} | {result.seconds:.0f} s | {result.peak_gb:.1f} GB |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["quality", "memory"])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--draws", nargs="+", type=int, default=range(100, 110))
    parser.add_argument("--trials", type=int, default=200)
    arguments = parser.parse_args()
    scratch = arguments.folders[-1].resolve()
    scratch.mkdir(parents=True, exist_ok=True)
    if arguments.part == "quality":
        quality(arguments.folders[0], scratch, arguments.draws, arguments.trials)
    else:
        memory(scratch, arguments.trials)


if __name__ == "__main__":
    main()
