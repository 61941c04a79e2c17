"""A model's folder: its weights, its card, and a record of what it was trained on."""

from pathlib import Path

from safetensors.torch import save
from torch import nn

from pcsearch.candidate import Candidate, Pretrained
from pcsearch.data.overlap import Seen
from pcsearch.documents import Document
from pcsearch.errors import InputError
from pcsearch.files import filling
from pcsearch.models.networks import network_layers
from pcsearch.models.weights import WEIGHTS_FILE, file_digest

CARD_FILE = "config.yaml"


class ModelCard(Document):
    classes: list[str]
    positive: str | None
    synthetic: bool
    training_images: int
    data_fingerprint: dict[str, str]
    validation: dict[str, float | None] | None = None
    candidate: Candidate


def save_model(folder: Path, card: ModelCard, network: nn.Module, seen: Seen) -> None:
    state = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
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

    return body(read_card(folder).candidate) == body(candidate)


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
