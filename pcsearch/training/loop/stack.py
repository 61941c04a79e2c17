"""Several folds' networks as one, so that a device does their steps side by side."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from pcsearch.config.layers import MAIN, Layer, inputs_of
from pcsearch.models.grouped import can_be_grouped, grouped
from pcsearch.models.networks import Batch, NetworkModule, Values, apply_layer
from pcsearch.models.pooling import BagLayout


class Stack:
    """Each weight and statistic of the folds' modules becomes a slice of one tensor.

    So a step on the stack trains every fold's own modules, and those can be scored and saved as if
    they had trained alone. Adam treats each number by itself, and so keeps the folds apart too.

    Our own last layers run with grouped weights. Any before them, such as a backbone's, run under
    `torch.vmap`, which takes any module, at three times the operators.
    """

    def __init__(self, tails: Sequence[NetworkModule], own: Sequence[str]) -> None:
        """Each fold has its `own` modules for some layers of its tail, and shares the others."""
        self._folds = len(tails)
        self._own = own
        self._first = tails[0]
        self._grouped: dict[str, nn.Module] = {}
        self._mapped: dict[str, Values] = {}
        if self._folds == 1:
            return
        for layer in reversed(self._first.layers):
            modules = [tail.module_of(layer) for tail in tails]
            if not self._mapped and can_be_grouped(modules[0]):
                self._grouped[layer.name] = grouped(modules)
                if layer.name in own:
                    _point_at_slices(modules, _tensors_of(self._grouped[layer.name]))
            else:
                self._mapped[layer.name] = _stacked(modules) if layer.name in own else {}

    def weights(self, layer: Layer) -> Values:
        """One fold's weights, by the names that they have in its own module."""
        module = self._grouped.get(layer.name, self._first.module_of(layer))
        tensors = self._mapped.get(layer.name, _tensors_of(module))
        return {name: tensors[name] for name, _ in module.named_parameters()}

    def set_training_mode(self) -> None:
        """Pre-trained layers stay in eval mode, and so keep their BatchNorm statistics."""
        for layer in self._first.layers:
            if layer.name in self._own:
                self._grouped.get(layer.name, self._first.module_of(layer)).train(layer.is_new)

    def scores(self, tail: NetworkModule, batch: Batch) -> Tensor:
        """Samples × classes, for a batch whose samples belong to each fold in turn.

        `tail` is the first fold's. With a layout, no fold's own layer may come before the pooling.
        """
        if self._folds == 1:
            return tail.run(batch)
        layers, values, layout = list(tail.layers), dict(batch.values), batch.layout
        # What the folds share needs no stacking, until one of their own layers has run.
        while layers[0].name not in self._own:
            layer = layers.pop(0)
            values[layer.writes] = apply_layer(layer, tail.module_of(layer), values, layout)
            if layer.pools_bag:
                layout = None

        mapped = [layer for layer in layers if layer.name in self._mapped]
        rest = layers[len(mapped) :]
        values = {name: values[name] for name in inputs_of(layers)}
        by_fold = self._run_mapped(mapped, values, layout, inputs_of(rest) or [MAIN])
        values = {name: _folds_as_channels(x) for name, x in by_fold.items()}
        for layer in rest:
            values[layer.writes] = apply_layer(layer, self._grouped[layer.name], values)
        return values[MAIN].reshape(len(values[MAIN]) * self._folds, -1)

    def _run_mapped(
        self, layers: Sequence[Layer], values: Values, layout: BagLayout | None, wanted: list[str]
    ) -> Values:
        """Map the layer over samples of each fold in turn, giving places × folds × the rest."""

        def one_fold(states: dict[str, Values], own: Values) -> Values:
            known, own_layout = own, None
            if layout:
                known, own_layout = dict(values), BagLayout(**own)
            for layer in layers:
                module = _WithState(self._first.module_of(layer), states[layer.name])
                known[layer.writes] = apply_layer(layer, module, known, own_layout)
            return {name: known[name] for name in wanted}

        # Bags pick their tiles from the same values, so only their layout is divided.
        divided = vars(layout) if layout else values
        by_fold = {name: x.unflatten(0, (-1, self._folds)) for name, x in divided.items()}
        if not layers:
            return by_fold
        # The folds share their dropout, so that none depends on how many are stacked.
        every_fold = torch.vmap(one_fold, in_dims=(0, 1), out_dims=1, randomness="same")
        # Before torch 2.14, the fused kernels of attention cannot be mapped.
        with _PlainBatchNorm(), sdpa_kernel(SDPBackend.MATH):
            return every_fold(self._mapped, by_fold)


class _PlainBatchNorm(TorchFunctionMode):
    """BatchNorm's stored statistics as arithmetic, since vmap refuses channels-last or bfloat16."""

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        given = kwargs or {}
        if func is not nn.functional.batch_norm or given["training"]:
            return func(*args, **given)
        x, mean, variance = args
        scale = (variance + given["eps"]).rsqrt()
        if given["weight"] is not None:
            scale = scale * given["weight"]
        shift = -mean * scale if given["bias"] is None else given["bias"] - mean * scale
        shape = (-1, *[1] * (x.ndim - 2))
        return (x * scale.view(shape) + shift.view(shape)).to(x.dtype)


class _WithState(nn.Module):
    def __init__(self, module: nn.Module, state: Values) -> None:
        super().__init__()
        self._module, self._state = module, state

    def forward(self, *inputs: Tensor, **options: object) -> Tensor:
        return torch.func.functional_call(
            self._module, self._state, inputs, options, tie_weights=False
        )


def _folds_as_channels(x: Tensor) -> Tensor:
    """Reshape places × folds × channels, with any height and width, to places × all channels."""
    if x.ndim == 3:
        return x.flatten(1)
    return x.permute(0, 3, 4, 1, 2).flatten(3).permute(0, 3, 1, 2)


def _tensors_of(module: nn.Module) -> Values:
    return dict(module.named_parameters()) | dict(module.named_buffers())


def _stacked(modules: Sequence[nn.Module]) -> Values:
    each = [_tensors_of(module) for module in modules]
    stacked = {name: torch.stack([own[name].data for own in each]) for name in each[0]}
    _point_at_slices(modules, stacked)
    return stacked


def _point_at_slices(modules: Sequence[nn.Module], joined: Values) -> None:
    each = [_tensors_of(module) for module in modules]
    for name, tensor in joined.items():
        if tensor.ndim:
            for own, part in zip(each, tensor.data.chunk(len(modules)), strict=True):
                own[name].data = part if part.ndim == own[name].ndim else part[0]
