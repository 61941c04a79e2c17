"""Reconciling what a `run` asks for with what its study already holds."""

import re
from pathlib import Path
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution

from pcsearch.data import columns
from pcsearch.data.dataset import Dataset
from pcsearch.data.demo import demo_data
from pcsearch.data.source import Data
from pcsearch.errors import InputError, listing
from pcsearch.search.baselines import all_baselines
from pcsearch.search.storage import Settings, Study
from pcsearch.training.metrics import no_skill_f1

_VAGUE_NAMES = ("search", "train", "training", "images", "labels", "dataset")


def given_options(data: Data) -> dict[str, Any]:
    return {name: value for name, value in data if value and name in data.model_fields_set}


def with_default_path(data: Data, root: Path) -> Data:
    """Without a path: ./data, or failing that the demo set."""
    if "path" in data.model_fields_set or data.path.exists():
        return data
    return demo_data(root / "_demo").changed(**given_options(data))


def default_name(data: Data) -> str:
    path = data.path.resolve()
    stem = path.stem if path.is_file() else path.name
    words = [path.parent.name, stem] if stem.lower() in _VAGUE_NAMES else [stem]
    for column, value in sorted(data.where.items()):
        plain = columns.find_column([column], columns.MAGNIFICATION)
        words.append(columns.cell_key(column, value) if plain else f"{column}={value}")
    if data.label:
        words.append(data.label)
    name = re.sub(r"[^\w.+=-]+", "-", "-".join(words).lower()).lstrip("_.+=-")
    return name[-100:].lstrip("_.+=-") or "study"


def refuse_conflicts(study: Study, **asked: object) -> None:
    for name, value in asked.items():
        own = getattr(study.settings, name)
        if value is not None and value != own:
            flag = "--" + name.replace("_", "-")
            was = f" ({own})" if isinstance(own, str | int) else ""
            raise InputError(
                f"The study {study.name!r} was started with another {flag}{was}, and its scores "
                f"must stay comparable. Drop {flag} to resume, or start another with --study NAME."
            )


def refuse_changed_data(study: Study, dataset: Dataset) -> None:
    now = dataset.fingerprint()
    if changed := [part for part, was in study.settings.fingerprint.items() if now[part] != was]:
        raise InputError(
            f"The data differs from that of the study {study.name!r} in its {listing(changed)}.\n"
            f"  The study has: {study.settings.description}\n  Found now: {dataset}\n"
            "Restore the data and its options, or start another study with --study NAME."
        )


def findings(dataset: Dataset) -> dict[str, Any]:
    """The settings that come from the data."""
    assert dataset.folds is not None
    scored = [dataset.labels[dataset.folds == fold] for fold in range(dataset.folds.max() + 1)]
    return {
        "data": dataset.source.changed(path=dataset.source.path.resolve()),
        "fingerprint": dataset.fingerprint(),
        "description": str(dataset),
        "classes": dataset.classes,
        "positive": dataset.positive,
        "folds": len(scored),
        "no_skill_f1": no_skill_f1(scored, positive=dataset.positive_index),
        "synthetic": dataset.synthetic,
    }


def stored_distributions(settings: Settings) -> dict[str, BaseDistribution]:
    """The space's own, with room for every baseline: Optuna lets no choice be added later."""
    distributions = settings.space.distributions(settings.effort)
    for name, distribution in distributions.items():
        if isinstance(distribution, CategoricalDistribution):
            others = [b.params()[name] for b in all_baselines().values() if name in b.params()]
            choices = dict.fromkeys([*distribution.choices, *others])
            distributions[name] = CategoricalDistribution(list(choices))
    return distributions
