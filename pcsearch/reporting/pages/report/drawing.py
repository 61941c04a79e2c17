"""A network as a row of boxes, one for each run of like layers."""

import re
from dataclasses import dataclass
from itertools import groupby

from pcsearch.config.candidate import Candidate
from pcsearch.config.layers import trained_blocks
from pcsearch.errors import count_of
from pcsearch.models.blocks import near_identity
from pcsearch.models.cost import layer_costs
from pcsearch.models.networks import network_layers


@dataclass(frozen=True)
class Box:
    title: str
    role: str
    layers: str
    shape: str
    parameters: int


def drawing(candidate: Candidate, classes: int) -> list[Box]:
    every_layer = network_layers(candidate, classes)
    every_cost = layer_costs(every_layer, candidate.preprocessing.size)
    # A backbone's summaries and activations would break each stage into many boxes.
    drawn = [
        at for at, layer in enumerate(every_layer) if not layer.weightless or layer.name == "pool"
    ]
    layers = [every_layer[at] for at in drawn]
    costs = [every_cost[at] for at in drawn]
    phases = candidate.training.phases if candidate.training else ()
    trained = {at for phase in phases for at in trained_blocks(layers, phase.unfreeze)}

    def kind(at: int) -> tuple[str, str]:
        layer = layers[at]
        name = re.sub(r"(\D)(\d)", r"\1 \2", layer.name.split("_")[0]).capitalize()
        if layer.weightless:
            return name, "no weights"
        if not layer.frozen:
            return name, "new"
        return name, "fine-tuned" if at in trained else "frozen"

    boxes = []
    for (title, role), run in groupby(range(len(layers)), kind):
        positions = list(run)
        shape = costs[positions[-1]].shape
        first = layers[positions[0]]
        make = first.arguments[0] if first.make is near_identity else first.make
        block = getattr(make, "__name__", "block")
        counted = sum(not layers[at].name.endswith("_norm") for at in positions)
        noun = block if title.startswith(("Stage", "Top")) else "layer"
        boxes.append(
            Box(
                title,
                role,
                count_of(counted, noun) if counted else "BatchNorm",
                "×".join(map(str, shape)),
                sum(costs[at].parameters for at in positions),
            )
        )
    return boxes
