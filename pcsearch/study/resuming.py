"""Refusing to resume a study on other terms than it was started with."""

from collections.abc import Iterator, Mapping

from pcsearch.config.documents import Value
from pcsearch.data.source import Data
from pcsearch.data.text import folded
from pcsearch.errors import InputError, listing
from pcsearch.study.storage import Study


def refuse_conflicts(study: Study, asked: Mapping[str, object]) -> None:
    """`asked` holds settings by name. None asks for nothing."""
    for name, value in asked.items():
        stored = getattr(study.settings, name)
        if value is None or value == stored:
            continue
        if isinstance(stored, Value) and isinstance(value, Value):
            changed = list(_changed_keys(stored.model_dump(), value.model_dump()))
            is_backbone = "backbones.names" in changed and all(
                key.startswith(("backbones.", "starts", "anchors")) for key in changed
            )
            option = "backbone" if is_backbone else name
            raise conflict(study, option, f"they differ in {listing(changed)}")
        raise conflict(study, name, stored if isinstance(stored, str | int) else None)


def refuse_other_splits(study: Study, source: Data) -> None:
    """A study keeps its folds, test set and disease class, so options for them must agree."""
    settings = study.settings
    if source.folds not in (None, settings.folds, settings.data.folds):
        raise conflict(study, "folds", settings.folds)
    if source.test_fraction not in (None, settings.data.test_fraction):
        raise conflict(study, "test_fraction", settings.data.test_fraction or "none")
    if folded(source.fold_column or "none") != "none" and not settings.census.own_folds:
        raise conflict(study, "fold_column", "none")
    if source.positive and folded(source.positive) != folded(settings.positive or "none"):
        raise InputError(
            f"The study {study.name!r} was searched with another --positive "
            f"({settings.positive or 'none'}). Drop --positive to resume, and give it to `show`, "
            "`report`, `export` or `unlock`, which need no new search."
        )


def conflict(study: Study, setting: str, stored: object) -> InputError:
    flag = "--" + setting.replace("_", "-")
    detail = "" if stored is None else f" ({stored})"
    return InputError(
        f"The study {study.name!r} was started with another {flag}{detail}, and its scores must "
        f"stay comparable. Drop {flag} to resume. {start_another(study)}"
    )


def start_another(study: Study) -> str:
    return f"Or start another from its best trials, with --study NAME --start-from {study.name}."


def _changed_keys(old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[str]:
    for key, old_value in old.items():
        new_value = new.get(key)
        if isinstance(old_value, Mapping) and isinstance(new_value, Mapping):
            yield from (f"{key}.{inner}" for inner in _changed_keys(old_value, new_value))
        elif old_value != new_value:
            yield key
