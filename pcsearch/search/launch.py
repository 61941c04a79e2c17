"""`run`: start or resume a study."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from pcsearch.candidate import Effort
from pcsearch.data.checking import load
from pcsearch.data.dataset import Dataset
from pcsearch.data.source import Data, DataLike, as_data
from pcsearch.errors import InputError, listing
from pcsearch.files import write_csv
from pcsearch.search import settings as rules
from pcsearch.search.baselines import all_baselines, select_baselines
from pcsearch.search.space import load_space
from pcsearch.search.storage import DATABASE, STUDIES, Settings, Study, study_folder

if TYPE_CHECKING:
    from pcsearch.search.runner import Progress

logger = logging.getLogger("pcsearch")


def run(
    data: DataLike | None = None,
    *,
    trials: int = 200,
    study: str | None = None,
    space: str | Path | None = None,
    effort: Effort | None = None,
    baselines: str | None = None,
    timeout: float | None = None,
    seed: int | None = None,
    pretrain_data: DataLike | None = None,
    pretrained: Sequence[str | Path] = (),
    device: str = "auto",
    weights: str | Path | None = None,
    root: str | Path = STUDIES,
    on_progress: "Callable[[Progress], None] | None" = None,
) -> Study:
    """Search until the study holds `trials` searched trials. None means the study's own setting."""
    root, source = Path(root), as_data(data) if data else Data()
    if study is None or not (study_folder(study, root) / DATABASE).exists():
        source = rules.with_default_path(source, root)
    folder = study_folder(study or rules.default_name(source), root)
    existing = Study(folder) if (folder / DATABASE).exists() else None

    pretraining = as_data(pretrain_data) if pretrain_data else None
    asked = {
        "space": load_space(space) if space else None,
        "effort": effort,
        "seed": seed,
        "pretrain_data": pretraining and pretraining.changed(path=pretraining.path.resolve()),
        "pretrained": sorted(Path(path).resolve() for path in pretrained) or None,
    }
    if baselines:
        select_baselines(baselines, "full")
    if existing:
        rules.refuse_conflicts(existing, **asked)
        source = existing.settings.data.changed(**rules.given_options(source))
    dataset = load(source, seed=existing.settings.seed if existing else seed or 0)
    if existing:
        rules.refuse_changed_data(existing, dataset)

    # Only now, so that bad input is refused without the wait for torch.
    from pcsearch.search.runner import Runner
    from pcsearch.search.starts import Starts
    from pcsearch.training.engine import Engine

    weights = weights or (existing.settings.weights if existing else None)
    engine = Engine.start(device, weights)
    own = dict(existing.settings) if existing else _defaults(engine.runtime.default_effort)
    own |= {name: value for name, value in asked.items() if value is not None}
    own |= rules.findings(dataset) | {"weights": weights and Path(weights).resolve()}
    settings = _with_baselines(Settings(**own), baselines or ("none" if existing else "default"))

    starts = Starts(engine, settings, dataset, root)
    chosen = [all_baselines()[name] for name in settings.baselines]
    starts.check(chosen)
    needed = [baseline.recipe for baseline in chosen]
    for candidate in needed + [all_baselines()["I+D+D+M"].recipe] * (trials > 0):
        engine.layers(candidate, len(dataset.classes))

    with _sole_use(folder):
        opened = Study(folder) if existing else _create(folder, settings, dataset)
        opened.update(settings)
        logger.info(
            f"{'Resuming' if existing else 'Starting'} the study {opened.name!r} at "
            f"{settings.effort} effort on {engine.runtime}."
        )
        Runner(
            opened, dataset, engine, starts, trials=trials, timeout=timeout, on_progress=on_progress
        ).run()
    return opened


def _defaults(effort: Effort) -> dict[str, object]:
    return {
        "space": load_space("default"),
        "effort": effort,
        "seed": 0,
        "baselines": [],
        "pretrain_data": None,
        "pretrained": [],
    }


def _with_baselines(settings: Settings, selection: str) -> Settings:
    added = [baseline.name for baseline in select_baselines(selection, settings.effort)]
    names = list(dict.fromkeys(settings.baselines + added))
    left_out = [name for name in all_baselines() if name not in names]
    if selection == "default" and left_out:
        logger.info(
            f"Left out as too slow for quick effort: {listing(left_out)}. Add them, now or later, "
            "with --baselines all."
        )
    return settings.changed(baselines=names)


@contextmanager
def _sole_use(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / "run.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another `pcsearch run` is working on {folder.name!r}. Wait for it, or stop it."
        ) from None
    with lock:
        yield


def _create(folder: Path, settings: Settings, dataset: Dataset) -> Study:
    assert dataset.folds is not None
    if (folder / DATABASE).exists():
        raise InputError(f"Another run has just created {folder.name!r}. Run this command again.")
    header = ("image", "label", "group_id", "fold")
    labels = [dataset.classes[label] for label in dataset.labels]
    rows = list(
        zip(dataset.names, labels, dataset.groups.tolist(), dataset.folds.tolist(), strict=True)
    )
    write_csv(folder / "folds.csv", [header, *rows])
    images = [dict(zip(header, row, strict=True), position=at) for at, row in enumerate(rows)]
    return Study.create(folder, settings, rules.stored_distributions(settings), images)
