"""Building a timm model once, and the modules that its layers are made of."""

from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcsearch.errors import InputError
from pcsearch.models.backbone.config import Timm
from pcsearch.models.backbone.transformers_layout import rename_in_place
from pcsearch.models.pooling import Summary
from pcsearch.models.weights import hollow


def timm_model(spec: Timm, size: int, weights: dict[str, Tensor] | None) -> Any:
    """The model without a classifier, ready for tiles of `size` pixels."""
    try:
        if weights is None:
            model = _created(spec)
        else:
            model = hollow(lambda: _created(spec))
            if spec.layout == "transformers":
                rename_in_place(weights)
            missing, extra = model.load_state_dict(weights, strict=False, assign=True)
            # Only a classifier may be left over: other weights mean another architecture.
            extra = [key for key in extra if not key.startswith(model.pretrained_cfg["classifier"])]
            if missing or extra:
                raise KeyError(f"{(missing + extra)[0]} is in only one of them")
        if spec.layout == "transformers":
            _resize_as_transformers_does(model, size)
        elif hasattr(model, "set_input_size"):
            model.set_input_size(img_size=(size, size))
        if not hasattr(model, "feature_info"):
            raise TypeError("it has no feature maps")
    except (RuntimeError, TypeError, KeyError, AttributeError, AssertionError) as error:
        raise InputError(
            f"Cannot build {spec.name} as timm's {spec.architecture} with its weights: {error}. "
            "Check the name, and the `arguments` that the model's page gives."
        ) from None
    return model


def _created(spec: Timm) -> Any:
    import timm

    arguments: dict[str, Any] = spec.arguments | {"num_classes": 0}
    # A config holds no code, so it names what timm takes as a class.
    if "mlp_layer" in arguments:
        layers = {"SwiGLU": timm.layers.SwiGLU, "SwiGLUPacked": timm.layers.SwiGLUPacked}
        arguments["mlp_layer"] = layers[arguments["mlp_layer"]]
    if "norm_eps" in arguments and spec.layout == "transformers":
        arguments["norm_layer"] = partial(timm.layers.LayerNorm, eps=arguments.pop("norm_eps"))
    return timm.create_model(spec.architecture, **arguments)


def _resize_as_transformers_does(model: Any, size: int) -> None:
    """timm smooths the positions' embedding when it shrinks it, and transformers does not."""
    from timm.layers import resample_abs_pos_embed

    positions = model.pos_embed.detach()
    model.set_input_size(img_size=(size, size))
    grid = list(model.patch_embed.grid_size)
    model.pos_embed = nn.Parameter(resample_abs_pos_embed(positions, grid, antialias=False))


def submodule(model: nn.Module, path: str) -> nn.Module:
    return model.get_submodule(path)


class TokenEmbedding(nn.Module):
    """All that a vision transformer does before its first block."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = _sharing_weights(model)
        self.model.prune_intermediate_layers([0], prune_norm=True, prune_head=True)
        self.model.blocks = nn.Sequential()

    def forward(self, x: Tensor) -> Tensor:
        return self.model.forward_features(x)


class TokenMap(nn.Module):
    """A transformer's patch tokens as a map, without the first `prefix`, such as the class's."""

    def __init__(self, prefix: int, side: int) -> None:
        super().__init__()
        self._prefix, self._side = prefix, side

    def forward(self, tokens: Tensor) -> Tensor:
        grid = tokens[:, self._prefix :].unflatten(1, (self._side, self._side))
        return _even_tokens(grid.movedim(-1, 1))


class ClassToken(nn.Module):
    """The class token and then the patches' mean, each token normalised as at the model's end."""

    def __init__(self, prefix: int, eps: float) -> None:
        super().__init__()
        self._prefix, self._eps = prefix, eps

    def forward(self, tokens: Tensor) -> Tensor:
        even = functional.layer_norm(tokens.float(), tokens.shape[-1:], eps=self._eps)
        return torch.cat([even[:, 0], even[:, self._prefix :].mean(1)], 1)


class FinalScale(nn.Module):
    """The rest of a transformer's final norm. It commutes with means, and so can follow them.

    So every pooling shares one pass through the backbone, the published one included.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.weight, self.bias = model.norm.weight, model.norm.bias

    def forward(self, x: Tensor) -> Tensor:
        return (x.unflatten(1, (-1, len(self.weight))) * self.weight + self.bias).flatten(1)


class Stages(nn.Module):
    """A model up to the last of `ends`, giving its map at each of them, as timm numbers them."""

    def __init__(self, model: Any, ends: tuple[int, ...]) -> None:
        import timm

        super().__init__()
        self._ends = ends
        self._flat = has_one_resolution(model)
        self._intermediates = hasattr(model, "forward_intermediates")
        self.model = _sharing_weights(model)
        if self._intermediates:
            self.model.prune_intermediate_layers(list(ends), prune_norm=True, prune_head=True)
        else:
            self.model = timm.models.FeatureListNet(self.model, ends, flatten_sequential=True)

    def maps(self, x: Tensor) -> list[Tensor]:
        if not self._intermediates:
            return self.model(x)
        maps = self.model.forward_intermediates(
            x, indices=list(self._ends), stop_early=True, intermediates_only=True
        )
        return [_even_tokens(one) for one in maps] if self._flat else maps

    def forward(self, x: Tensor) -> Tensor:
        return self.maps(x)[-1]


class StageSummaries(Stages):
    def __init__(self, model: Any, ends: tuple[int, ...]) -> None:
        super().__init__(model, ends)
        self.summary = Summary()

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.summary(one) for one in self.maps(x)], 1)


def has_one_resolution(model: Any) -> bool:
    return len({stage["reduction"] for stage in model.feature_info}) == 1


def _even_tokens(x: Tensor) -> Tensor:
    """The tokens, normalised as the model's last layer would, since a few are far too large."""
    tokens = x.movedim(1, -1)
    return functional.layer_norm(tokens, tokens.shape[-1:]).movedim(-1, 1)


def _sharing_weights(model: nn.Module) -> Any:
    """A copy that can be pruned, and that takes no memory of its own."""
    tensors = [*model.parameters(), *model.buffers()]
    return deepcopy(model, {id(tensor): tensor for tensor in tensors})
