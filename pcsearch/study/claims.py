"""Which worker is running which trial, and when another may take it over."""

import re
import socket
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import sqlalchemy as sql

from pcsearch.errors import InputError
from pcsearch.study.database import Database
from pcsearch.study.schema import CLAIMS

BEAT_SECONDS = 5.0
GRACE_SECONDS = 60
# The database's clock, since the workers' clocks may differ.
_NOW = sql.cast(sql.extract("epoch", sql.func.now()), sql.BigInteger)


class ClaimLostError(Exception):
    """Another worker took this trial over, having heard nothing for too long."""


class Claims:
    """One worker's claims in one study."""

    def __init__(self, database: Database, study: str) -> None:
        self._database, self._study, self._token = database, study, uuid.uuid4().hex
        self._slot = ""

    def take(self, connection: sql.Connection, slot: str) -> None:
        """Raises IntegrityError if another worker was first."""
        connection.execute(CLAIMS.insert().values(study=self._study, slot=slot, **self._mine()))
        self._slot = slot

    def confirm(self, connection: sql.Connection) -> None:
        """Starts every write to a trial, so that a worker who overslept changes nothing."""
        if not connection.execute(self._update_own(beat=_NOW)).rowcount:
            raise ClaimLostError

    def take_over(self, slots: list[str]) -> tuple[str, bool] | None:
        """One of these whose worker is gone, and whether it was killed for lack of memory."""
        among = (CLAIMS.c.study == self._study) & CLAIMS.c.slot.in_(slots)
        query = sql.select(CLAIMS, (_NOW - CLAIMS.c.beat).label("silence")).where(among)
        for claim in self._database.execute(query.order_by(CLAIMS.c.slot)) if slots else ():
            dead = _is_dead(claim.worker)
            if dead or claim.silence > GRACE_SECONDS or claim.token == self._token:
                unchanged = (CLAIMS.c.token == claim.token) & (CLAIMS.c.beat == claim.beat)
                swap = CLAIMS.update().where(among, CLAIMS.c.slot == claim.slot, unchanged)
                if self._database.execute(swap.values(**self._mine()).returning(CLAIMS.c.slot)):
                    self._slot = claim.slot
                    starved = dead and claim.beat and _memory_kills() > claim.worker["memory_kills"]
                    return claim.slot, bool(starved)
        return None

    @contextmanager
    def alive(self) -> Iterator[None]:
        """Beat while the block runs, and then leave an unfinished trial to the next worker."""
        done = threading.Event()

        def beat() -> None:
            while not done.wait(BEAT_SECONDS):
                with suppress(InputError):  # the worker meets the same fault, and reports it
                    self._database.execute(self._update_own(**self._mine()))

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()
            # One try: Ctrl-C must not wait for a server that is down.
            with suppress(sql.exc.DBAPIError), self._database.optuna.engine.begin() as connection:
                connection.execute(self._update_own(beat=0, token=""))

    def _update_own(self, **values: Any) -> sql.Update:
        own = (CLAIMS.c.slot == self._slot) & (CLAIMS.c.token == self._token)
        return CLAIMS.update().where(CLAIMS.c.study == self._study, own).values(**values)

    def _mine(self) -> dict[str, Any]:
        process = psutil.Process()
        worker = {
            "machine": _machine(),
            "process": process.pid,
            "started": _start_after_boot(process),
            "memory_kills": _memory_kills(),
        }
        return {"worker": worker, "token": self._token, "beat": _NOW}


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
    found = re.search(r"oom_kill (\d+)", counters.read_text()) if counters.exists() else None
    return int(found[1]) if found else 0
