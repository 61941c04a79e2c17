"""A model's folder: its weights, its card, and a record of what it was trained on."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import save
from torch import nn

from pcsearch.config.candidate import Candidate, Pretrained
from pcsearch.config.documents import Document
from pcsearch.data.overlap import Seen
from pcsearch.errors import InputError
from pcsearch.files import filling
from pcsearch.models.hub import WEIGHTS_FILE
from pcsearch.models.networks import network_layers
from pcsearch.models.weights import file_digest

CARD_FILE = "config.yaml"


class ModelCard(Document):
    classes: list[str]
    positive: str | None
    synthetic: bool
    training_images: int
    data_fingerprint: dict[str, str]
    validation: dict[str, float | None] | None = None
    candidate: Candidate


def as_saved(networks: Sequence[nn.Module]) -> nn.Module:
    """The module whose weights' names are those in the file: an ensemble's start with a number."""
    return networks[0] if len(networks) == 1 else nn.ModuleList(networks)


def save_model(folder: Path, card: ModelCard, networks: Sequence[nn.Module], seen: Seen) -> None:
    # Copied, because members share frozen layers, and safetensors refuses shared memory.
    state = {
        name: tensor.to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in as_saved(networks).state_dict().items()
    }
    with filling(folder, last=CARD_FILE) as scratch:
        (scratch / WEIGHTS_FILE).write_bytes(save(state))
        seen.save(scratch)
        card.save(scratch / CARD_FILE)


def read_card(folder: Path) -> ModelCard:
    if not (folder / CARD_FILE).is_file():
        raise InputError(
            f"{folder} is not a finished model: it has no {CARD_FILE}. Give a folder that "
            "`pcsearch train` or `pcsearch pretrain` wrote."
        )
    return ModelCard.load(folder / CARD_FILE)


def fits(folder: Path, candidate: Candidate) -> bool:
    """Whether the weights in `folder` are those of this candidate's layers, its head apart."""

    def body(of: Candidate) -> list[object]:
        layers = [layer for layer in network_layers(of, 2) if not layer.head]
        return [(layer.name, layer.make, layer.arguments) for layer in layers]

    both = read_card(folder).candidate, candidate
    return all(len(one.members) == 1 for one in both) and body(both[0]) == body(both[1])


def require_fit(folder: Path, candidate: Candidate) -> None:
    if not fits(folder, candidate):
        raise InputError(
            f"The weights in {folder} are for {read_card(folder).candidate.network}, not for "
            f"{candidate.network}. Run `pcsearch pretrain` on this config."
        )


def starting_from(candidate: Candidate, folder: Path) -> Candidate:
    require_fit(folder, candidate)
    record = Pretrained(path=str(folder.resolve()), sha256=file_digest(folder / WEIGHTS_FILE))
    return candidate.changed(pretrained=record)
