"""How many workers a run has, and where."""

import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch

from pcsearch.data.cohort import Cohort
from pcsearch.features.devices import Runtime
from pcsearch.features.extractor import Extractor
from pcsearch.features.gpus import worker_devices
from pcsearch.models.weights import Weights
from pcsearch.search.agenda import Agenda
from pcsearch.search.pretraining_plan import PretrainingPlan
from pcsearch.search.request import Request
from pcsearch.search.workers.processes import WorkOrder, child_processes, dask_cluster, supervise
from pcsearch.search.workers.progress import Watcher
from pcsearch.search.workers.runner import Runner
from pcsearch.study.storage import Study


@dataclass(frozen=True)
class WorkerPool:
    """`devices` has an entry for each worker."""

    request: Request
    devices: list[str]
    extractor: Extractor
    deadline: float

    @classmethod
    def of(cls, request: Request, weights: Path | None, deadline: float) -> Self:
        devices = worker_devices(request.device, request.workers)
        runtime = Runtime.choose(request.device, computes=_is_the_worker(request, devices))
        return cls(request, devices, Extractor(runtime, Weights(weights)), deadline)

    def finish(self, study: Study, cohort: Cohort, trials: int, plan: PretrainingPlan) -> bool:
        """Work until the study holds that many searched trials. False if the time ran out."""
        settings, request, devices = study.settings, self.request, self.devices
        agenda = Agenda(settings, trials, first_new=len(study.trials()))
        pretraining = plan.for_study(settings)
        is_the_worker = _is_the_worker(request, devices)
        # Timing it here would take memory on a card that belongs to a worker.
        timed = is_the_worker or self.extractor.runtime.is_cpu
        pretraining.announce(agenda.due_baselines(study.trials()), timed=timed)
        watcher = Watcher(
            study, request.on_progress, wanted=trials, workers=len(devices), deadline=self.deadline
        )
        if is_the_worker:
            runner = Runner(study, cohort, self.extractor, pretraining, agenda, watcher.look)
            return runner.run(self.deadline)
        storage = None
        if request.location.storage:
            storage = study.database.url.render_as_string(hide_password=False)
        order = WorkOrder(
            name=study.name,
            key=study.key,
            root=request.location.root.resolve(),
            storage=storage,
            settings=settings,
            trials=trials,
            first_new=agenda.first_new,
            seconds=None if math.isinf(self.deadline) else self.deadline - time.monotonic(),
            device=request.device,
        )
        if request.scheduler:
            placed = dask_cluster(request.scheduler, order, request.workers)
        else:
            threads = max(1, torch.get_num_threads() // len(devices))
            orders = [
                order.changed(device=device, threads=threads, sharing=devices.count(device))
                for device in devices
            ]
            placed = child_processes(orders, watcher)
        with placed as futures:
            return supervise(futures, watcher)


def _is_the_worker(request: Request, devices: list[str]) -> bool:
    """Whether this process scores the trials itself."""
    return len(devices) == 1 and request.scheduler is None
