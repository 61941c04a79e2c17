"""AutoGluon MultiModal, for a venv of its own: python autogluon_fit.py TRAIN TEST PRESET SEED"""

import json
import sys
import tempfile
import time

began = time.perf_counter()

import pandas as pd  # noqa: E402 (its imports count, as ours do)
from autogluon.multimodal import MultiModalPredictor  # noqa: E402

train, test, preset, seed = sys.argv[1:]
# The default backbone of high_quality may not be on offer. This is the one that ours starts from.
backbone = {"model.timm_image.checkpoint_name": "convnext_tiny.fb_in22k"}
with tempfile.TemporaryDirectory() as scratch:
    predictor = MultiModalPredictor(label="label", path=f"{scratch}/model", verbosity=0)
    predictor.fit(
        pd.read_csv(train)[["image", "label"]],
        presets=preset,
        hyperparameters=backbone if preset == "high_quality" else None,
        time_limit=420,
        seed=int(seed),
    )
    seconds = time.perf_counter() - began
    answers = predictor.predict(pd.read_csv(test)[["image"]]).tolist()
print("\n" + json.dumps({"answers": answers, "seconds": seconds}))
