"""A trained model as ONNX, with what a caller must know written beside it."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from pcsearch.config.documents import FORMAT_VERSION
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.data.headings import noun_for
from pcsearch.data.transforms.stains import NORMALISATION
from pcsearch.errors import InputError
from pcsearch.files import check_output, filling
from pcsearch.inference.model import Model

GRAPH_FILE, GUIDE_FILE = "model.onnx", "model.json"


def export_onnx(model: Model, output: str | Path, *, overwrite: bool = False) -> None:
    """The graph takes 8-bit pixels, and holds the scaling, tiling, flips and calibration."""
    output, predictor = Path(output), model.predictor
    if not find_spec("onnxscript"):
        raise InputError("ONNX needs more packages. Install pcsearch with the extra [onnx].")
    if not model.card.candidate.network.has_gradients:
        raise InputError("Trees and neighbours cannot be written as ONNX. Use a network.")
    if model.card.unit:
        raise InputError(
            f"This model pools all the images of a {noun_for(model.card.unit)}, and the ONNX graph "
            "takes one image at a time. Use `pcsearch predict`, or train without --unit."
        )
    check_output(output, overwrite=overwrite, folder=True, inputs=[model.folder])
    names = [f"pixels{number or ''}" for number in range(len(predictor.inputs))]
    example = tuple(
        torch.zeros(2, one.side, one.side, 3, dtype=torch.uint8, device=model.runtime.device)
        for one in predictor.inputs
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with filling(output, last=GUIDE_FILE) as scratch, warnings.catch_warnings(action="ignore"):
        with torch.no_grad():
            program = torch.onnx.export(
                predictor,
                example,
                input_names=names,
                output_names=["probabilities"],
                dynamic_shapes=(tuple({0: torch.export.Dim.DYNAMIC} for _ in names),),
                dynamo=True,
                verbose=False,
            )
        assert program is not None
        program.save(scratch / GRAPH_FILE)
        guide = json.dumps(_guide(model, names), indent=2, ensure_ascii=False)
        (scratch / GUIDE_FILE).write_text(guide + "\n", encoding="utf-8")


def _guide(model: Model, names: list[str]) -> dict[str, Any]:
    decision = model.decision_for(None)
    return {
        "format_version": FORMAT_VERSION,
        "network": str(model.card.candidate.network),
        "trained_on_synthetic_images": model.card.synthetic,
        "licences": model.card.licences,
        "inputs": list(map(_input, names, model.predictor.inputs)),
        "output": "probabilities: float32, images × classes",
        "classes": model.classes,
        "positive": decision.positive or model.card.positive,
        "threshold": decision.threshold,
        "answer": "With a threshold: `positive` from it on. Otherwise the likeliest class.",
    }


def _input(name: str, preprocessing: Preprocessing) -> dict[str, Any]:
    side, clahe = preprocessing.side, preprocessing.clahe
    steps = [
        f"Open with Pillow, call draft(None, ({side}, {side})), apply the EXIF rotation, and "
        "convert to RGB with white behind any transparency.",
        f"cv2.resize to {side}×{side}: INTER_AREA if that leaves fewer pixels, else INTER_CUBIC.",
    ]
    if preprocessing.stain_normalisation:
        steps.append(NORMALISATION)
    if clahe:
        steps.append(
            f"COLOR_RGB2YUV; cv2.createCLAHE({clahe.clip_limit}, ({clahe.grid}, {clahe.grid})) on "
            "Y; COLOR_YUV2RGB."
        )
    return {
        "name": name,
        "type": f"uint8, images × {side} × {side} × 3, RGB",
        "side": side,
        "stain_normalisation": preprocessing.stain_normalisation,
        "clahe": clahe.model_dump() if clahe else None,
        "steps": steps,
    }
