"""Finding the slides, and all that is wrong with them, before an hour is spent on any."""

import logging
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pcsearch.data.importing.walking import survey
from pcsearch.data.pixels import UnreadableImageError
from pcsearch.data.pixels.formats import SLIDE_SUFFIXES
from pcsearch.data.problems import Problems
from pcsearch.data.slides.annotations import UNREAD_ENDINGS, Area, read_areas
from pcsearch.data.slides.reading import opened
from pcsearch.data.slides.records import KEPT_FOLDER
from pcsearch.data.slides.tile_grid import TileGrid
from pcsearch.data.text import folded
from pcsearch.errors import InputError, count_of, listing
from pcsearch.files import as_text, file_named

_DICOM = ".dcm"
_ENDINGS = (*SLIDE_SUFFIXES, ".tif", ".tiff", ".btf", ".tf8", _DICOM)
_MOST_ENLARGEMENT = 1.15
_LARGEST_READ = 8192  # pixels a side, of one tile before it is shrunk

logger = logging.getLogger("pcsearch")


@dataclass(frozen=True)
class SlidePlan:
    """How one slide is to be cut. `areas` is None where no annotations were given at all."""

    path: Path
    name: str
    folder: str
    slide_mpp: float
    grid: TileGrid
    areas: list[Area] | None


def plan_slides(
    slides: Path,
    drawn: dict[str, Path] | None,
    mpp: float,
    size: int,
    slide_mpp: float | None,
    skip_unreadable: bool,
) -> list[SlidePlan]:
    plans, faults, unstated, coarse, own, unread = [], [], [], [], [], []
    for path, known_as in _slide_files(slides).items():
        try:
            with opened(path) as slide:
                stated, is_believable = slide.examine()
                own_mpp = stated if is_believable else slide_mpp
                grid = TileGrid.over(slide, shrinkage=mpp / (own_mpp or mpp), size=size)
        except UnreadableImageError as error:
            faults.append(f"{path}: {error}")
            continue
        name = _name_of(known_as)
        file = (drawn or {}).get(folded(name)) or (drawn or {}).get(folded(path.name))
        if own_mpp is None:
            unstated.append(f"{path}: states {stated:.3g}" if stated else f"{path}: states none")
        elif own_mpp > _MOST_ENLARGEMENT * mpp:
            coarse.append(f"{path}: {own_mpp:g}")
        elif grid.side > _LARGEST_READ:
            faults.append(f"{path}: has no level near --mpp {mpp:g}; lower --mpp or --size")
        elif file and file.suffix.lower() in UNREAD_ENDINGS:
            unread.append(str(file))
        else:
            areas = read_areas(file, grid.slide_size) if file else []
            folder = known_as.parent.as_posix().removeprefix(".")
            plans.append(
                SlidePlan(path, name, folder, own_mpp, grid, None if drawn is None else areas)
            )
            if slide_mpp and abs(own_mpp / slide_mpp - 1) > 0.1:
                own.append(f"{path}: {own_mpp:.3g}")

    problems = Problems()
    problems.unreadable(faults, skip=skip_unreadable and bool(plans))
    if unstated:
        problems.error(
            "These slides state no resolution, or one that no scanner has with their objective. "
            "Give the true one with --slide-mpp, in micrometres a pixel: about 0.5 at 20x, and "
            "0.25 at 40x. The other slides keep their own.",
            unstated,
        )
    if coarse:
        problems.error(f"These slides are coarser than --mpp {mpp:g}. Raise it to theirs:", coarse)
    if own:
        problems.warn("These slides keep the resolution that they state, and not --slide-mpp:", own)
    if unread:
        problems.error(
            "Only GeoJSON is read, and not the XML of ASAP or Aperio, or a viewer's own files. "
            "Convert these to GeoJSON, with a classification for each area:",
            unread,
        )
    _check_names(plans, drawn, problems)
    problems.report()
    return plans


def _check_names(plans: list[SlidePlan], drawn: dict[str, Path] | None, problems: Problems) -> None:
    names = Counter(folded(plan.name) for plan in plans)
    if alike := [str(plan.path) for plan in plans if names[folded(plan.name)] > 1]:
        problems.error(
            "Tiles are named by their slide, and these have one name. Rename them:", alike
        )
    bare = [plan.name for plan in plans if not plan.areas]
    if drawn is not None and bare and len(bare) == len(plans):
        problems.error(
            f"--annotations: no file is named for a slide, as {bare[0]}.geojson would be. Rename "
            f"them. There are: {listing(file.name for file in drawn.values()) or 'none'}."
        )
    elif drawn is not None and bare:
        problems.warn("These slides have no annotations, so their tiles get no label:", bare)


def _slide_files(slides: Path) -> dict[Path, PurePosixPath]:
    """The file to open for each slide, and the slide's own path below `slides`."""
    if not slides.exists():
        raise InputError(f"There is no file or folder {slides}. Check the path.")
    if not slides.is_dir():
        return {slides: PurePosixPath(as_text(slides.name))}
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
    return _one_for_each_series(slides, list(map(PurePosixPath, names)))


def _one_for_each_series(root: Path, names: list[PurePosixPath]) -> dict[Path, PurePosixPath]:
    """A DICOM slide is several files. Alone in its folder, it takes that folder's name."""
    first_of: dict[object, PurePosixPath] = {}
    for name in names:
        series = None
        if name.suffix.lower() == _DICOM:
            with suppress(UnreadableImageError), opened(file_named(root, str(name))) as slide:
                series = slide.series
        first_of.setdefault(series or name, name)
    in_folder = defaultdict(list)
    for name in first_of.values():
        in_folder[name.parent].append(name)
    found = {}
    for name in first_of.values():
        known_as = name
        if name.suffix.lower() == _DICOM and len(in_folder[name.parent]) == 1:
            own_folder = name.parent.name or as_text(root.resolve().name)
            known_as = name.parent.parent / f"{own_folder}{_DICOM}"
        found[file_named(root, str(name))] = known_as
    return found


def _name_of(path: PurePosixPath) -> str:
    """A spreadsheet would run a name that starts with a sign, and systems hide one with a dot."""
    name = path.stem.removesuffix(".ome").strip().lstrip("=+-@.~")
    return name if name and name != KEPT_FOLDER else f"slide_{name}"
