"""Architecture search for small histopathology image sets. See docs/python.md."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# By default torch's idle threads spin so long that one other busy program on a small machine slows
# training fifty times. This is read when torch is first imported.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")

if TYPE_CHECKING:
    from pcsearch.candidate import Candidate
    from pcsearch.data.checking import check
    from pcsearch.data.source import Data
    from pcsearch.errors import InputError
    from pcsearch.results.estimate import estimate
    from pcsearch.results.export import export, export_predictions
    from pcsearch.results.report import report
    from pcsearch.search.baselines import baseline
    from pcsearch.search.launch import run
    from pcsearch.search.locations import open_study
    from pcsearch.serving.gradcam import explain
    from pcsearch.serving.model import load_model
    from pcsearch.serving.unlocking import unlock
    from pcsearch.training.jobs import cross_validate, train
    from pcsearch.training.pretraining import pretrain

__all__ = [
    "Candidate",
    "Data",
    "InputError",
    "baseline",
    "check",
    "cross_validate",
    "estimate",
    "explain",
    "export",
    "export_predictions",
    "load_model",
    "open_study",
    "pretrain",
    "report",
    "run",
    "train",
    "unlock",
]

# Imported on first use, so that `pcsearch --help` does not wait for torch.
_HOMES = {
    "Candidate": "candidate",
    "Data": "data.source",
    "InputError": "errors",
    "baseline": "search.baselines",
    "check": "data.checking",
    "cross_validate": "training.jobs",
    "estimate": "results.estimate",
    "explain": "serving.gradcam",
    "export": "results.export",
    "export_predictions": "results.export",
    "load_model": "serving.model",
    "open_study": "search.locations",
    "pretrain": "training.pretraining",
    "report": "results.report",
    "run": "search.launch",
    "train": "training.jobs",
    "unlock": "serving.unlocking",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pcsearch' has no attribute {name!r}")
    return getattr(import_module(f"pcsearch.{_HOMES[name]}"), name)
