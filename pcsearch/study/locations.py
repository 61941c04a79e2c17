"""Naming studies, and finding them in studies/ or in a database server."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from pcsearch.data.dataset import Dataset
from pcsearch.data.demo import demo_data
from pcsearch.data.reading import columns
from pcsearch.data.source import Data
from pcsearch.errors import InputError, choices_hint, listing
from pcsearch.study.database import Database
from pcsearch.study.storage import INNER_MARK, Study

STUDIES = Path("studies")
DATABASE = "study.db"
_VAGUE_NAMES = ("search", "train", "training", "images", "labels", "dataset")


@dataclass(frozen=True)
class StudyLocation:
    """Where studies are kept: one folder each below `root`, or all in the database `storage`."""

    root: Path
    storage: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return str(Database(self.storage)) if self.storage else f"{self.root}/"

    def folder(self, name: str) -> Path:
        if not re.fullmatch(r"[^\W_][\w.+=-]{0,99}", name):
            raise InputError(
                f"{name!r} cannot be a study's name. Use up to 100 letters, digits and . _ + = -, "
                "starting with a letter or digit."
            )
        return self.root / name

    def database(self, name: str) -> Database:
        file = self.folder(name) / DATABASE
        return Database(self.storage or file)

    def names(self) -> list[str]:
        if self.storage:
            return _outer_names(Database(self.storage))
        return sorted(file.parent.name for file in self.root.glob(f"*/{DATABASE}"))

    def find(self, name: str) -> Study | None:
        database = self.database(name)
        present = _outer_names(database)
        # A study's own folder may have been renamed.
        keys = [name] if name in present else [] if self.storage else present
        return Study(database, keys[0], self.folder(name)) if keys else None

    def open(self, name: str | None) -> Study:
        present = self.names()
        if name is None and len(present) > 1:
            raise InputError(
                f"There are several studies: {listing(present)}. Name one with --study."
            )
        if name is not None and present and name not in present:
            raise InputError(f"There is no study {name!r}. {choices_hint(name, present)}")
        if present and (study := self.find(name or present[0])):
            return study
        raise InputError(f"There is no study in {self}. Start one with `pcsearch run`.")

    def left_behind(self, dataset: Dataset) -> Study | None:
        """The study of these same images and labels, if their folder has since been renamed."""
        now = dataset.fingerprint()
        for name in self.names():
            try:
                study = self.find(name)
            except InputError:
                continue
            if study and not study.settings.data.path.exists():
                was, unnamed = study.settings.fingerprint, default_name(study.settings.data) == name
                if unnamed and all(now[part] == was[part] for part in ("images", "labels")):
                    return study
        return None


def open_study(
    name: str | None = None, *, root: str | Path = STUDIES, storage: str | None = None
) -> Study:
    """The named study, or the only one."""
    return StudyLocation(Path(root), storage).open(name)


def with_default_path(data: Data, root: Path) -> Data:
    """Without a path: ./data, or failing that the demo set."""
    if "path" in data.model_fields_set or data.path.exists():
        return data
    return demo_data(root / "_demo").changed(**data.given())


def default_name(data: Data) -> str:
    path = data.path.resolve()
    stem = path.stem if path.suffix and not path.is_dir() else path.name
    words = [path.parent.name, stem] if stem.lower() in _VAGUE_NAMES else [stem]
    for column, value in sorted(data.where.items()):
        plain = columns.find_column([column], columns.MAGNIFICATION)
        words.append(columns.cell_key(column, value) if plain else f"{column}={value}")
    if data.label:
        words.append(data.label)
    name = re.sub(r"[^\w.+=-]+", "-", "-".join(words).lower()).lstrip("_.+=-")
    return name[-100:].lstrip("_.+=-") or "study"


def _outer_names(database: Database) -> list[str]:
    return [name for name in database.names() if INNER_MARK not in name]
