"""`tile`: from a folder of slides to a folder of tiles that every command takes."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from pcsearch.data.importing.walking import MAX_IMAGES
from pcsearch.data.pixels import UnreadableImageError
from pcsearch.data.problems import Problems
from pcsearch.data.slides import records
from pcsearch.data.slides.annotations import annotation_files, labels_of
from pcsearch.data.slides.cutting import Cell, cut_tiles, write_jpeg
from pcsearch.data.slides.planning import SlidePlan, plan_slides
from pcsearch.data.slides.reading import COARSEST_MPP, FINEST_MPP, opened, require_openslide
from pcsearch.data.slides.records import Cutting, SlideRecord
from pcsearch.data.slides.thumbnails import kept_tiles
from pcsearch.data.slides.tile_grid import LEAST_TISSUE, TileGrid
from pcsearch.data.slides.tissue import tissue_of
from pcsearch.errors import InputError, class_counts, count_of, listing, wording_hardware_faults
from pcsearch.files import check_output

SMALLEST_SIZE, LARGEST_SIZE = 32, 2560
_OVERVIEW_SIDE = 2048
_OVERVIEW_PIXELS_A_TILE = 4
_LARGEST_OVERVIEW = 8192

Listener = Callable[[str, int, int], None]  # a slide's name, its tiles so far, and all its tiles

logger = logging.getLogger("pcsearch")


@wording_hardware_faults()
def tile(
    slides: str | Path,
    output: str | Path,
    *,
    mpp: float = 0.5,
    size: int = 224,
    annotations: str | Path | None = None,
    slide_mpp: float | None = None,
    max_tiles: int | None = None,
    skip_unreadable: bool = False,
    overwrite: bool = False,
    on_progress: Listener | None = None,
) -> Path:
    """Cut the tissue of one slide, or of all below a folder. Returns the table of the tiles.

    `slide_mpp` is for slides that state no resolution, or one that no scanner has. Tiles that are
    there are not cut again. With `overwrite`, the folder ends with only these slides and labels.
    """
    slides, output = Path(slides), Path(output)
    _check_numbers(mpp, size, slide_mpp, max_tiles)
    require_openslide()
    is_ours = any(output.glob(f"*/{records.RECORD_FILE}"))
    check_output(output, overwrite=overwrite or is_ours, folder=True, inputs=[slides, annotations])
    if not overwrite:
        records.refuse_edited_table(output)
    drawn = annotation_files(Path(annotations)) if annotations else None
    plans = plan_slides(slides, drawn, mpp, size, slide_mpp, skip_unreadable)
    if overwrite:
        _remove_other_slides(output, {plan.name for plan in plans})
    else:
        _refuse_other_cuttings(output, mpp, size)
    faults, bare = [], []
    for number, plan in enumerate(plans, start=1):
        try:
            record = _cut(plan, output, mpp, size, max_tiles, overwrite, on_progress)
        except UnreadableImageError as error:
            faults.append(f"{plan.path}: {error}")
        else:
            logger.info(
                f"[{number}/{len(plans)}] {plan.name}, at {plan.slide_mpp:.3g} µm a pixel: "
                f"{_outcome(record)}"
            )
            if not record.tiles:
                bare.append(plan.name)
    count = records.write_labels(output)
    problems = Problems()
    if count and bare:
        problems.warn("These slides have no tile, and so are not in the table:", bare)
    problems.unreadable(faults, skip=skip_unreadable)
    if not count:
        problems.error(f"No tile holds stained tissue. See {output / records.KEPT_FOLDER}.")
    if count > MAX_IMAGES:
        problems.warn(
            f"{count:,} tiles are more than the {MAX_IMAGES:,} that a command reads. Tile again "
            f"with --max-tiles {MAX_IMAGES // len(plans)} --force, or with a larger --mpp."
        )
    problems.report()
    return output / records.TABLE_FILE


def _check_numbers(mpp: float, size: int, slide_mpp: float | None, max_tiles: int | None) -> None:
    for option, value in (("--mpp", mpp), ("--slide-mpp", slide_mpp)):
        if value is not None and not FINEST_MPP <= value <= COARSEST_MPP:
            raise InputError(
                f"{option} is in micrometres a pixel, from {FINEST_MPP} to {COARSEST_MPP:g}. A 20x "
                "scan has about 0.5, and a 40x scan 0.25."
            )
    if not SMALLEST_SIZE <= size <= LARGEST_SIZE:
        raise InputError(f"--size is a tile's side, from {SMALLEST_SIZE} to {LARGEST_SIZE} pixels.")
    if max_tiles is not None and max_tiles < 1:
        raise InputError("--max-tiles must be at least 1.")


def _remove_other_slides(output: Path, kept: set[str]) -> None:
    """Only the files that `tile` wrote for them go."""
    others = [file.parent for file in output.glob(f"*/{records.RECORD_FILE}")]
    others = sorted(folder for folder in others if folder.name not in kept)
    for folder in others:
        if record := SlideRecord.find(folder):
            record.remove_tiles(folder)
        (output / records.KEPT_FOLDER / f"{folder.name}{records.KEPT_ENDING}").unlink(
            missing_ok=True
        )
        for name in (records.OVERVIEW_FILE, records.RECORD_FILE):
            (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()
    if others:
        logger.info(f"Removed the tiles of other slides: {listing(one.name for one in others)}.")


def _refuse_other_cuttings(output: Path, mpp: float, size: int) -> None:
    for file in output.glob(f"*/{records.RECORD_FILE}"):
        record = SlideRecord.find(file.parent)
        if record and (record.cutting.mpp, record.cutting.size) != (mpp, size):
            raise InputError(
                f"{output} holds tiles of --mpp {record.cutting.mpp:g} and --size "
                f"{record.cutting.size}. Keep those, choose another -o, or pass --force."
            )


def _cut(
    plan: SlidePlan,
    output: Path,
    mpp: float,
    size: int,
    max_tiles: int | None,
    overwrite: bool,
    on_progress: Listener | None,
) -> SlideRecord:
    folder, grid = output / plan.name, plan.grid
    fine_enough = _OVERVIEW_PIXELS_A_TILE * max(grid.columns, grid.rows)
    with opened(plan.path) as slide:
        overview = slide.overview(min(max(_OVERVIEW_SIDE, fine_enough), _LARGEST_OVERVIEW))
        source = hashlib.sha256(overview.data).hexdigest()[:16]
        cutting = Cutting(
            source=source, mpp=mpp, size=size, slide_mpp=plan.slide_mpp, max_tiles=max_tiles
        )
        earlier = SlideRecord.find(folder)
        if earlier and earlier.cutting != cutting:
            if not overwrite:
                raise InputError(
                    f"{folder} holds the tiles of another slide of that name, or of another "
                    "--slide-mpp or --max-tiles. Choose another -o, or pass --force."
                )
            earlier.remove_tiles(folder)
        kept = earlier.tiles if earlier and not overwrite else []
        if earlier and not overwrite:  # a study may rest on just these tiles
            cells = [grid.cell_at(x, y) for x, y, _ in kept]
        else:
            cells = _kept_cells(grid, overview, max_tiles)
        record = _record(plan, cutting, cells, overview, kept)
        if earlier:
            earlier.remove_tiles(folder, but={(x, y) for x, y, _ in record.tiles})
        record.write(folder)
        there = {file.name for file in folder.iterdir()}
        missing = [cell for cell in cells if record.file_name(*grid.corner(*cell)) not in there]
        done = len(cells) - len(missing)
        with closing(cut_tiles(slide, grid, missing, record, folder)) as counts:
            for count in counts:
                done += count
                if on_progress:
                    on_progress(plan.name, done, len(cells))
    write_jpeg(folder / records.OVERVIEW_FILE, overview)
    thumbnail = output / records.KEPT_FOLDER / f"{plan.name}{records.KEPT_ENDING}"
    thumbnail.parent.mkdir(exist_ok=True)
    write_jpeg(thumbnail, np.asarray(kept_tiles(overview, record)))
    record = record.changed(finished=True)
    record.write(folder)
    return record


def _kept_cells(grid: TileGrid, overview: np.ndarray, max_tiles: int | None) -> list[Cell]:
    cells = np.argwhere(grid.shares(tissue_of(overview)) >= LEAST_TISSUE)
    if max_tiles and len(cells) > max_tiles:
        cells = cells[np.sort(np.random.default_rng(0).permutation(len(cells))[:max_tiles])]
    return [(row, column) for row, column in cells.tolist()]


def _record(
    plan: SlidePlan,
    cutting: Cutting,
    cells: list[Cell],
    overview: np.ndarray,
    kept: list[tuple[int, int, str]],
) -> SlideRecord:
    """What is about to be cut. Without annotations, the tiles that are `kept` keep their labels."""
    grid, labels = plan.grid, {(x, y): label for x, y, label in kept}
    if plan.areas is not None:
        drawn = labels_of(plan.areas, grid, overview.shape)
        labels = {grid.corner(*cell): drawn[cell] for cell in cells}
    corners = [grid.corner(*cell) for cell in cells]
    tiles = [(x, y, labels.get((x, y), "")) for x, y in corners]
    return SlideRecord(
        cutting=cutting,
        name=plan.name,
        folder=plan.folder,
        origin=grid.origin,
        slide_size=grid.slide_size,
        step=grid.step,
        tiles=tiles,
    )


def _outcome(record: SlideRecord) -> str:
    if not record.tiles:
        return "no stained tissue was found."
    labels = Counter(label for _, _, label in record.tiles if label)
    labelled = f" ({class_counts(dict(sorted(labels.items())))})" if labels else ""
    return f"{count_of(len(record.tiles), 'tile')}{labelled}."
