"""Naming studies, and finding them in studies/ or in a database server."""

from dataclasses import dataclass, field
from pathlib import Path

from pcsearch.data.cohort import Cohort
from pcsearch.data.source import Data
from pcsearch.errors import InputError, choices_hint, listing
from pcsearch.study.database import Database
from pcsearch.study.names import check_name, default_name, plain_name
from pcsearch.study.renaming import require_not_renamed
from pcsearch.study.rescoring import with_positive
from pcsearch.study.storage import INNER_MARK, Study

STUDIES = Path("studies")
DATABASE = "study.db"
FOLDS_FILE, TABLE_FILE = "folds.csv", "images.csv"


@dataclass(frozen=True)
class StudyLocation:
    """Where studies are kept: one folder each below `root`, or all in the database `storage`."""

    root: Path
    storage: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, study: Study) -> "StudyLocation":
        is_alone = study.database.file == (study.folder / DATABASE).resolve()
        url = study.database.url.render_as_string(hide_password=False)
        return cls(study.folder.parent, None if is_alone else url)

    def __str__(self) -> str:
        return str(Database(self.storage)) if self.storage else f"{self.root}/"

    def folder(self, name: str) -> Path:
        check_name(name)
        return self.root / name

    def database(self, name: str) -> Database:
        file = self.folder(name) / DATABASE
        return Database(self.storage or file)

    def names(self) -> list[str]:
        if self.storage:
            return _outer_names(Database(self.storage))
        return sorted(file.parent.name for file in self.root.glob(f"*/{DATABASE}"))

    def find(self, name: str) -> Study | None:
        database, folder = self.database(name), self.folder(name)
        # Looked at first: a run that is starting beside this one writes it after the study.
        was_started = (folder / FOLDS_FILE).exists()
        present = _outer_names(database)
        if name in present:
            return Study(database, name, folder)
        if self.storage:
            return None
        if present:  # its folder has been renamed
            return Study(database, present[0], folder)
        if not (folder / DATABASE).is_file():
            return None
        if not database.has_our_tables():
            raise database.emptied()
        if was_started:
            require_not_renamed(database, name)
            raise database.emptied()
        return None

    def find_by_data(self, data: Data) -> Study | None:
        """The study that has this data's default name."""
        if study := self.find(default_name(data)):
            return study
        # Names were not always marked where making them safe loses something.
        study = self.find(plain_name(data))
        return study if study and study.settings.data.where == data.where else None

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

    def left_behind(self, cohort: Cohort) -> Study | None:
        """The study of these same images and labels, if their folder has since been renamed."""
        now = cohort.fingerprint()
        for name in self.names():
            try:
                study = self.find(name)
            except InputError:
                continue
            if study is None or study.settings.data.path.exists():
                continue
            then = study.settings.fingerprint
            named_by_default = default_name(study.settings.data) == name
            if named_by_default and all(now[part] == then[part] for part in ("images", "labels")):
                return study
        return None


def open_study(
    name: str | None = None,
    *,
    root: str | Path = STUDIES,
    storage: str | None = None,
    positive: str | None = None,
) -> Study:
    """The named study, or the only one. With `positive`, as it reads for that disease class."""
    return with_positive(StudyLocation(Path(root), storage).open(name), positive)


def files_of(study: Study) -> list[Path | None]:
    """What a command that reads the study must never replace."""
    data = study.source()
    ours = [study.database.file, study.folder / FOLDS_FILE, study.folder / TABLE_FILE]
    return [*ours, data.path, *data.clinical, *map(study.located, study.settings.tables)]


def _outer_names(database: Database) -> list[str]:
    return [name for name in database.names() if INNER_MARK not in name]
