"""Refusing to resume a study on other terms than it was started with."""

from collections.abc import Iterator, Mapping

from pcsearch.config.documents import Value
from pcsearch.data.dataset import Dataset
from pcsearch.errors import InputError, listing
from pcsearch.study.storage import Study


def refuse_conflicts(study: Study, asked: Mapping[str, object]) -> None:
    for name, value in asked.items():
        own = getattr(study.settings, name)
        if value is not None and value != own:
            flag = "--start-from" if name == "inherited" else "--" + name.replace("_", "-")
            was = f" ({own})" if isinstance(own, str | int) else ""
            if isinstance(own, Value) and isinstance(value, Value):
                was = f" (they differ in {listing(_changed_keys(own, value))})"
            raise InputError(
                f"The study {study.name!r} was started with another {flag}{was}, and its scores "
                f"must stay comparable. Drop {flag} to resume. {_start_another(study)}"
            )


def refuse_changed_data(study: Study, dataset: Dataset) -> None:
    now = dataset.fingerprint()
    if changed := [part for part, was in study.settings.fingerprint.items() if now[part] != was]:
        raise InputError(
            "\n  ".join(
                [
                    f"The data differs from that of the study {study.name!r} in its "
                    f"{listing(changed)}.",
                    f"The study has: {study.settings.description}",
                    f"Found now: {dataset}",
                    *_changed_images(study, dataset),
                ]
            )
            + f"\nRestore the data and its options. {_start_another(study)}"
        )


def _start_another(study: Study) -> str:
    return f"Or start another from its best trials, with --study NAME --start-from {study.name}."


def _changed_keys(old: Value, new: Value) -> Iterator[str]:
    for key, was in old:
        now = getattr(new, key)
        if isinstance(was, Value) and type(was) is type(now):
            yield from (f"{key}.{inner}" for inner in _changed_keys(was, now))
        elif was != now:
            yield key


def _changed_images(study: Study, dataset: Dataset) -> Iterator[str]:
    stored, assigned = study.images, dataset.folds
    assert assigned is not None
    old = {name: row for row, name in enumerate(stored.names)}
    pairs = [(name, old[name], row) for row, name in enumerate(dataset.names) if name in old]
    changes = {
        "New": [name for name in dataset.names if name not in old],
        "Gone": sorted(old.keys() - set(dataset.names)),
        "Other pixels": [n for n, a, b in pairs if stored.digests[a] != dataset.images[b].digest],
        "Another label": [
            name
            for name, a, b in pairs
            if study.settings.classes[stored.labels[a]].casefold()
            != dataset.classes[dataset.labels[b]].casefold()
        ],
    }
    # Any of those moves many images to other folds, which would only bury the cause.
    if not any(changes.values()):
        changes["Another fold"] = [name for name, a, b in pairs if stored.folds[a] != assigned[b]]
    yield from (f"{change}: {listing(names)}" for change, names in changes.items() if names)
