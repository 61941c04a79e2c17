"""How many workers a run has, and where."""

import math
import time
from dataclasses import dataclass

import torch

from pcsearch.data.dataset import Dataset
from pcsearch.features.extractor import Extractor
from pcsearch.features.gpus import worker_devices
from pcsearch.search.agenda import Agenda
from pcsearch.search.pretraining_plan import PretrainingPlan
from pcsearch.search.workers.processes import WorkOrder, child_processes, dask_cluster, supervise
from pcsearch.search.workers.progress import Listener, Watcher
from pcsearch.search.workers.runner import Runner
from pcsearch.study.locations import StudyLocation
from pcsearch.study.storage import Study


@dataclass(frozen=True)
class WorkerPool:
    location: StudyLocation
    extractor: Extractor
    pretraining: PretrainingPlan
    device: str
    workers: int | None
    scheduler: str | None
    deadline: float
    listener: Listener | None

    def finish(self, study: Study, dataset: Dataset, trials: int) -> bool:
        """Work until the study holds that many searched trials. False if the time ran out."""
        settings = study.settings
        devices = worker_devices(self.device, self.workers)
        agenda = Agenda(settings, trials, first_new=len(study.trials()))
        pretraining = self.pretraining.for_study(settings)
        is_the_worker = len(devices) == 1 and self.scheduler is None
        # Timing it here would take memory on a card that belongs to a worker.
        timed = is_the_worker or self.extractor.runtime.is_cpu
        pretraining.announce(agenda.due_baselines(study.trials()), timed=timed)
        watcher = Watcher(
            study, self.listener, wanted=trials, workers=len(devices), deadline=self.deadline
        )
        if is_the_worker:
            runner = Runner(study, dataset, self.extractor, pretraining, agenda, watcher.look)
            return runner.run(self.deadline)
        storage = None
        if self.location.storage:
            storage = study.database.url.render_as_string(hide_password=False)
        order = WorkOrder(
            name=study.name,
            key=study.key,
            root=self.location.root.resolve(),
            storage=storage,
            settings=settings,
            trials=trials,
            first_new=agenda.first_new,
            seconds=None if math.isinf(self.deadline) else self.deadline - time.monotonic(),
            device=self.device,
        )
        if self.scheduler:
            placed = dask_cluster(self.scheduler, order, self.workers)
        else:
            threads = max(1, torch.get_num_threads() // len(devices))
            orders = [
                order.changed(device=device, threads=threads, sharing=devices.count(device))
                for device in devices
            ]
            placed = child_processes(orders, watcher)
        with placed as futures:
            return supervise(futures, watcher)
