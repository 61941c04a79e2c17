"""`pcsearch tile` beside a plain OpenSlide loop that writes the same tiles.

    python -m benchmarks.tiling DATA SCRATCH [--side 50000]

The plain loop is given the tiles' positions, so only pcsearch pays for finding the tissue.
"""

import argparse
import csv
import shutil
import sys
from pathlib import Path

import numpy as np
import openslide

SIZE, QUALITY = 224, 95


def plain_loop(file: str, table: str, output: str, slide_mpp: str) -> None:
    slide = openslide.OpenSlide(file)
    Path(output).mkdir()
    with Path(table).open() as lines:
        for row in csv.DictReader(lines):
            shrinkage = float(row["mpp"]) / float(slide_mpp)
            level = slide.get_best_level_for_downsample(shrinkage * 1.02)
            side = round(SIZE * shrinkage / slide.level_downsamples[level])
            tile = slide.read_region((int(row["x"]), int(row["y"])), level, (side, side))
            tile = tile.convert("RGB").resize((SIZE, SIZE))
            tile.save(Path(output, f"{row['x']}_{row['y']}.jpg"), quality=QUALITY, subsampling=0)


def compare(file: Path, slide_mpp: float, scratch: Path) -> None:
    from benchmarks.processes import python

    for folder in ("ours", "plain"):
        shutil.rmtree(scratch / folder, ignore_errors=True)
    ours = python("pcsearch", "tile", file, "-o", "ours", "--slide-mpp", slide_mpp, folder=scratch)
    table = scratch / "ours" / "labels.csv"
    plain = python("benchmarks.tiling", "plain", file, table, "plain", slide_mpp, folder=scratch)
    tiles = len(table.read_text().splitlines()) - 1
    print(
        f"| {file.name} | {tiles:,} | {ours.seconds:.1f} s, {ours.peak_gb:.2f} GB | "
        f"{plain.seconds:.1f} s | {plain.seconds / ours.seconds:.2f}× |",
        flush=True,
    )


def main() -> None:
    from benchmarks.made_slides import write_slide

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--side", type=int, default=50_000)
    arguments = parser.parse_args()
    scratch, slides = arguments.scratch.resolve(), arguments.data.resolve() / "slides"
    scratch.mkdir(parents=True, exist_ok=True)
    real = openslide.OpenSlide(slides / "cmu-1-small-region.svs")
    tissue = np.asarray(real.read_region((900, 1700), 0, (700, 1100)).convert("RGB"))
    print("| Slide | Tiles | pcsearch | Plain loop | Speed-up |\n|---|---|---|---|---|")
    for mpp in (0.5, 0.25):
        file = scratch / f"made-{arguments.side}-at-{mpp}.tif"
        if not file.exists():
            write_slide(file, tissue, arguments.side, mpp)
        compare(file, mpp, scratch)
    for file in sorted(slides.glob("*.svs")):
        compare(file, 0.5, scratch)


if __name__ == "__main__":
    if sys.argv[1] == "plain":
        plain_loop(*sys.argv[2:])
    else:
        main()
