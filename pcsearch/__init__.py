"""Architecture search for small histopathology image sets. See docs/python.md."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# By default torch's idle threads spin so long that one other busy program on a small machine slows
# training fifty times. This is read when torch is first imported.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")

if TYPE_CHECKING:
    from pcsearch.analysis.estimate import estimate as estimate
    from pcsearch.api.auditing import audit as audit
    from pcsearch.api.exporting import export as export
    from pcsearch.api.fetching import fetch_weights as fetch_weights
    from pcsearch.api.out_of_fold import export_predictions as export_predictions
    from pcsearch.api.scoring import cross_validate as cross_validate
    from pcsearch.api.searching import run as run
    from pcsearch.api.training import (
        build_network as build_network,
        train as train,
        train_recommended as train_recommended,
    )
    from pcsearch.api.unlocking import unlock as unlock
    from pcsearch.config.candidate import Candidate as Candidate
    from pcsearch.config.stages import register_stage as register_stage
    from pcsearch.data.checks import check as check
    from pcsearch.data.slides.tiling import tile as tile
    from pcsearch.data.source import Data as Data
    from pcsearch.errors import InputError as InputError
    from pcsearch.inference.explaining import explain as explain
    from pcsearch.inference.model import load_model as load_model
    from pcsearch.inference.onnx import export_onnx as export_onnx
    from pcsearch.reporting.pages.evaluation import evaluation_report as evaluation_report
    from pcsearch.reporting.pages.report import report as report
    from pcsearch.search.baselines import baseline as baseline
    from pcsearch.study.locations import open_study as open_study
    from pcsearch.training.classifier import Classifier as Classifier
    from pcsearch.training.pretraining import pretrain as pretrain

# Imported on first use, so that `pcsearch --help` does not wait for torch.
_HOMES = {
    "Candidate": "config.candidate",
    "Classifier": "training.classifier",
    "Data": "data.source",
    "InputError": "errors",
    "audit": "api.auditing",
    "baseline": "search.baselines",
    "build_network": "api.training",
    "check": "data.checks",
    "cross_validate": "api.scoring",
    "estimate": "analysis.estimate",
    "evaluation_report": "reporting.pages.evaluation",
    "explain": "inference.explaining",
    "export": "api.exporting",
    "export_onnx": "inference.onnx",
    "export_predictions": "api.out_of_fold",
    "fetch_weights": "api.fetching",
    "load_model": "inference.model",
    "open_study": "study.locations",
    "pretrain": "training.pretraining",
    "register_stage": "config.stages",
    "report": "reporting.pages.report",
    "run": "api.searching",
    "tile": "data.slides.tiling",
    "train": "api.training",
    "train_recommended": "api.training",
    "unlock": "api.unlocking",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pcsearch' has no attribute {name!r}")
    return getattr(import_module(f"pcsearch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
