"""Any timm model as a feature extractor, on a whole image or on its tiles."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcsearch.config.candidate import STAGES, Arguments, Preprocessing, Scaling, Timm, Unfreeze
from pcsearch.errors import InputError, choices_hint
from pcsearch.models.heads import FeatureMap
from pcsearch.models.hub import CONFIG_FILE, is_timms_own, model_file

_GLASS_BRIGHTNESS = 0.85
_LEAST_TISSUE = 0.1
_TILES_AT_ONCE = 16


def describe(name: str, arguments: Arguments, offline: Path | None) -> tuple[Timm, Preprocessing]:
    """A model with its own input size and scaling, from timm's table or from its config.json."""
    import timm

    if is_timms_own(name):
        if name not in timm.list_pretrained() and name not in timm.list_models(pretrained=False):
            hint = choices_hint(name, timm.list_pretrained()).partition("Choose")[0]
            raise InputError(
                f"{name!r} is not a timm model. {hint}Give a timm name, hf-hub:OWNER/NAME, or a "
                "folder's path such as ./my-model."
            )
        own = timm.models.get_pretrained_cfg(name)
        # With its tag, which is part of its name on the hub.
        name = f"{name.partition('.')[0]}.{own.tag}" if own and own.tag else name
        config = {"architecture": name, "pretrained_cfg": own.to_dict() if own else {}}
    try:
        if not is_timms_own(name):
            config = json.loads(model_file(name, CONFIG_FILE, offline).read_bytes())
        facts: Any = config.get("pretrained_cfg", config)
        arguments = dict(config.get("model_args", {})) | arguments
        model = Timm(name=name, architecture=str(config["architecture"]), arguments=arguments)
        scaling = Scaling(mean=facts["mean"], std=facts["std"])
        return model, Preprocessing(size=facts["input_size"][-1], normalise=scaling)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{name} needs a timm {CONFIG_FILE} with architecture, input_size, mean and std. Use "
            f"the model's timm release, or mend this: {error}"
        ) from None


class Stages(nn.Module):
    """A timm model cut after one of its four stages, giving the map of each stage so far.

    A model with one resolution throughout, such as a ViT, has a quarter of its blocks in a stage.
    One with fewer than four lacks the first.
    """

    def __init__(self, spec: Timm, size: int, cut: int, state: dict[str, Tensor] | None) -> None:
        import timm

        super().__init__()
        model = _create(spec, size, state)
        groups = {0: list(model.parameters())}
        if hasattr(model, "group_matcher"):
            groups = timm.models.group_parameters(model, model.group_matcher(), return_values=True)
        info = model.feature_info
        self._flat = len({stage["reduction"] for stage in info}) == 1
        ends = (
            len(info) * stage // STAGES - 1 if self._flat else len(info) - 1 - STAGES + stage
            for stage in range(1, cut + 1)
        )
        self._indices = sorted({max(0, end) for end in ends})
        self._intermediates = hasattr(model, "forward_intermediates")
        if self._intermediates:
            model.prune_intermediate_layers(self._indices, prune_norm=True, prune_head=True)
        else:
            model = timm.models.FeatureListNet(model, tuple(self._indices), flatten_sequential=True)
        self.model, kept = model, set(model.parameters())
        blocks = ([weight for weight in groups[key] if weight in kept] for key in sorted(groups))
        self.blocks = [block for block in blocks if block]

    def forward(self, x: Tensor) -> list[Tensor]:
        if not self._intermediates:
            return self.model(x)
        maps = self.model.forward_intermediates(
            x, indices=self._indices, stop_early=True, intermediates_only=True
        )
        if not self._flat:
            return maps
        # As the model's own last layer would; a few tokens are otherwise far larger than the rest.
        tokens = (one.movedim(1, -1) for one in maps)
        return [functional.layer_norm(one, one.shape[-1:]).movedim(-1, 1) for one in tokens]


def _create(spec: Timm, size: int, state: dict[str, Tensor] | None) -> Any:
    import timm

    arguments: dict[str, Any] = spec.arguments | {"num_classes": 0}
    try:
        model: Any = timm.create_model(spec.architecture, **arguments)
        if state is not None:
            missing, extra = model.load_state_dict(state, strict=False, assign=True)
            # Only a classifier may be left over: other weights mean another architecture.
            extra = [key for key in extra if not key.startswith(model.pretrained_cfg["classifier"])]
            if missing or extra:
                raise KeyError(f"{(missing + extra)[0]} is in only one of them")
        if hasattr(model, "set_input_size"):
            model.set_input_size(img_size=(size, size))
        if not hasattr(model, "feature_info"):
            raise TypeError("it has no feature maps")
    except (RuntimeError, TypeError, KeyError, AttributeError, AssertionError) as error:
        raise InputError(
            f"Cannot build {spec.name} as timm's {spec.architecture} with its weights: {error}. "
            "Check the name, and the `arguments` that the model's page gives."
        ) from None
    return model


class Extractor(nn.Module):
    """A backbone's last map or, with `summarise`, each stage's means and deviations.

    Summaries come as a map of tiles, whose last channel is 1 where the tile holds tissue.
    """

    def __init__(
        self,
        spec: Timm,
        cut: int,
        preprocessing: Preprocessing,
        summarise: bool,
        state: dict[str, Tensor] | None = None,
    ) -> None:
        super().__init__()
        self.stages = Stages(spec, preprocessing.size, cut, state)
        self.map = FeatureMap(relative=True)
        self._tiles, self._summarise = preprocessing.tiles, summarise
        self._mean, self._std = preprocessing.scaling()

    def tunable(self, unfreeze: Unfreeze) -> list[nn.Parameter]:
        """`unfreeze` counts the model's own blocks, as timm groups them."""
        blocks = self.stages.blocks if unfreeze == "all" else self.stages.blocks[-unfreeze:]
        return [weight for block in blocks for weight in block]

    def forward(self, x: Tensor) -> Tensor:
        if not self._summarise:
            return self.stages(x)[-1]
        if self._tiles == 1:
            return functional.pad(self._summary(x), (0, 1), value=1.0)[..., None, None]
        count, side = self._tiles, x.shape[-1] // self._tiles
        tiles = x.reshape(-1, 3, count, side, count, side).permute(0, 2, 4, 1, 3, 5).flatten(1, 2)
        tissue = self._tissue(tiles)
        if torch.is_grad_enabled() or torch.compiler.is_exporting():
            summaries = self._summary(tiles.flatten(0, 1)).unflatten(0, (-1, count**2))
        else:
            summaries = torch.stack(list(map(self._summary_without_glass, tiles, tissue)))
        flags = tissue[..., None].to(summaries.dtype)
        return torch.cat([summaries * flags, flags], -1).mT.unflatten(-1, (count, count))

    def _summary_without_glass(self, tiles: Tensor, tissue: Tensor) -> Tensor:
        found = torch.cat([self._summary(some) for some in tiles[tissue].split(_TILES_AT_ONCE)])
        return found.new_zeros(len(tiles), found.shape[1]).index_put((tissue,), found)

    def _tissue(self, tiles: Tensor) -> Tensor:
        """An image that is all glass keeps its least empty tiles, so that it gets an answer."""
        green = tiles[:, :, 1] * self._std[1] + self._mean[1]
        share = (green < _GLASS_BRIGHTNESS).float().mean((2, 3))
        return share >= share.amax(1, keepdim=True).clamp(max=_LEAST_TISSUE)

    def _summary(self, x: Tensor) -> Tensor:
        parts = []
        for found in self.stages(x.contiguous(memory_format=torch.channels_last)):
            features = self.map(found.float())
            mean = features.mean((2, 3), keepdim=True)
            # Marked too, since a deviation's gradient averages to nothing over the features.
            variance = self.map((features - mean).square()).mean((2, 3))
            parts += [mean.flatten(1), (variance + 1e-8).sqrt()]
        return torch.cat(parts, 1)


class TilePool(nn.Module):
    """Keeps the channels from `start` to `stop`, and averages the tiles that hold tissue."""

    def __init__(self, start: int, stop: int) -> None:
        super().__init__()
        self._kept = slice(start, stop)

    def forward(self, x: Tensor) -> Tensor:
        tiles, tissue = x[:, self._kept].flatten(2), x[:, -1:].flatten(2)
        return (tiles * self.shares(tiles, tissue)).sum(2)

    def shares(self, tiles: Tensor, tissue: Tensor) -> Tensor:
        return tissue / tissue.sum(2, keepdim=True)


class AttentionPool(TilePool):
    """Gated attention over the tiles, after Ilse, Tomczak and Welling (2018)."""

    def __init__(self, start: int, stop: int, width: int = 64) -> None:
        super().__init__(start, stop)
        self.gates, self.score = nn.Linear(stop - start, 2 * width), nn.Linear(width, 1)

    def shares(self, tiles: Tensor, tissue: Tensor) -> Tensor:
        # Set against the image's other tiles, since raw summaries differ widely in scale.
        even = super().shares(tiles, tissue)
        centred = tiles - (tiles * even).sum(2, keepdim=True)
        spread = ((centred.square() * even).sum(2, keepdim=True) + 1e-8).sqrt()
        value, gate = self.gates((centred / spread).mT).chunk(2, -1)
        scores = self.score(value.tanh() * gate.sigmoid()).mT.float()
        return scores.masked_fill(tissue == 0, -1e9).softmax(2)
