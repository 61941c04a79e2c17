"""`tile`: from a folder of slides to a folder of tiles that every command takes."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pcsearch.data.importing.walking import MAX_IMAGES, as_text, file_named, survey
from pcsearch.data.pixels import UnreadableImageError
from pcsearch.data.pixels.formats import SLIDE_SUFFIXES
from pcsearch.data.problems import Problems
from pcsearch.data.slides import records
from pcsearch.data.slides.annotations import Area, annotation_files, labels_of, read_areas
from pcsearch.data.slides.cutting import Cell, cut_tiles, write_jpeg
from pcsearch.data.slides.reading import COARSEST_MPP, FINEST_MPP, opened, require_openslide
from pcsearch.data.slides.records import Cutting, SlideRecord
from pcsearch.data.slides.thumbnails import kept_tiles
from pcsearch.data.slides.tile_grid import LEAST_TISSUE, TileGrid, tissue_of
from pcsearch.data.text import folded
from pcsearch.errors import InputError, class_counts, count_of, listing
from pcsearch.files import check_output

SMALLEST_SIZE, LARGEST_SIZE = 32, 2560
_ENDINGS = (*SLIDE_SUFFIXES, ".tif", ".tiff", ".btf", ".tf8")
_OVERVIEW_SIDE = 2048
_OVERVIEW_PIXELS_A_TILE = 4
_LARGEST_OVERVIEW = 8192
_MOST_ENLARGEMENT = 1.15
_LARGEST_READ = 8192  # pixels a side, of one tile before it is shrunk

Listener = Callable[[str, int, int], None]  # a slide's name, its tiles so far, and all its tiles

logger = logging.getLogger("pcsearch")


@dataclass(frozen=True)
class _Job:
    path: Path
    name: str
    folder: str
    slide_mpp: float
    grid: TileGrid
    areas: list[Area]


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

    `slide_mpp` is for slides that state no resolution. Tiles that are there are not cut again.
    """
    slides, output = Path(slides), Path(output)
    _check_numbers(mpp, size, slide_mpp, max_tiles)
    require_openslide()
    is_ours = any(output.glob(f"*/{records.RECORD_FILE}"))
    check_output(output, overwrite=overwrite or is_ours, folder=True, inputs=[slides, annotations])
    if not overwrite:
        records.refuse_edited_table(output)
    drawn = annotation_files(Path(annotations)) if annotations else None
    jobs = _jobs(_slide_files(slides), drawn, mpp, size, slide_mpp, skip_unreadable)
    if not overwrite:
        _refuse_other_cuttings(output, mpp, size)
    faults = []
    for number, job in enumerate(jobs, start=1):
        try:
            record = _cut(job, output, mpp, size, max_tiles, overwrite, on_progress)
        except UnreadableImageError as error:
            faults.append(f"{job.path}: {error}")
        else:
            logger.info(f"[{number}/{len(jobs)}] {job.name}: {_outcome(record)}")
    count = records.write_labels(output)
    problems = Problems()
    problems.unreadable(faults, skip=skip_unreadable)
    if not count:
        problems.error(f"No tile holds stained tissue. See {output / records.KEPT_FOLDER}.")
    if count > MAX_IMAGES:
        problems.warn(
            f"{count:,} tiles are more than the {MAX_IMAGES:,} that a command reads. Tile again "
            f"with --max-tiles {MAX_IMAGES // len(jobs)} --force, or with a larger --mpp."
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


def _slide_files(slides: Path) -> dict[Path, str]:
    """Each with its folder below `slides`."""
    if not slides.exists():
        raise InputError(f"There is no file or folder {slides}. Check the path.")
    if not slides.is_dir():
        return {slides: ""}
    files = survey(slides)
    files.require_complete()
    names = [n for n in files.images + files.broken_links if n.lower().endswith(_ENDINGS)]
    if not names:
        raise InputError(
            f"{slides} holds no slide, such as a .svs, .ndpi or .mrxs. Check the path."
        )
    if others := sorted(set(files.images) - set(names)):
        logger.info(
            f"Left out {count_of(len(others), 'image')}, as no slide: {listing(others, 3)}."
        )
    return {file_named(slides, name): name.rpartition("/")[0] for name in names}


def _jobs(
    files: dict[Path, str],
    drawn: dict[str, Path] | None,
    mpp: float,
    size: int,
    slide_mpp: float | None,
    skip_unreadable: bool,
) -> list[_Job]:
    """Every slide is opened first, so that all faults are known before an hour is spent."""
    jobs, faults, unstated, coarse = [], [], [], []
    for path, folder in files.items():
        try:
            with opened(path) as slide:
                own_mpp = slide.mpp or slide_mpp
                grid = TileGrid.over(slide, shrinkage=mpp / (own_mpp or mpp), size=size)
        except UnreadableImageError as error:
            faults.append(f"{path}: {error}")
            continue
        if own_mpp is None:
            unstated.append(str(path))
        elif own_mpp > _MOST_ENLARGEMENT * mpp:
            coarse.append(f"{path}: {own_mpp:g}")
        elif grid.side > _LARGEST_READ:
            faults.append(f"{path}: has no level near --mpp {mpp:g}; lower --mpp or --size")
        else:
            name = _name_of(path)
            file = (drawn or {}).get(folded(name)) or (drawn or {}).get(folded(path.name))
            areas = read_areas(file, grid.slide_size) if file else []
            jobs.append(_Job(path, name, folder, own_mpp, grid, areas))
    problems = Problems()
    problems.unreadable(faults, skip=skip_unreadable and bool(jobs))
    if unstated:
        problems.error(
            "These slides state no resolution. Give their scanner's with --slide-mpp, in "
            "micrometres a pixel: about 0.5 at 20x, and 0.25 at 40x. Slides that state one keep "
            "their own.",
            unstated,
        )
    if coarse:
        problems.error(f"These slides are coarser than --mpp {mpp:g}. Raise it to theirs:", coarse)
    names = Counter(folded(job.name) for job in jobs)
    if alike := [str(job.path) for job in jobs if names[folded(job.name)] > 1]:
        problems.error(
            "Tiles are named by their slide, and these have one name. Rename them:", alike
        )
    bare = [job.name for job in jobs if not job.areas]
    if drawn is not None and bare and len(bare) == len(jobs):
        problems.error(
            f"--annotations: no file is named for a slide, as {bare[0]}.geojson would be. Rename "
            f"them. There are: {listing(file.name for file in drawn.values()) or 'none'}."
        )
    elif drawn is not None and bare:
        problems.warn("These slides have no annotations, so their tiles get no label:", bare)
    problems.report()
    return jobs


def _name_of(path: Path) -> str:
    """A spreadsheet would run a name that starts with a sign, and systems hide one with a dot."""
    name = as_text(path.stem).removesuffix(".ome").strip().lstrip("=+-@.~")
    return name if name and name != records.KEPT_FOLDER else f"slide_{name}"


def _refuse_other_cuttings(output: Path, mpp: float, size: int) -> None:
    for file in output.glob(f"*/{records.RECORD_FILE}"):
        record = SlideRecord.find(file.parent)
        if record and (record.cutting.mpp, record.cutting.size) != (mpp, size):
            raise InputError(
                f"{output} holds tiles of --mpp {record.cutting.mpp:g} and --size "
                f"{record.cutting.size}. Keep those, choose another -o, or pass --force."
            )


def _cut(
    job: _Job,
    output: Path,
    mpp: float,
    size: int,
    max_tiles: int | None,
    overwrite: bool,
    on_progress: Listener | None,
) -> SlideRecord:
    folder, grid = output / job.name, job.grid
    fine_enough = _OVERVIEW_PIXELS_A_TILE * max(grid.columns, grid.rows)
    with opened(job.path) as slide:
        overview = slide.overview(min(max(_OVERVIEW_SIDE, fine_enough), _LARGEST_OVERVIEW))
        source = hashlib.sha256(overview.data).hexdigest()[:16]
        cutting = Cutting(
            source=source, mpp=mpp, size=size, slide_mpp=job.slide_mpp, max_tiles=max_tiles
        )
        cells = _kept_cells(grid, overview, max_tiles)
        record = _begin(job, cutting, cells, overview, folder, overwrite)
        there = {file.name for file in folder.iterdir()}
        missing = [cell for cell in cells if record.file_name(*grid.corner(*cell)) not in there]
        done = len(cells) - len(missing)
        with closing(cut_tiles(slide, grid, missing, record, folder)) as counts:
            for count in counts:
                done += count
                if on_progress:
                    on_progress(job.name, done, len(cells))
    write_jpeg(folder / records.OVERVIEW_FILE, overview)
    thumbnail = output / records.KEPT_FOLDER / f"{job.name}{records.KEPT_ENDING}"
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


def _begin(
    job: _Job,
    cutting: Cutting,
    cells: list[Cell],
    overview: np.ndarray,
    folder: Path,
    overwrite: bool,
) -> SlideRecord:
    """Record what is about to be cut, and remove any tiles that were cut otherwise."""
    grid, earlier = job.grid, SlideRecord.find(folder)
    if earlier and earlier.cutting != cutting:
        if not overwrite:
            raise InputError(
                f"{folder} holds the tiles of another slide of that name, or of another "
                "--slide-mpp or --max-tiles. Choose another -o, or pass --force."
            )
        for x, y, _ in earlier.tiles:
            (folder / earlier.file_name(x, y)).unlink(missing_ok=True)
        earlier = None
    tiles = [(*grid.corner(*cell), "") for cell in cells]
    if job.areas:
        labels = labels_of(job.areas, grid, overview.shape)
        tiles = [(*grid.corner(*cell), labels[cell]) for cell in cells]
    elif earlier:
        tiles = earlier.tiles  # with any labels that an earlier run gave them
    record = SlideRecord(
        cutting=cutting,
        name=job.name,
        folder=job.folder,
        origin=grid.origin,
        slide_size=grid.slide_size,
        step=grid.step,
        tiles=tiles,
    )
    record.write(folder)
    return record


def _outcome(record: SlideRecord) -> str:
    if not record.tiles:
        return "no stained tissue was found."
    labels = Counter(label for _, _, label in record.tiles if label)
    labelled = f" ({class_counts(dict(sorted(labels.items())))})" if labels else ""
    return f"{count_of(len(record.tiles), 'tile')}{labelled}."
