"""Running a study's workers: in this process, in child processes, or on a Dask cluster."""

import json
import logging
import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from pydantic import Field

from pcsearch.config.documents import Value
from pcsearch.errors import InputError
from pcsearch.interrupts import stop_now
from pcsearch.search.agenda import Agenda
from pcsearch.search.workers.progress import Watcher
from pcsearch.study.cohorts import searched_cohort
from pcsearch.study.locations import StudyLocation
from pcsearch.study.settings import Settings
from pcsearch.study.storage import Study

_RESTARTS = 10
_ENDING_SECONDS = 2
_POLL_SECONDS = 0.25
logger = logging.getLogger("pcsearch")


class WorkOrder(Value):
    """All that a worker needs to join a study. `settings` holds this machine's paths.

    So many workers are `sharing` its device.
    """

    name: str
    key: str
    root: Path
    storage: str | None = Field(repr=False)
    settings: Settings
    trials: int
    first_new: int
    seconds: float | None
    device: str
    threads: int | None = None
    sharing: int = 1


def work(encoded_order: str) -> bool:
    """One worker, from start to end. Whether the study is finished."""
    order = WorkOrder.model_validate_json(encoded_order)
    deadline = time.monotonic() + (math.inf if order.seconds is None else order.seconds)
    location = StudyLocation(order.root, order.storage)
    settings = order.settings
    database = location.database(order.name)
    if order.key not in database.names():
        raise InputError(
            f"A worker cannot see {database}. Across machines, pass --storage postgresql://..."
        )
    study = Study(database, order.key, location.folder(order.name))
    try:
        cohort = searched_cohort(study)
    except InputError as error:
        raise InputError(f"A worker cannot use the data:\n{error}") from None

    import torch

    from pcsearch.features.devices import Runtime
    from pcsearch.features.extractor import Extractor
    from pcsearch.models.weights import Weights
    from pcsearch.search.pretraining_plan import PretrainingPlan
    from pcsearch.search.workers.runner import Runner

    if order.threads:
        torch.set_num_threads(order.threads)
    extractor = Extractor(
        Runtime.choose(order.device, workers=order.sharing), Weights(settings.weights)
    )
    pretraining = PretrainingPlan(extractor, settings, order.root)
    pretraining.require_weights(searching=order.trials > 0)
    agenda = Agenda(settings, order.trials, order.first_new)
    return Runner(study, cohort, extractor, pretraining, agenda).run(deadline)


def supervise(futures: Sequence[Future[bool]], watcher: Watcher) -> bool:
    """Wait until one worker finds the study finished. Another may be asleep, and never return."""
    while True:
        ended = [future for future in futures if future.done()]
        watcher.look(refresh=True)
        if any(future.result() for future in ended):
            return True
        if len(ended) == len(futures):
            return False
        time.sleep(_POLL_SECONDS)


@contextmanager
def child_processes(orders: Sequence[WorkOrder], watcher: Watcher) -> Iterator[list[Future[bool]]]:
    """One that dies is started again, for as long as the study gets on."""
    children: list[subprocess.Popen[str]] = []
    guard = threading.Lock()
    stopped = threading.Event()

    def keep_running(order: WorkOrder) -> bool:
        deaths, ended = 0, watcher.ended
        while deaths < _RESTARTS:
            with guard:
                if stopped.is_set():
                    return False
                children.append(child := _spawn())
            with child:
                assert child.stdin and child.stdout
                # Not as an argument, where other users could read the database's password.
                print(order.model_dump_json(), file=child.stdin, flush=True)
                answer = child.stdout.read()
            if child.returncode == 0:
                outcome = json.loads(answer)
                if "error" in outcome:
                    raise InputError(outcome["error"])
                return outcome["finished"]
            if not stopped.is_set():
                logger.warning(f"A worker died with status {child.returncode}; starting another.")
            deaths = deaths + 1 if watcher.ended == ended else 1
            ended = watcher.ended
        raise InputError(f"A worker died {_RESTARTS} times. Try fewer --workers, to save memory.")

    with ThreadPoolExecutor(len(orders)) as pool:
        try:
            yield [pool.submit(keep_running, order) for order in orders]
        finally:
            with guard:
                stopped.set()
                _end(children)


def _end(children: Sequence["subprocess.Popen[str]"]) -> None:
    """End the children. They are asked first, so that they hand their trials back."""
    for child in children:
        child.terminate()
    deadline = time.monotonic() + _ENDING_SECONDS
    for child in children:
        with suppress(subprocess.TimeoutExpired):
            child.wait(max(0.0, deadline - time.monotonic()))
        child.kill()


@contextmanager
def dask_cluster(address: str, order: WorkOrder, count: int | None) -> Iterator[list[Any]]:
    """Dask starts a lost worker's task again elsewhere; the claims hand over its trial."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install pcsearch with the extra [dask]."
        ) from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}). Check it.") from None
    with client:
        if not client.nthreads():
            logger.info(f"Waiting for a Dask worker at {address}.")
            client.wait_for_workers(1)
        encoded = order.model_dump_json()
        count = count or len(client.nthreads())
        try:
            # In a closure, since Dask prints a failed task's arguments, password and all.
            yield [client.submit(lambda: _alone(encoded), pure=False) for _ in range(count)]
        except KilledWorker:
            raise InputError(
                "Dask's workers keep dying: see their logs. The same command goes on from here."
            ) from None


_ONE_AT_A_TIME = threading.Lock()


def _alone(encoded_order: str) -> bool:
    """Two workers in one process would share torch's random state, and spoil each other's seeds."""
    with _ONE_AT_A_TIME:
        return work(encoded_order)


def _spawn() -> "subprocess.Popen[str]":
    # In a session of its own: Ctrl-C is for the parent, which then ends its children.
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({os.getpid()})"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        start_new_session=True,
    )


def serve(parent_id: int) -> None:
    """A child process: the order comes on standard input, and the outcome goes to the output."""
    order = sys.stdin.buffer.readline().decode()

    def end_with_parent() -> None:
        # Not by waiting on the input: on Windows, that can deadlock the import of SciPy.
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_POLL_SECONDS)
        stop_now(1)

    if not order:
        return
    threading.Thread(target=end_with_parent, daemon=True).start()
    answer = sys.stdout
    sys.stdout = sys.stderr
    logger.addHandler(logging.NullHandler())  # the parent has given the same warnings
    logging.getLogger("pcsearch.pace").addHandler(logging.StreamHandler())
    try:
        json.dump({"finished": work(order)}, answer)
    except (InputError, OSError) as error:
        json.dump({"error": str(error)}, answer)
