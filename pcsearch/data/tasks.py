"""Reading data for a config or a model, with what the user left unsaid taken from its task."""

from collections.abc import Sequence
from dataclasses import replace

from pcsearch.config.task import Task
from pcsearch.data.checking import check, load
from pcsearch.data.dataset import Dataset
from pcsearch.data.reading.manifest import Purpose
from pcsearch.data.source import DataLike, Lock, as_data, folded


def load_for_task(
    data: DataLike, task: Task | None, *, seed: int = 0, purpose: Purpose = "cross-validate"
) -> Dataset:
    """The task's column is predicted if the data has it, and its test set is not drawn anew."""
    if task is None:
        return load(data, seed=seed, purpose=purpose)
    source = as_data(data)
    if source.test_fraction and source.lock is None and task.searched:
        source = source.changed(lock=Lock(locked=task.locked, searched=task.searched))
    dataset = check(source, seed=seed, purpose=purpose, task=task)
    if source.positive is None and same_classes(task.classes, dataset.classes):
        disease = [name for name in dataset.classes if folded(name) == folded(task.positive or "")]
        if disease and disease[0] != dataset.positive and purpose != "evaluate":
            source = source.changed(positive=disease[0])
            dataset = replace(dataset, source=source, positive=disease[0])
    return dataset.require_usable()


def same_classes(first: Sequence[str], second: Sequence[str]) -> bool:
    return set(map(folded, first)) == set(map(folded, second))
