"""The database of studies: Optuna's tables with ours beside them, on SQLite or PostgreSQL."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import optuna
import sqlalchemy as sql
from filelock import FileLock
from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage

from pcsearch.errors import InputError, MachineError
from pcsearch.files import replacing
from pcsearch.study.schema import STUDIES, TABLES

T = TypeVar("T")
RECONNECT_SECONDS = 300
_LOCK_SECONDS = 60
_SCHEMA_LOCK = 0x70637365  # any number that all workers agree on
_URL_ADVICE = "Give postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE"
# PostgreSQL's codes for faults that pass: a broken connection, a clash of transactions, a
# transaction ended for idling, too many connections, and a server that is stopping or starting.
_PASSING_CODES = ("08", "40", "25P03", "53300", "57P01", "57P02", "57P03", "57P05")
_DISK_FULL_CODE = "53100"
# A refusal to connect comes without a code.
_DISK_FULL_WORDS = "No space left"
_LASTING_WORDS = (
    _DISK_FULL_WORDS,
    "authentication failed",
    "does not exist",
    "not permitted to log in",
    "permission denied",
    "pg_hba.conf",
)
_LONGEST_PAUSE = 5
logger = logging.getLogger("pcsearch")

optuna.logging.set_verbosity(optuna.logging.WARNING)


class Database:
    """Its text form never holds the password."""

    def __init__(self, location: str | Path) -> None:
        self.url = _parse(location)
        sqlite = self.url.get_backend_name() == "sqlite"
        self.file = Path(str(self.url.database)) if sqlite else None
        self._reached = False

    def __str__(self) -> str:
        # Rebuilt from its parts, because the query can hold a password too.
        url, backend = self.url, self.url.get_backend_name()
        return str(sql.URL.create(backend, url.username, None, url.host, url.port, url.database))

    @cached_property
    def optuna(self) -> RDBStorage:
        return _open(self.url)

    def names(self) -> list[str]:
        """The studies here. Looking creates nothing."""
        if self.file and not self.file.is_file():
            return []
        # We never leave such a file, and SQLite would take it for a new database.
        if self.file and not self.file.stat().st_size:
            raise self.emptied()

        def read() -> list[str]:
            with self._direct_engine.connect() as connection:
                if not sql.inspect(connection).has_table(STUDIES.name):
                    return []
                # The dashboard deletes Optuna's rows and leaves ours.
                alive = sql.table("studies", sql.column("study_name")).select()
                query = sql.select(STUDIES.c.study).where(STUDIES.c.study.in_(alive))
                return sorted(connection.scalars(query))

        return self.attempt(read)

    def has_our_tables(self) -> bool:
        return self.attempt(lambda: sql.inspect(self._direct_engine).has_table(STUDIES.name))

    def emptied(self) -> InputError:
        return InputError(
            f"{self.file} is empty: it holds no study. Restore it from a copy. To search afresh "
            "instead, delete that file."
        )

    def create_tables(self) -> None:
        """Safe against other workers doing the same, and against a kill at any moment."""
        self.attempt(self._create_file if self.file else self._create_on_server)

    def attempt(self, action: Callable[[], T]) -> T:
        """Run `action`, again if a server's connection drops. It must be safe to repeat."""
        deadline = time.monotonic() + RECONNECT_SECONDS
        pause = 0.1
        while True:
            try:
                result = action()
            except sql.exc.IntegrityError:
                raise
            except (sql.exc.DBAPIError, StorageInternalError) as error:
                cause = error.__cause__ if isinstance(error, StorageInternalError) else error
                if not (self._reached and _may_pass(cause)) or time.monotonic() > deadline:
                    raise self._explained(cause) from None
                if pause < _LONGEST_PAUSE <= 2 * pause:
                    logger.warning(
                        f"Cannot reach the database {self}: {_reason(cause)}. Trying again for "
                        f"{RECONNECT_SECONDS} seconds."
                    )
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            else:
                self._reached = self.file is None
                return result

    def execute(self, *statements: sql.Executable) -> list[sql.Row]:
        """The statements run in one transaction. Returns the rows of any that gives some."""

        def run() -> list[sql.Row]:
            with self.optuna.engine.begin() as connection:
                results = map(connection.execute, statements)
                return [row for result in results if result.returns_rows for row in result]

        return self.attempt(run)

    @contextmanager
    def joining(self, first: Callable[[sql.Connection], object]) -> Iterator[RDBStorage]:
        """Start each of Optuna's transactions with `first`, so that both land or neither does."""
        session = self.optuna.scoped_session()

        def begin(_: object, __: object, connection: sql.Connection) -> None:
            first(connection)

        sql.event.listen(session, "after_begin", begin)
        try:
            yield self.optuna
        finally:
            sql.event.remove(session, "after_begin", begin)

    @property
    def _direct_engine(self) -> sql.Engine:
        try:
            return sql.create_engine(
                self.url, poolclass=sql.NullPool, connect_args=_connect_arguments(self.url)
            )
        except ImportError:
            raise InputError(
                "PostgreSQL needs its driver. Install pcsearch with the extra [postgres]."
            ) from None

    def _create_file(self) -> None:
        assert self.file is not None
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.file.with_name(f".{self.file.name}.lock")):
            if self.file.exists():
                TABLES.create_all(self.optuna.engine)
                return
            # Built aside and moved in, so that a reader never meets half a database.
            with replacing(self.file) as scratch:
                storage = _open(self.url.set(database=str(scratch)))
                TABLES.create_all(storage.engine)
                storage.remove_session()
                storage.engine.dispose()

    def _create_on_server(self) -> None:
        with self._direct_engine.begin() as connection:
            connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
            TABLES.create_all(self.optuna.engine)

    def _explained(self, error: BaseException | None) -> MachineError:
        reason = _reason(error)
        if _code(error) == _DISK_FULL_CODE or _DISK_FULL_WORDS in reason:
            mend = "The server's disk is full: free some space on it"
        elif self.file is None and _code(error):
            mend = "Mend that on the server"
        elif self.file is None:
            mend = "Check the server, the URL and the password"
        elif "malformed" in reason or "not a database" in reason or "no such table" in reason:
            mend = "Restore it from a copy, or start another study with --study NAME"
        elif "locked" in reason:
            mend = "End or wake the program that holds it"
        else:
            mend = "Check the free space and the folder's permissions"
        return MachineError(
            f"Cannot use the database {self.file or self}: {reason}. {mend}. A run goes on from "
            "the last fold that was saved."
        )


def _parse(location: str | Path) -> sql.URL:
    """No message repeats the URL: if it is misspelt, its password could be any part of it."""
    if isinstance(location, Path):
        return sql.URL.create("sqlite", database=str(location.resolve()))
    try:
        url = sql.make_url(location)
    except (sql.exc.ArgumentError, ValueError):
        raise InputError(f"--storage is not a database URL. {_URL_ADVICE}.") from None
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return _parse(Path(str(url.database)))
    if url.get_backend_name() not in ("postgresql", "postgres") or location.count("@") > 1:
        raise InputError(f"--storage cannot be read. {_URL_ADVICE}, with %40 for an @ in a name.")
    return url.set(drivername="postgresql+psycopg")


def _connect_arguments(url: sql.URL) -> dict[str, object]:
    if url.get_backend_name() == "sqlite":
        return {"timeout": _LOCK_SECONDS}
    # The server ends a worker that falls asleep inside a transaction, and so frees its locks.
    limit = f"-c idle_in_transaction_session_timeout={_LOCK_SECONDS}s"
    return {"connect_timeout": 10, "options": f"{limit} {url.query.get('options', '')}"}


def _open(url: sql.URL) -> RDBStorage:
    options = {"connect_args": _connect_arguments(url), "pool_pre_ping": True}
    return RDBStorage(url.render_as_string(hide_password=False), engine_kwargs=options)


def _may_pass(error: BaseException | None) -> bool:
    """Whether trying again could help. The driver calls a full disk operational too."""
    if code := _code(error):
        return code.startswith(_PASSING_CODES)
    if any(words in _reason(error) for words in _LASTING_WORDS):
        return False
    dropped = isinstance(error, sql.exc.DBAPIError) and error.connection_invalidated
    return dropped or isinstance(error, sql.exc.OperationalError | sql.exc.PendingRollbackError)


def _code(error: BaseException | None) -> str | None:
    return getattr(getattr(error, "orig", None), "sqlstate", None)


def _reason(error: BaseException | None) -> str:
    return str(getattr(error, "orig", error)).strip().partition("\n")[0]
