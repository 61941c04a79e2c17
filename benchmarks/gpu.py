"""The GPU benchmark, for a machine that has no network.

    python -m benchmarks.gpu pack DATA KIT      # on a machine that has one
    python -m benchmarks.gpu run KIT SCRATCH [PART ...]

KIT gets the oral images, and the wheels that a machine with torch, timm, OpenCV, pandas and
scikit-learn may lack. With this checkout, it stays under 64 MiB. Pre-trained weights do not fit, so
random ones stand in unless PCSEARCH_WEIGHTS is set: the times hold, and the scores mean nothing.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.processes import ROOT

MOST_BYTES = 64 << 20
WHEELS = [
    *("optuna", "alembic", "colorlog", "greenlet", "mako", "sqlalchemy"),
    *("pydantic", "platformdirs", "imagecodecs", "openpyxl", "typer"),
]
PLATFORMS = ["manylinux_2_28", "manylinux_2_27", "manylinux_2_24", "manylinux2014"]
ALREADY_THERE = ("numpy-", "pyyaml-", "pygments-", "markupsafe-")
MODELS = [
    "densenet201.tv_in1k",
    "vit_small_patch14_dinov2.lvd142m",
    "convnext_tiny.fb_in22k",
    "vgg16.tv_in1k",
]


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, cwd=ROOT)


def pack(data: Path, kit: Path, python_version: str) -> None:
    shutil.copytree(data / "oral/search", kit / "oral/search", dirs_exist_ok=True)
    platforms = [f"--platform={name}_x86_64" for name in PLATFORMS]
    target = ["--only-binary=:all:", f"--python-version={python_version}", *platforms]
    python("-m", "pip", "download", "-q", *target, "-d", kit / "wheels", *WHEELS)
    python("-m", "pip", "wheel", "-q", "--no-deps", "-w", kit / "wheels", ROOT)
    for wheel in (kit / "wheels").iterdir():
        if wheel.name.lower().startswith(ALREADY_THERE):
            wheel.unlink()
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
    files = [*(ROOT / name for name in tracked), *kit.rglob("*")]
    size = sum(file.stat().st_size for file in files if file.is_file())
    print(f"The kit and the checkout take {size / 2**20:.1f} MiB.")
    if size > MOST_BYTES:
        sys.exit("That is over 64 MiB.")


def write_random_weights(folder: Path) -> None:
    import timm
    import torch
    from safetensors.torch import save_file

    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    for name in MODELS:
        model = timm.create_model(name)
        # Statistics of their own keep the maps in range, as those of real weights do.
        if norms := [part for part in model.modules() if isinstance(part, torch.nn.BatchNorm2d)]:
            for norm in norms:
                norm.momentum = 1.0
            with torch.no_grad():
                model(torch.randn(8, 3, 64, 64))
        save_file(model.state_dict(), folder / f"{name}.safetensors")


def run(kit: Path, scratch: Path, speed_arguments: list[str]) -> None:
    site = scratch / "site"
    if not site.exists():
        options = ["-q", "--no-index", "--no-deps", "--target", site]
        python("-m", "pip", "install", *options, *(kit / "wheels").iterdir())
    os.environ |= {"PYTHONPATH": str(site), "HF_HUB_OFFLINE": "1", "PYTHONUNBUFFERED": "1"}
    if "PCSEARCH_WEIGHTS" not in os.environ:
        print("The weights are random, so only the times mean anything.", flush=True)
        os.environ["PCSEARCH_WEIGHTS"] = str(scratch / "random-weights")
        write_random_weights(scratch / "random-weights")
    python("-m", "pcsearch", "doctor")
    python("-m", "benchmarks.speed", kit, scratch, *(speed_arguments or ["recipe", "search"]))


def main() -> None:
    def folder(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    steps = parser.add_subparsers(dest="step", required=True)
    packing, running = steps.add_parser("pack"), steps.add_parser("run")
    packing.add_argument("data", type=folder)
    packing.add_argument("kit", type=folder)
    packing.add_argument("--python-version", default="3.12", help="the other machine's")
    running.add_argument("kit", type=folder)
    running.add_argument("scratch", type=folder)
    running.add_argument("rest", nargs=argparse.REMAINDER, help="for benchmarks.speed")
    arguments = parser.parse_args()
    if arguments.step == "pack":
        pack(arguments.data, arguments.kit, arguments.python_version)
    else:
        run(arguments.kit, arguments.scratch, arguments.rest)


if __name__ == "__main__":
    main()
