"""What a GPU would wait for in a full-effort trial, here and in an earlier release.

    git worktree add ../release 8a0c360
    python -m benchmarks.operators DATA SCRATCH ../release

Each trial runs five folds of 97 oral images on a stand-in device, at 64 pixels, since the counts do
not depend on the size. It is the first trial of its process, with an empty cache.
"""

import argparse
import json
import os
import runpy
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
D2 = {"block": "D", "depth": 12}
STAGE = {"width": 32, "depth": 1}
NETWORKS = {
    "D": {"kind": "hybrid", "stage2": D2, "stage3": {"block": "D", "depth": 4}},
    "M": {"kind": "hybrid", "stage2": D2, "stage3": {"block": "M", "width": 32, "depth": 2}},
    "T": {"kind": "hybrid", "stage2": {"block": "T", **STAGE}, "stage3": {"block": "T", **STAGE}},
    "backbone": {
        "kind": "backbone",
        "model": {"name": "convnext_tiny.fb_in22k", "architecture": "convnext_tiny.fb_in22k"},
        "cut": 2,
    },
}
COUNTS = ["operators", "kernels", "uploads", "reads"]


def config(network: dict) -> dict:
    """In the format that both versions read, with the epochs and batches of full effort."""
    phases = [
        {"epochs": 30, "learning_rate": 1e-3},
        {"epochs": 8, "learning_rate": 1e-4, "unfreeze": 2},
    ]
    return {
        "format_version": 1,
        "network": network | {"dropout": 0.2},
        "preprocessing": {"size": 64},
        "augmentation": {"rotation": [-90, 90], "stain": True},
        "training": {"phases": phases, "batch_size": 32, "schedule": "cosine"},
    }


def count_here(config_file: str, images: str) -> None:
    """With whichever pcsearch is on the path."""
    import pcsearch

    pretend = runpy.run_path(str(ROOT / "benchmarks/pretend_gpu.py"))
    if (Path(pcsearch.__file__).parent / "features").is_dir():
        runtime, stacking = import_module("pcsearch.features.devices").Runtime, {"most_stacked": 5}
    else:
        runtime, stacking = import_module("pcsearch.training.devices").Runtime, {}
    runtime.choose = lambda *_, **__: runtime(pretend["DEVICE"], bfloat16=False, **stacking)
    data = pcsearch.Data(path=images, where={"magnification": "400x"})
    with pretend["pretend_gpu"]() as counts:
        pcsearch.cross_validate(config_file, data)
    print(json.dumps(counts))


def count(source: Path, config_file: Path, images: Path) -> dict[str, int]:
    with tempfile.TemporaryDirectory(dir=config_file.parent) as cache:
        environment = os.environ | {"PYTHONPATH": str(source), "PCSEARCH_CACHE": cache}
        program = f"import runpy, sys; runpy.run_path({__file__!r})['count_here'](*sys.argv[1:])"
        command = [sys.executable, "-P", "-c", program, config_file, images]
        return json.loads(subprocess.check_output(command, env=environment))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "scratch", "release"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("networks", nargs="*", default=list(NETWORKS))
    arguments = parser.parse_args()
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    images = arguments.data / "oral/search"
    print(f"| Trial | {' | '.join(COUNTS)} |\n|---|---|---|---|---|")
    for name in arguments.networks:
        file = arguments.scratch / f"{name}.yaml"
        file.write_text(yaml.safe_dump(config(NETWORKS[name])))
        if not (saved := arguments.scratch / f"{name}-release.json").exists():
            saved.write_text(json.dumps(count(arguments.release, file, images)))
        old, new = json.loads(saved.read_text()), count(ROOT, file, images)
        cells = [f"{new[key]:,} of {old[key]:,} ({new[key] / old[key]:.2f})" for key in COUNTS]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
