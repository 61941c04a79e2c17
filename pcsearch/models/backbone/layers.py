"""The layers of a network that is built on a timm backbone."""

from dataclasses import replace

from torch import nn

from pcsearch.config.layers import Cost, Layer, Origin, Whole
from pcsearch.models.backbone import parts
from pcsearch.models.backbone.config import Backbone
from pcsearch.models.backbone.splitting import EMBEDDING, Piece, Plan, StagePlan, plan_of
from pcsearch.models.blocks import new_stage
from pcsearch.models.encoders import listed_encoder
from pcsearch.models.heads import Logits, TokenMarker, dense_head, standardising_head
from pcsearch.models.pooling import (
    GLOBAL_POOL,
    AttentionPool,
    MeanPool,
    ProjectedAttentionPool,
    Summary,
    TopPool,
)

HEAD_WIDTH = 256
_USUAL_EPS = 1e-6
# In a saved model, the backbone's weights have timm's own names after this and "model.".
_SAVED_AS = "backbone.stages."


def backbone_layers(network: Backbone, *, size: int, classes: int) -> list[Layer]:
    plan = plan_of(network.model, size)
    stages = plan.up_to(network.cut)
    body = _split_body(network, size, plan) if plan.is_split else _whole_body(network, size, plan)
    if network.top:
        width, side, _ = stages[-1].shape
        top = new_stage("top", network.top, width, side=(side + 1) // 2)
        head = (network.top.width, HEAD_WIDTH, network.dropout, classes)
        return [*body, *top, GLOBAL_POOL, Layer("head", dense_head, head, head=True)]

    start, stop = _pooled_channels(network, plan)
    width = stop - start
    class_tokens = [layer.writes for layer in body if layer.make is parts.ClassToken]
    summaries = [layer.writes for layer in body if layer.kept and layer.writes not in class_tokens]
    pool = Layer(
        "pool",
        MeanPool,
        (start, stop),
        reads=tuple(summaries + class_tokens[-1:]),
        weightless=True,
        pools_bag=True,
        cost=Cost(0, (width,), 0),
    )
    if network.tile_pooling == "top-k":
        cost = Cost(2 * width * classes, (classes,), (width + 1) * classes)
        arguments = (start, stop, classes, network.top_share)
        pool = replace(pool, make=TopPool, arguments=arguments, weightless=False, cost=cost)
        width = classes
    elif network.tile_pooling == "attention":
        make = ProjectedAttentionPool if network.solver else AttentionPool
        pool = replace(pool, make=make, weightless=False, cost=None)
    # A solved pooling has the standardising folded into its weights, which bfloat16 would spoil.
    layers = [*body, replace(pool, exact=bool(network.solver) and not pool.weightless)]
    is_published = network.pooling == "published" and network.tile_pooling != "top-k"
    if is_published and plan.prefix_tokens and plan.final_norm_eps:
        layers.append(_final_scale(network, size, width))
    if network.solver:
        cost = Cost(2 * width * classes, (classes,), (width + 1) * classes)
        return [*layers, Layer("head", Logits, (width, classes), head=True, cost=cost)]
    head = (width, HEAD_WIDTH, network.dropout, classes)
    return [*layers, Layer("head", standardising_head, head, head=True)]


def _final_scale(network: Backbone, size: int, width: int) -> Layer:
    """It has no block, and so is never trained: the head could only undo that."""
    piece = Piece("norm", Cost(0, (width,), 0), blocks=())
    layer = _part(network, size, "final_norm", piece)
    return replace(layer, make=parts.FinalScale, arguments=(), exact=True)


def _pooled_channels(network: Backbone, plan: Plan) -> tuple[int, int]:
    """The pool is given each stage's means and then its deviations, and last any `ClassToken`."""
    widths = [stage.shape[0] for stage in plan.up_to(network.cut)]
    end = 2 * sum(widths)
    if network.pooling in ("token", "published") and plan.prefix_tokens:
        encoder = listed_encoder(network.model.name)
        with_patch_mean = network.pooling == "published" and encoder and encoder.with_patch_mean
        return end, end + widths[-1] * (2 if with_patch_mean else 1)
    if network.pooling in ("average", "token", "published"):
        return end - 2 * widths[-1], end - widths[-1]
    first_stage = {"pyramid": 0, "late": -2, "moments": -1}[network.pooling]
    return 2 * sum(widths[:first_stage]), end


def _split_body(network: Backbone, size: int, plan: Plan) -> list[Layer]:
    """The model's pieces in turn. Unless a stage goes on top, each stage's summary branches off."""
    stages = plan.up_to(network.cut)
    layers: list[Layer] = []
    for number, stage in enumerate(stages, start=1):
        for position, piece in enumerate(stage.pieces, start=1):
            layer = _part(network, size, f"backbone{number}_{position}", piece)
            layers.append(layer if layers else replace(layer, exact=True))
        if network.top is None:
            if plan.prefix_tokens:
                # Before the last block, since after it no patch has any effect on the class token.
                layers.insert(-1, _token_marker(f"backbone{number}_patches", stage, plan))
                layers.append(_class_token(f"backbone{number}_token", stage, plan))
            layers.append(_summary(f"backbone{number}_summary", stage, plan))
    if network.top and plan.prefix_tokens is not None:
        shape = stages[-1].shape
        layers.append(
            Layer(
                f"backbone{len(stages)}_map",
                parts.TokenMap,
                (plan.prefix_tokens, shape[1]),
                weightless=True,
                cost=Cost(0, shape, 0),
            )
        )
    return layers


def _whole_body(network: Backbone, size: int, plan: Plan) -> list[Layer]:
    stages = plan.up_to(network.cut)
    (piece,) = stages[-1].pieces
    layer = replace(
        _part(network, size, "backbone", piece),
        make=parts.Stages,
        arguments=(tuple(stage.end for stage in stages),),
    )
    if network.top:
        return [layer]
    cost = replace(piece.cost, shape=(2 * sum(stage.shape[0] for stage in stages),))
    return [replace(layer, make=parts.StageSummaries, kept=True, cost=cost)]


def _part(network: Backbone, size: int, name: str, piece: Piece) -> Layer:
    layer = Layer(
        name,
        parts.TokenEmbedding,
        origin=Origin(network.model.name, prefix=None),
        part_of=Whole(parts.timm_model, (network.model, size)),
        frozen=bool(piece.blocks),
        weightless=not piece.blocks,
        saved_as=_SAVED_AS,
        cost=piece.cost,
        blocks=piece.blocks,
    )
    if piece.path == EMBEDDING:
        return layer
    saved_as = f"{_SAVED_AS}model.{piece.path}."
    return replace(layer, make=parts.submodule, arguments=(piece.path,), saved_as=saved_as)


def _token_marker(name: str, stage: StagePlan, plan: Plan) -> Layer:
    cost = Cost(0, stage.pieces[-1].cost.shape, 0)
    return Layer(name, TokenMarker, (plan.prefix_tokens,), weightless=True, cost=cost)


def _class_token(name: str, stage: StagePlan, plan: Plan) -> Layer:
    arguments = (plan.prefix_tokens, plan.final_norm_eps or _USUAL_EPS)
    cost = Cost(0, (2 * stage.shape[0],), 0)
    return Layer(
        name, parts.ClassToken, arguments, writes=name, weightless=True, kept=True, cost=cost
    )


def _summary(name: str, stage: StagePlan, plan: Plan) -> Layer:
    width, side, _ = stage.shape
    cost = Cost(0, (2 * width,), 0)
    layer = Layer(name, Summary, writes=name, weightless=True, kept=True, cost=cost)
    if plan.prefix_tokens is None:
        return layer
    return replace(layer, make=_token_summary, arguments=(plan.prefix_tokens, side))


def _token_summary(prefix: int, side: int) -> nn.Module:
    return nn.Sequential(parts.TokenMap(prefix, side), Summary())
