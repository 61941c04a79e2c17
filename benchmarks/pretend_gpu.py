"""A stand-in for a GPU, for the tests and for counting what a real one would wait for.

Its tensors are on torch's `meta` device, which holds no numbers. Here each has a twin on the CPU
that does, so every result is real. As on a card, mixing it with the CPU is an error.
It imports nothing of pcsearch, so that it can watch any release.
"""

import warnings
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._device import DeviceContext
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE, CPU = torch.device("meta"), torch.device("cpu")
aten = torch.ops.aten
# CUDA takes indices from the host, and copies them over.
_INDEXING = {aten.index.Tensor, aten.index_put_.default, aten.index_put.default}
_COPYING = {aten.copy_.default, aten._to_copy.default}
# The size of what these give depends on the numbers, so the host must wait for it.
_WAITING = {aten._local_scalar_dense.default, aten.nonzero.default, aten.equal.default}


@contextmanager
def pretend_gpu():
    """Yields counts of the device's `operators`, of its `kernels`, `uploads` and `reads`.

    Each operator is also counted by its name. A kernel is an operator that is not a view.
    Arithmetic is float32, since `meta` has no autocast.
    """
    counts = Counter()
    operators, under_device = _Operators(counts), DeviceContext.__torch_function__

    def shapes_only(*arguments):
        """`with torch.device("meta")` measures a network without building it, on any machine."""
        with mock.patch.object(operators, "is_shapes_only", True):
            return under_device(*arguments)

    with ExitStack() as stack:
        for patch in (
            mock.patch("torch.autocast", lambda *_, **__: nullcontext()),
            mock.patch("torch.optim.adam._device_dtype_check_for_fused"),
            warnings.catch_warnings(),
            mock.patch.object(DeviceContext, "__torch_function__", shapes_only),
            operators,
            _Conversions(),
        ):
            stack.enter_context(patch)
        warnings.filterwarnings("ignore", ".*non-meta parameter")  # here, the copy is not lost
        yield counts


class _Conversions(TorchFunctionMode):
    """Python's numbers reach a device, and leave it, by ways that pass the dispatcher."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor and args[0].device == DEVICE:
            return torch.tensor(args[1], dtype=args[0].dtype).to(DEVICE)
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": None}).to(DEVICE)
        if function is torch.Tensor.tolist:
            return args[0].cpu().tolist()
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            args = (args[0], tuple(map(_as_index, index)), *args[2:])
        return function(*args, **kwargs)


def _as_index(part):
    is_array = isinstance(part, list) or type(part).__name__ == "ndarray"
    return torch.as_tensor(part) if is_array else part


class _Operators(TorchDispatchMode):
    def __init__(self, counts):
        super().__init__()
        self._counts = counts
        self.is_shapes_only = False

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [one for one in tree_leaves((args, kwargs)) if isinstance(one, torch.Tensor)]
        on_device = [one for one in tensors if one.device == DEVICE]
        target = kwargs.get("device") or (DEVICE if on_device else CPU)
        if not on_device and target != DEVICE:
            return operator(*args, **kwargs)
        if any(not _has_twin(one) for one in on_device) or self.is_shapes_only:
            return operator(*args, **kwargs)
        self._count(operator, tensors, target)

        twins = {id(one): _twin(one) for one in on_device}
        args_here, kwargs_here = tree_map_only(
            torch.Tensor, lambda one: twins.get(id(one), one), (args, kwargs)
        )
        if "device" in kwargs:
            kwargs_here["device"] = CPU
        result = operator(*args_here, **kwargs_here)
        if torch.Tag.inplace_view in operator.tags:
            operator(*args, **kwargs)
        if target != DEVICE:
            return result
        given = {id(twins.get(id(one), one)): one for one in tensors}
        storages = {one.untyped_storage().twin._cdata: one.untyped_storage() for one in on_device}
        return tree_map_only(
            torch.Tensor,
            lambda one: given[id(one)] if id(one) in given else _on_device(one, storages),
            result,
        )

    def _count(self, operator, tensors, target):
        from_host = [one for one in tensors if one.device == CPU]
        if operator is aten.copy_.default:
            target = tensors[0].device
        if operator in _WAITING or target == CPU:
            self._counts["reads"] += 1
        elif from_host and (operator in _COPYING or operator in _INDEXING):
            if operator in _INDEXING and tensors[0].device == CPU:
                raise RuntimeError(f"{operator} indexes the CPU from the device")
            self._counts["uploads"] += 1
        elif len(from_host) < len(tensors) and any(one.ndim for one in from_host):
            raise RuntimeError(f"{operator} mixes the device and the CPU")
        self._counts["operators"] += 1
        self._counts[str(operator)] += 1
        self._counts["kernels"] += not (operator.is_view or operator is aten._unsafe_view.default)


def _has_twin(tensor):
    return hasattr(tensor.untyped_storage(), "twin")


def _twin(tensor):
    return _view_of(tensor.untyped_storage().twin, tensor, CPU)


def _on_device(result, storages):
    twin = result.untyped_storage()
    if twin._cdata not in storages:
        storages[twin._cdata] = torch.UntypedStorage(twin.nbytes(), device=DEVICE)
        storages[twin._cdata].twin = twin
    return _view_of(storages[twin._cdata], result, DEVICE)


def _view_of(storage, like, device):
    empty = torch.empty(0, dtype=like.dtype, device=device)
    return empty.set_(storage, like.storage_offset(), like.shape, like.stride())
