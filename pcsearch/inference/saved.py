"""A model's folder: its weights, its card, and a record of what it was trained on."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch
from pydantic import Field
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor, nn

from pcsearch.config.candidate import Candidate, Pretrained
from pcsearch.config.documents import Document
from pcsearch.config.layers import Layer
from pcsearch.config.task import Merges, Task
from pcsearch.data.scale import Scale
from pcsearch.data.training_record import TrainingRecord
from pcsearch.errors import InputError
from pcsearch.files import filling
from pcsearch.inference.flags import Familiar
from pcsearch.models.hub import WEIGHTS_FILE
from pcsearch.models.networks import NetworkModule, network_layers
from pcsearch.models.weights import Builder, file_digest, read_state

CARD_FILE = "config.yaml"
_LARGE_PARAMETERS = 500e6


class ModelCard(Document):
    """`label` is the column that it predicts. `checksums` are the SHA-256 of the other files.

    `licences` are the terms of its pre-trained weights, where they are known.
    """

    classes: list[str]
    label: str | None = None
    merge: Merges = Field(default_factory=dict)
    unit: str | None = None
    scale: Scale = Field(default_factory=Scale)
    positive: str | None
    synthetic: bool
    training_images: int
    data_fingerprint: dict[str, str]
    validation: dict[str, float | None] | None = None
    licences: list[str] = Field(default_factory=list)
    checksums: dict[str, str] | None = None
    candidate: Candidate

    def task(self) -> Task:
        """What it was trained for, with any test set of the study that its config came from."""
        trained_for = self.model_dump(include={"label", "classes", "positive", "merge", "unit"})
        if self.candidate.task:
            return self.candidate.task.changed(**trained_for)
        return Task.model_validate(trained_for)


def save_model(
    folder: Path,
    card: ModelCard,
    networks: Sequence[NetworkModule],
    seen: TrainingRecord,
    familiar: Familiar | None = None,
) -> ModelCard:
    """Returns the card as it was saved."""
    weights: dict[str, Tensor] = {}
    first_of: dict[Layer, nn.Module] = {}
    for prefix, network in zip(_prefixes(card), networks, strict=True):
        # Members often differ only in their heads, and a layer that they share is saved once.
        new = [layer for layer in network.layers if not _repeats(network, layer, first_of)]
        weights |= {prefix + name: tensor for name, tensor in network.saved_weights(new).items()}
    with filling(folder, last=CARD_FILE) as scratch:
        _write_weights(weights, scratch / WEIGHTS_FILE)
        seen.save(scratch)
        (familiar or Familiar()).save(scratch)
        checksums = {file.name: file_digest(file) for file in sorted(scratch.iterdir())}
        card = card.changed(checksums=checksums)
        card.save(scratch / CARD_FILE)
    for terms in card.licences:
        logging.getLogger("pcsearch").warning(terms)
    return card


def _write_weights(weights: dict[str, Tensor], file: Path) -> None:
    """A large encoder goes as it is held, without a copy. Its bfloat16 weights lose nothing."""
    is_large = sum(tensor.numel() for tensor in weights.values()) > _LARGE_PARAMETERS
    plain, storages = {}, set()
    for name, tensor in weights.items():
        dtype = torch.float32 if tensor.is_floating_point() and not is_large else tensor.dtype
        # safetensors refuses tensors that share their memory.
        is_shared = tensor.untyped_storage().data_ptr() in storages
        storages.add(tensor.untyped_storage().data_ptr())
        plain[name] = tensor.to("cpu", dtype, copy=is_shared).contiguous()
    # The library writes a private file, and moves that into place.
    file.touch()
    usual_mode = file.stat().st_mode
    try:
        save_file(plain, file)
    except SafetensorError as error:
        raise OSError(f"Cannot write the model's weights: {error}") from None
    file.chmod(usual_mode)


def read_card(folder: Path) -> ModelCard:
    if not (folder / CARD_FILE).is_file():
        raise InputError(
            f"{folder} is not a finished model: it has no {CARD_FILE}. Give a folder that "
            "`pcsearch train` or `pcsearch pretrain` wrote."
        )
    return ModelCard.load(folder / CARD_FILE)


def load_networks(folder: Path, card: ModelCard) -> list[NetworkModule]:
    """Each member of the model, on the CPU."""
    weights = _checked_weights(folder, card)
    builder, networks = Builder(None, to_be_loaded=True), []
    first_of: dict[Layer, nn.Module] = {}

    def load(layer: Layer, prefix: str) -> nn.Module:
        prefix += layer.saved_prefix
        earlier = first_of.get(layer)
        if earlier is not None and not any(prefix + key in weights for key in earlier.state_dict()):
            return earlier
        module = builder.build(layer)
        state = {key: weights[prefix + key] for key in module.state_dict()}
        module.load_state_dict(state, assign=layer.part_of is not None)
        first_of.setdefault(layer, module)
        return module

    misfit = InputError(
        f"The weights in {folder} do not fit its config. Restore both, or train again."
    )
    # A backbone's file can hold more of timm's model than the layers use, such as a last norm.
    expected = set()
    for prefix, member in zip(_prefixes(card), card.candidate.members, strict=True):
        layers = network_layers(member, len(card.classes))
        expected |= {f"{prefix}{layer.saved_prefix.partition('.')[0]}." for layer in layers}
        try:
            modules = [load(layer, prefix) for layer in layers]
        except (KeyError, RuntimeError):
            raise misfit from None
        networks.append(NetworkModule(layers, modules, member.preprocessing))
    if not all(name.startswith(tuple(expected)) for name in weights):
        raise misfit
    return networks


def verify_files(folder: Path, card: ModelCard) -> None:
    for name, checksum in (card.checksums or {}).items():
        file = folder / Path(name).name
        # The record of training images identifies them, so a model may be handed on without it.
        if file.is_file() and file_digest(file) != checksum:
            raise InputError(
                f"{file} is damaged, or is another model's: its checksum is not the one in "
                f"{CARD_FILE}. Copy the whole folder again, or train again."
            )


def fits(folder: Path, candidate: Candidate) -> bool:
    """Whether the weights in `folder` are those of this candidate's layers, its head apart."""

    def body(of: Candidate) -> list[object]:
        layers = [layer for layer in network_layers(of, 2) if not layer.head]
        return [(layer.name, layer.make, layer.arguments, layer.part_of) for layer in layers]

    pretrained = read_card(folder).candidate
    if pretrained.is_ensemble or candidate.is_ensemble:
        return False
    return body(pretrained) == body(candidate)


def require_fit(folder: Path, candidate: Candidate) -> None:
    if not fits(folder, candidate):
        raise InputError(
            f"The weights in {folder} are for {read_card(folder).candidate.network}, not for "
            f"{candidate.network}. Run `pcsearch pretrain` on this config."
        )


def starting_from(candidate: Candidate, folder: Path) -> Candidate:
    require_fit(folder, candidate)
    verify_files(folder, read_card(folder))
    record = Pretrained(path=str(folder.resolve()), sha256=file_digest(folder / WEIGHTS_FILE))
    return candidate.changed(pretrained=record)


def _repeats(network: NetworkModule, layer: Layer, first_of: dict[Layer, nn.Module]) -> bool:
    """Whether an earlier member has this layer with these weights. If not, it may be the first."""
    module = network.module_of(layer)
    if layer not in first_of:
        first_of[layer] = module
        return False
    if (first := first_of[layer]) is module:
        return True
    pairs = zip(first.state_dict().values(), module.state_dict().values(), strict=True)
    return all(torch.equal(one.float(), other.float()) for one, other in pairs)


def _checked_weights(folder: Path, card: ModelCard) -> dict[str, Tensor]:
    verify_files(folder, card)
    weights = read_state(folder / WEIGHTS_FILE)
    if card.checksums is None:
        for name, tensor in weights.items():
            if not tensor.isfinite().all():
                raise InputError(
                    f"{folder / WEIGHTS_FILE} is damaged: {name} is not finite. Copy it again, or "
                    "train again."
                )
    return weights


def _prefixes(card: ModelCard) -> list[str]:
    """The names of an ensemble's weights start with their member's number."""
    if card.candidate.is_ensemble:
        return [f"{number}." for number in range(len(card.candidate.members))]
    return [""]
