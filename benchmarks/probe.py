"""The simple opponent: frozen DINOv2-small under a logistic regression (standardised, C = 0.1).

python -m benchmarks.probe TRAIN.csv TEST.csv
"""

import csv
import json
import sys
from functools import cache
from pathlib import Path

import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torchvision import transforms


@cache
def _model():
    return timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=224)


@torch.no_grad()
def features(paths):
    model = _model().eval()
    scaling = transforms.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    prepare = transforms.Compose([transforms.Resize((224, 224)), transforms.ToTensor(), scaling])
    images = torch.stack([prepare(Image.open(path).convert("RGB")) for path in paths])
    return torch.cat([model(batch) for batch in images.split(4)]).numpy()


def head():
    return make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))


def main(train: str, test: str) -> None:
    def read(table: str):
        rows = list(csv.DictReader(Path(table).read_text().splitlines()))
        return features([row["image"] for row in rows]), [row["label"] for row in rows]

    print(json.dumps({"answers": head().fit(*read(train)).predict(read(test)[0]).tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
