"""The searched settings in a reader's words."""

from collections.abc import Sequence
from typing import Any

_NAMES = {
    "network": "kind of network",
    "stage2": "block type of S2",
    "stage2_width": "width of S2",
    "stage2_depth": "depth of S2",
    "stage3": "block type of S3",
    "stage3_width": "width of S3",
    "stage3_depth": "depth of S3",
    "stage3_dense_layers": "dense layers in S3",
    "hybrid_head": "classifier of the stages",
    "fine_tune_layers": "layers fine-tuned",
    "fine_tune_learning_rate": "fine-tuning rate",
    "clahe": "contrast equalising (CLAHE)",
    "backbone_clahe": "CLAHE for a backbone",
    "backbone_augmentation": "augmentation for a backbone",
    "test_flips": "averaging over flips",
    "cut": "depth of the backbone",
    "head": "classifier of a backbone",
    "pooling": "features read",
    "logistic_c": "logistic freedom (C)",
    "size": "image size",
    "tiles": "tiles a side",
    "tile_pooling": "pooling of tiles",
    "bag_pooling": "pooling of images",
    "top_share": "share of images pooled",
}
_MOST_LISTED = 4


def setting_name(dimension: str) -> str:
    return _NAMES.get(dimension, dimension.replace("_", " "))


def value_in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.2g}"
    # A backbone may be named by its folder, and a report may be shared.
    return str(value).replace("\\", "/").rpartition("/")[2]


def values_in_words(values: Sequence[Any]) -> str:
    if any(isinstance(value, str | bool) for value in values):
        return ", ".join(sorted(map(value_in_words, values)))
    if len(values) > _MOST_LISTED:
        return f"{value_in_words(min(values))} to {value_in_words(max(values))}"
    return ", ".join(map(value_in_words, sorted(values)))
