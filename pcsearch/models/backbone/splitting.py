"""Splitting a timm model at its blocks, by watching it run once on shapes alone.

The result is plain data and is remembered on disk, so a command whose features are all stored never
imports timm.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from pcsearch.cache import remembered
from pcsearch.config.layers import Block, Cost
from pcsearch.errors import InputError
from pcsearch.models.backbone.catalogue import timm_version
from pcsearch.models.backbone.config import STAGES, Timm
from pcsearch.models.backbone.parts import Stages, TokenEmbedding, has_one_resolution, timm_model

_PLAN_VERSION = 2
EMBEDDING = ""  # the path of a transformer's first piece, which is not one of its modules


@dataclass(frozen=True)
class Piece:
    """`path` is its place in the timm model."""

    path: str
    cost: Cost
    blocks: tuple[Block, ...]


@dataclass(frozen=True)
class StagePlan:
    """`end` is timm's number for the stage's last map, which has this `shape`.

    `pieces` run one after another, from the stage before. In a model that cannot be split, there is
    one, and it runs from the image.
    """

    end: int
    shape: tuple[int, ...]
    pieces: tuple[Piece, ...]


@dataclass(frozen=True)
class Plan:
    """A model of one resolution, such as a ViT, has a quarter of its blocks in each stage.

    One with fewer than four stages repeats its first.
    """

    stages: tuple[StagePlan, ...]
    is_split: bool
    prefix_tokens: int | None = None  # None where the pieces give maps, not tokens
    final_norm_eps: float | None = None  # None unless its blocks end in a plain LayerNorm

    def up_to(self, cut: int) -> list[StagePlan]:
        return list({stage.end: stage for stage in self.stages[:cut]}.values())


@cache
def plan_of(spec: Timm, size: int) -> Plan:
    key = (_PLAN_VERSION, timm_version(), spec, size)
    return remembered(Plan, key, lambda: _work_out(spec, size))


def _work_out(spec: Timm, size: int) -> Plan:
    # Building draws random numbers, which must not depend on whether the plan was remembered.
    with torch.random.fork_rng(devices=[]), torch.device("meta"):
        model = timm_model(spec, size, None).eval().requires_grad_(False)
        planner = _Planner(model, torch.zeros(1, 3, size, size))
        try:
            return planner.plan()
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"{spec} cannot take images of {size} pixels: {error}") from None


@dataclass
class _Call:
    """One run of a module. A tensor's `_version` counts the changes made to it in place."""

    module: nn.Module
    arguments: tuple[Any, ...]
    version_before: int | None
    flops_before: int
    output: Any = None
    version_after: int | None = None
    flops: int = 0
    inner: list["_Call"] = field(default_factory=list)


class _Planner:
    def __init__(self, model: Any, image: Tensor) -> None:
        import timm

        self._model, self._image = model, image
        self._paths = {module: path for path, module in model.named_modules()}
        groups = {0: list(model.parameters())}
        if hasattr(model, "group_matcher"):
            groups = timm.models.group_parameters(model, model.group_matcher(), return_values=True)
        self._group_of = {weight: key for key, weights in groups.items() for weight in weights}
        count = len(model.feature_info)
        if has_one_resolution(model):
            ends = [count * stage // STAGES - 1 for stage in range(1, STAGES + 1)]
        else:
            ends = list(range(count - STAGES, count))
        self._ends = [max(0, end) for end in ends]

    def plan(self) -> Plan:
        from timm.models import VisionTransformer

        if type(self._model) is VisionTransformer:
            return self._transformer()
        return self._chain() or self._unsplit()

    def _transformer(self) -> Plan:
        model = self._model
        tokens, embedding = self._run(EMBEDDING, TokenEmbedding(model), self._image)
        # Its blocks are alike, so one is measured.
        cost = self._run("", model.blocks[0], tokens)[1].cost
        pieces = [embedding]
        pieces += [Piece(self._paths[block], cost, self._blocks(block)) for block in model.blocks]
        side = round((tokens.shape[1] - model.num_prefix_tokens) ** 0.5)
        shapes = dict.fromkeys(self._ends, (tokens.shape[2], side, side))
        last_pieces = {end: end + 1 for end in self._ends}
        is_plain = isinstance(model.norm, nn.LayerNorm) and model.norm.bias is not None
        eps = model.norm.eps if is_plain else None
        return Plan(self._staged(pieces, last_pieces, shapes), True, model.num_prefix_tokens, eps)

    def _chain(self) -> Plan | None:
        """The plan of a model whose modules each take the last one's output, and nothing else."""
        if not hasattr(self._model, "forward_intermediates"):
            return None
        ends = sorted(set(self._ends))
        calls, maps = self._watch(ends)
        if not _is_chain(calls, self._image, self._image._version):
            return None
        calls = [part for call in calls for part in self._split(call)]
        # Of several modules that hand on one tensor, such as a ReLU in place, the last counts.
        giver = {id(call.output): position for position, call in enumerate(calls)}
        reused = len({call.module for call in calls}) < len(calls)
        if reused or any(id(one) not in giver for one in maps):
            return None
        pieces = [
            self._piece(self._paths[call.module], call.module, call.flops, call.output)
            for call in calls
        ]
        last_pieces = {end: giver[id(one)] for end, one in zip(ends, maps, strict=True)}
        shapes = {end: tuple(one.shape[1:]) for end, one in zip(ends, maps, strict=True)}
        return Plan(self._staged(pieces, last_pieces, shapes), True)

    def _unsplit(self) -> Plan:
        stages = []
        for cut, end in enumerate(self._ends, start=1):
            module = Stages(self._model, tuple(sorted(set(self._ends[:cut]))))
            last_map, piece = self._run("", module, self._image)
            stages.append(StagePlan(end, tuple(last_map.shape[1:]), (piece,)))
        return Plan(tuple(stages), False)

    def _staged(
        self, pieces: list[Piece], last_pieces: dict[int, int], shapes: dict[int, Any]
    ) -> tuple[StagePlan, ...]:
        stages, first = {}, 0
        for end, last in last_pieces.items():
            stages[end] = StagePlan(end, shapes[end], tuple(pieces[first : last + 1]))
            first = last + 1
        return tuple(stages[end] for end in self._ends)

    def _split(self, call: _Call) -> Iterator[_Call]:
        """The calls within a module that only runs its parts in turn, down to timm's blocks."""
        inner = call.inner
        if len(self._blocks(call.module)) > 1 and _is_chain(
            inner, call.arguments[0], call.version_before
        ):
            ends_there = inner[-1].output is call.output
            if ends_there and inner[-1].version_after == call.version_after:
                for part in inner:
                    yield from self._split(part)
                return
        if not isinstance(call.module, nn.Identity):
            yield call

    def _watch(self, ends: list[int]) -> tuple[list[_Call], list[Tensor]]:
        """The calls that the model makes on the way to these maps, and the maps."""
        counter = FlopCounterMode(display=False)
        outer = _Call(self._model, (), None, 0)
        running = [outer]

        def before(module: nn.Module, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
            arguments = (*arguments, *keywords.values())
            version = getattr(arguments[0], "_version", None) if arguments else None
            call = _Call(module, arguments, version, counter.get_total_flops())
            running[-1].inner.append(call)
            running.append(call)

        def after(module: nn.Module, arguments: object, output: object) -> None:
            call = running.pop()
            call.output, call.version_after = output, getattr(output, "_version", None)
            call.flops = counter.get_total_flops() - call.flops_before

        hooks = []
        for module in self._model.modules():
            hooks.append(module.register_forward_pre_hook(before, with_kwargs=True))
            hooks.append(module.register_forward_hook(after))
        with counter:
            maps = self._model.forward_intermediates(
                self._image, indices=ends, stop_early=True, intermediates_only=True
            )
        for hook in hooks:
            hook.remove()
        return outer.inner, maps

    def _run(self, path: str, module: nn.Module, x: Tensor) -> tuple[Tensor, Piece]:
        with FlopCounterMode(display=False) as counter:
            output = module(x)
        return output, self._piece(path, module, counter.get_total_flops(), output)

    def _piece(self, path: str, module: nn.Module, flops: int, output: Tensor) -> Piece:
        parameters = sum(weight.numel() for weight in module.parameters())
        return Piece(path, Cost(flops, tuple(output.shape[1:]), parameters), self._blocks(module))

    def _blocks(self, module: nn.Module) -> tuple[Block, ...]:
        names: dict[int, list[str]] = {}
        for name, weight in module.named_parameters():
            if weight in self._group_of:
                names.setdefault(self._group_of[weight], []).append(name)
        return tuple(Block(f"backbone {key}", tuple(names[key])) for key in sorted(names))


def _is_chain(calls: list[_Call], tensor: Any, version: int | None) -> bool:
    """Whether each call takes just what the last one gave, unchanged, starting from `tensor`."""
    for call in calls:
        takes_it_alone = len(call.arguments) == 1 and call.arguments[0] is tensor
        if not takes_it_alone or call.version_before != version:
            return False
        if not isinstance(call.output, Tensor):
            return False
        tensor, version = call.output, call.version_after
    return bool(calls)
