"""Memory and time with an encoder of 1.1 billion random weights, in H-optimus-0's layout.

    python -m benchmarks.large_encoder DATA SCRATCH

It needs 8 GB of disk. The scores mean nothing. Prediction runs after the encoder's file is gone.
"""

import argparse
import json
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.processes import python
from pcsearch.models.hub import DENSENET, fetch

ARCHITECTURE = "vit_giant_patch14_reg4_dinov2"


def write_encoder(folder: Path) -> None:
    import timm
    import torch

    with torch.device("meta"):
        shapes = timm.create_model(ARCHITECTURE, img_size=224).state_dict()
    torch.manual_seed(0)
    state = {name: torch.empty(like.shape).uniform_(-0.03, 0.03) for name, like in shapes.items()}
    for name, tensor in state.items():
        if "norm" in name and name.endswith("weight"):
            tensor.add_(1)
    folder.mkdir(parents=True)
    torch.save(state, folder / "pytorch_model.bin")
    (folder / "config.json").write_text(json.dumps({"architecture": ARCHITECTURE}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "scratch"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    arguments = parser.parse_args()
    folder = arguments.scratch / "large-encoder"
    shutil.rmtree(folder, ignore_errors=True)
    for label in ("normal", "cancer"):
        (folder / "images" / label).mkdir(parents=True)
        for file in sorted((arguments.data / "oral/test" / label).iterdir())[:8]:
            shutil.copy(file, folder / "images" / label)
    # In a process of its own, since a child's peak of memory starts from its parent's.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_encoder, folder / "weights/bioptimus--H-optimus-0").result()
    fetch(DENSENET, folder / "weights")

    def measure(*words: object) -> None:
        def show(line: str, _: int) -> None:
            if "will take" in line or "trial 0" in line:
                print(f"    {line.strip()}")

        run = python("pcsearch", *words, folder=folder, cache=folder / "cache", on_line=show)
        print(f"{words[0]}: {run.seconds:.0f} s, {run.peak_gb:.1f} GB")

    search = ("--backbone", "h-optimus-0", "--trials", 1, "--baselines", "none")
    measure("run", "--data", "images", "--weights", "weights", *search)
    measure("train")
    shutil.rmtree(folder / "weights")
    measure("predict", "model", "images/cancer")
    print(f"The model takes {(folder / 'model/model.safetensors').stat().st_size / 1e9:.1f} GB.")


if __name__ == "__main__":
    main()
