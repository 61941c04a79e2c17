"""The state of a one-phase training run after its last finished epoch."""

import logging
from collections import defaultdict
from pathlib import Path

import torch
from safetensors.torch import save
from torch import nn

from pcsearch.files import replacing
from pcsearch.models.weights import read_state

logger = logging.getLogger("pcsearch")


class Checkpoint:
    def __init__(self, file: Path) -> None:
        self.file = file

    def save(self, network: nn.Module, optimiser: torch.optim.Optimizer, epochs: int) -> None:
        state = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
        for number, moments in optimiser.state_dict()["state"].items():
            state |= {f"optimiser/{number}/{name}": tensor for name, tensor in moments.items()}
        state["epochs"] = torch.tensor(epochs)
        with replacing(self.file) as scratch:
            scratch.write_bytes(save({name: t.cpu().contiguous() for name, t in state.items()}))
        logger.info(f"Epoch {epochs} is done and saved.")

    def restore(self, network: nn.Module, optimiser: torch.optim.Optimizer) -> int:
        """Load what was saved, if anything, and return the number of finished epochs."""
        if not self.file.exists():
            return 0
        state = read_state(self.file)
        network.load_state_dict({name: state[f"network/{name}"] for name in network.state_dict()})
        weights = optimiser.param_groups[0]["params"]
        moments: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
        for key, tensor in state.items():
            if key.startswith("optimiser/"):
                _, number, name = key.split("/")
                # The fused optimiser needs each moment laid out in memory as its weight is.
                like = weights[int(number)] if tensor.ndim else tensor
                moments[int(number)][name] = torch.empty_like(like).copy_(tensor)
        optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(moments)})
        logger.info(f"Going on after epoch {int(state['epochs'])}.")
        return int(state["epochs"])
