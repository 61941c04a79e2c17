"""ViT and DINOv2 in the files of the transformers library, as timm's vision transformer.

They are the same network under other names. As timm's, it is split at its blocks, fine-tuned and
exported like any other, and no code of the model's own is run.
"""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pcsearch.config.preprocessing import Preprocessing, Scaling
from pcsearch.models.backbone.config import Arguments

if TYPE_CHECKING:
    from torch import Tensor

ARCHITECTURE = "vit_base_patch16_224"  # every size is given as an argument
_UNUSED = ("classifier.", "pooler.", "embeddings.mask_token")
_TIMMS_NAMES = {
    r"^(vit|dinov2)\.": "",
    r"^embeddings\.cls_token": "cls_token",
    r"^embeddings\.position_embeddings": "pos_embed",
    r"^embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"^layernorm\.": "norm.",
    r"^encoder\.layer": "blocks",
    r"attention\.attention": "attn",
    r"attention\.output\.dense": "attn.proj",
    r"layernorm_before": "norm1",
    r"layernorm_after": "norm2",
    r"intermediate\.dense|mlp\.weights_in": "mlp.fc1",
    r"output\.dense|mlp\.weights_out": "mlp.fc2",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
}


def timm_arguments(config: Mapping[str, Any]) -> Arguments:
    kind, width = config["model_type"], config["hidden_size"]
    if kind not in ("vit", "dinov2") or config.get("hidden_act", "gelu") != "gelu":
        raise ValueError(f"of transformers' layouts only vit and dinov2 with GELU load, not {kind}")
    arguments: Arguments = {
        "img_size": config["image_size"],
        "patch_size": config["patch_size"],
        "embed_dim": width,
        "depth": config["num_hidden_layers"],
        "num_heads": config["num_attention_heads"],
        "qkv_bias": config.get("qkv_bias", True),
        "norm_eps": config["layer_norm_eps"],
    }
    if kind == "vit":
        hidden = config["intermediate_size"]
    else:
        arguments["init_values"] = 1.0
        hidden = int(width * config["mlp_ratio"])
    if config.get("use_swiglu_ffn"):
        arguments |= {"mlp_layer": "SwiGLUPacked", "act_layer": "silu"}
        # Two thirds of it, up to a multiple of 8, once for the gate and once for the value.
        hidden = 2 * 8 * -(-(2 * hidden // 3) // 8)
    # timm rounds the product down.
    return arguments | {"mlp_ratio": (hidden + 0.5) / width}


def preprocessing_of(processor: Mapping[str, Any]) -> Preprocessing:
    size = processor["crop_size"] if processor.get("do_center_crop") else processor["size"]
    if isinstance(size, Mapping):
        size = size.get("height") or size["shortest_edge"]
    scaling = Scaling(mean=processor["image_mean"], std=processor["image_std"])
    return Preprocessing(size=size, normalise=scaling)


def rename_in_place(state: "dict[str, Tensor]") -> None:
    """Rename the weights in place, since a second copy of a large encoder would not fit."""
    import torch

    for name in list(state):
        tensor = state.pop(name)
        for pattern, replacement in _TIMMS_NAMES.items():
            name = re.sub(pattern, replacement, name)
        if not name.startswith(_UNUSED):
            state[name] = tensor
    for name in [name for name in state if ".query." in name]:
        parts = [state.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        state[name.replace("query", "qkv")] = torch.cat(parts)
