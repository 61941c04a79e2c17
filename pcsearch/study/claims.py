"""Which worker is running which trial, and when another may take it over."""

import re
import socket
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import sqlalchemy as sql

from pcsearch.cache import cache_folder
from pcsearch.errors import InputError
from pcsearch.interrupts import before_stopping
from pcsearch.study.database import Database
from pcsearch.study.schema import CLAIMS

BEAT_SECONDS = 5.0
GRACE_SECONDS = 60
# The database's clock, since the workers' clocks may differ.
_NOW = sql.cast(sql.extract("epoch", sql.func.now()), sql.BigInteger)


class ClaimLostError(Exception):
    """Another worker took this trial over, having heard nothing for too long."""


@dataclass(frozen=True)
class Takeover:
    """`deaths` counts the workers that have died, unasked, since the trial last saved a fold."""

    slot: str
    out_of_memory: bool
    deaths: int


class Claims:
    """One worker's claims in one study."""

    def __init__(self, database: Database, study: str) -> None:
        self._database = database
        self._study = study
        self._token = uuid.uuid4().hex
        self._slot = ""
        # Of the trial in hand: its saved folds when it was taken, and its deaths since the last.
        self._folds = 0
        self._deaths = 0
        self._stopped = False
        self._mark: Path | None = None

    def take(self, connection: sql.Connection, slot: str) -> None:
        """Raises IntegrityError if another worker was first."""
        claim = self._claim(folds=0, deaths=0)
        connection.execute(CLAIMS.insert().values(study=self._study, slot=slot, **claim))
        self._hold(slot, folds=0, deaths=0)

    def confirm(self, connection: sql.Connection) -> None:
        """Starts every write to a trial, so that a worker who overslept changes nothing."""
        if not connection.execute(self._update_held(beat=_NOW)).rowcount:
            raise ClaimLostError

    def take_over(self, saved_folds: Mapping[str, int]) -> Takeover | None:
        """One of these slots whose worker is gone. Each comes with its number of saved folds."""
        if not saved_folds:
            return None
        among = (CLAIMS.c.study == self._study) & CLAIMS.c.slot.in_(list(saved_folds))
        query = sql.select(CLAIMS, (_NOW - CLAIMS.c.beat).label("silence")).where(among)
        for claim in self._database.execute(query.order_by(CLAIMS.c.slot)):
            gone = claim.silence > GRACE_SECONDS or _is_dead(claim.worker)
            if not (gone or claim.worker.get("stopped") or claim.token == self._token):
                continue
            folds = saved_folds[claim.slot]
            takeover = self._takeover_of(claim, folds)
            unchanged = (CLAIMS.c.token == claim.token) & (CLAIMS.c.beat == claim.beat)
            swap = CLAIMS.update().where(among, CLAIMS.c.slot == claim.slot, unchanged)
            swap = swap.values(**self._claim(folds=folds, deaths=takeover.deaths))
            if self._database.execute(swap.returning(CLAIMS.c.slot)):
                self._hold(claim.slot, folds=folds, deaths=takeover.deaths)
                return takeover
        return None

    @contextmanager
    def alive(self) -> Iterator[None]:
        """Beat while the block runs, and then leave an unfinished trial to the next worker."""
        done = threading.Event()

        def beat() -> None:
            while not done.wait(BEAT_SECONDS):
                with suppress(InputError):  # the worker meets the same fault, and reports it
                    self._database.execute(self._renewal())

        self._stopped = False
        self._mark = _leave_mark(self._token)
        threading.Thread(target=beat, daemon=True).start()
        try:
            with before_stopping(self._stop):
                yield
        finally:
            done.set()
            self._stop(token="")  # so that no late beat takes the claim back

    def _stop(self, **values: Any) -> None:
        """Leave word that this worker did not die: on this machine, and in the database."""
        self._stopped = True
        if self._mark:
            with suppress(OSError):
                self._mark.unlink()
        # One try: Ctrl-C must not wait for a server that is down.
        with suppress(sql.exc.DBAPIError), self._database.optuna.engine.begin() as connection:
            connection.execute(self._renewal().values(**values))

    def _takeover_of(self, claim: sql.Row, folds: int) -> Takeover:
        worker = claim.worker
        here = worker["machine"] == _machine()
        # A claim that says nothing either way is given the benefit of the doubt.
        died = claim.token != self._token and not worker.get("stopped", True)
        if died and here:
            died = _is_dead(worker) and (worker["mark"] is None or Path(worker["mark"]).exists())
        out_of_memory = died and here and _memory_kills() > worker["memory_kills"]
        deaths = worker.get("deaths", 0) if worker.get("folds") == folds else 0
        return Takeover(claim.slot, out_of_memory, deaths + 1 if died else deaths)

    def _hold(self, slot: str, *, folds: int, deaths: int) -> None:
        self._slot = slot
        self._folds = folds
        self._deaths = deaths

    def _renewal(self) -> sql.Update:
        return self._update_held(**self._claim(folds=self._folds, deaths=self._deaths))

    def _update_held(self, **values: Any) -> sql.Update:
        held = (CLAIMS.c.slot == self._slot) & (CLAIMS.c.token == self._token)
        return CLAIMS.update().where(CLAIMS.c.study == self._study, held).values(**values)

    def _claim(self, *, folds: int, deaths: int) -> dict[str, Any]:
        process = psutil.Process()
        worker = {
            "machine": _machine(),
            "process": process.pid,
            "started": _start_after_boot(process),
            "memory_kills": _memory_kills(),
            "folds": folds,
            "deaths": deaths,
            "stopped": self._stopped,
            "mark": str(self._mark) if self._mark else None,
        }
        return {"worker": worker, "token": self._token, "beat": _NOW}


def _leave_mark(token: str) -> Path | None:
    """An empty file that only a worker's death leaves behind.

    Deleting it works at once, even when the disk is full or the database is locked.
    """
    mark = cache_folder("workers").resolve() / token
    try:
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()
    except OSError:
        return None
    return mark


def _is_dead(worker: dict[str, Any]) -> bool:
    """Known at once for a worker on this machine. Others are known only by their silence."""
    if worker["machine"] != _machine():
        return False
    try:
        process = psutil.Process(worker["process"])
        reused = abs(_start_after_boot(process) - worker["started"]) > 2
        return reused or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


def _start_after_boot(process: psutil.Process) -> float:
    """Unlike the time of day, this stays the same when the clock is set."""
    return process.create_time() - psutil.boot_time()


def _machine() -> str:
    """Containers can share a host name without seeing each other's processes."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace.stat().st_ino if namespace.exists() else ''}"


def _memory_kills() -> int:
    """How many processes Linux has killed for lack of memory. Such a kill leaves no other trace."""
    counters = Path("/proc/vmstat")
    match = re.search(r"oom_kill (\d+)", counters.read_text()) if counters.exists() else None
    return int(match[1]) if match else 0
