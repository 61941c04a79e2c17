"""A network as a row of boxes, one for each run of like layers."""

import math
import re
from dataclasses import dataclass
from itertools import groupby

from pcsearch.config.candidate import Candidate
from pcsearch.errors import count_of
from pcsearch.models.layers import trained_layers
from pcsearch.models.networks import layer_facts, network_layers


@dataclass(frozen=True)
class Box:
    title: str
    role: str
    layers: str
    shape: str
    parameters: int
    height: float


def drawing(candidate: Candidate, classes: int) -> list[Box]:
    layers = network_layers(candidate, classes)
    facts = layer_facts(layers, candidate)
    phases = candidate.training.phases if candidate.training else ()
    trained = {at for phase in phases for at in trained_layers(layers, phase.unfreeze)}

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
        shape = facts[positions[-1]].shape
        block = getattr(layers[positions[0]].make, "__name__", "block")
        counted = sum(not layers[at].name.endswith("_norm") for at in positions)
        noun = block if title.startswith(("Stage", "Top")) else "layer"
        boxes.append(
            Box(
                title,
                role,
                count_of(counted, noun) if counted else "BatchNorm",
                "×".join(map(str, shape)),
                sum(facts[at].parameters for at in positions),
                50 + 14 * math.log2(shape[-1] if len(shape) > 1 else 1),
            )
        )
    return boxes
