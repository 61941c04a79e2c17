"""What a family of networks gives the rest of the program, and finding the families.

Each folder in `models/` is one family. It subclasses `Network` for its config and, if it can be
searched, `FamilySpace` for its keys in a search space. Importing the folder registers both, and
must not import torch.
"""

import pkgutil
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

from pcsearch.config.dimensions import Dimensions, Params
from pcsearch.config.documents import Value
from pcsearch.config.layers import Layer
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.config.recipe import Solver

if TYPE_CHECKING:
    from pcsearch.config.candidate import Candidate
    from pcsearch.config.space import Budget

FAMILIES_PACKAGE = "pcsearch.models"
Pick = Callable[[str], Any]  # from a dimension's name to its value


class Network(Value):
    """A subclass names itself with `kind: Literal[...]`, and `str()` gives a network's name."""

    kind: str

    def layers(self, preprocessing: Preprocessing, classes: int) -> list[Layer]:
        """The layers from scaled pixels to scores. A bag's mean is added unless one pools it."""
        raise NotImplementedError

    @property
    def solver(self) -> Solver | None:
        """What fits its head: alone, or before and after a candidate's `training`."""
        return None

    @property
    def takes_crops(self) -> bool:
        """Whether it can train on a part of a map."""
        return False

    @property
    def has_gradients(self) -> bool:
        return True

    def check(self, candidate: "Candidate") -> None:
        """Raise ValueError if the rest of the candidate does not suit this network."""
        if candidate.training is None and self.solver is None:
            raise ValueError("a neural network needs a `training` section")
        if candidate.preprocessing.tiles > 1:
            raise ValueError("`tiles` needs a backbone with no `top`")
        if candidate.preprocessing.size % 32:
            raise ValueError("this network needs a `size` that is a multiple of 32")

    def stages(self) -> tuple[str, str]:
        """Its row and column in the report's table of what was searched."""
        return self.kind, "none"

    @property
    def frozen_body(self) -> Hashable | None:
        """Equal for networks that, left frozen, differ only in a head and can share one pass."""
        return None

    def licences(self) -> list[str]:
        """A sentence on the terms of each set of pre-trained weights whose terms we know."""
        return []

    def methods(self) -> list[str]:
        """Sentences for a paper, beyond its name and its recipe."""
        return []

    def as_params(self) -> Params:
        """Its values of the dimensions that name a network, for showing it among the trials."""
        return {"network": "other", "stage2": "other", "stage3": "other"}

    def __str__(self) -> str:
        return self.kind


@dataclass(frozen=True)
class Design:
    """A family's part of a candidate. `prefix` marks its own CLAHE and augmentation dimensions.

    Unless it `trains`, the network's solver is all that fits it.
    """

    network: Network
    preprocessing: Preprocessing
    prefix: str = ""
    trains: bool = True


class FamilySpace(Value):
    """Its fields are top-level keys of a search space. Give them defaults that turn it off."""

    def networks(self) -> list[str]:
        """Its choices of the dimension `network`."""
        raise NotImplementedError

    def dimensions(self, budget: "Budget | None") -> Dimensions:
        """The values to try. Without a budget, they are all that any effort could try."""
        raise NotImplementedError

    def design(self, name: str, value: Pick, *, size: int, weights: Path | None) -> Design:
        """`size` is the space's `image_size`, and `weights` stands in for the model hub."""
        raise NotImplementedError

    def weight_names(self, weights: Path | None) -> list[str]:
        """The pre-trained models that its networks start from."""
        return []

    def openings(self) -> list[Params]:
        """The kinds of network that the first trials take in turn."""
        return [{"network": name} for name in self.networks()]

    def for_images_of(self, side: int) -> Self:
        """The space, less what images of this many pixels a side are too small for."""
        return self

    def read_from(self, folder: Path) -> tuple[Self, dict[str, str]]:
        """Checked and made ready after reading a user's file there, and any networks renamed."""
        return self, {}


def network_kinds() -> dict[str, type[Network]]:
    _import_families()
    return {
        kind: subclass
        for subclass in _subclasses(Network)
        for kind in get_args(subclass.model_fields["kind"].annotation)
    }


def family_spaces() -> list[type[FamilySpace]]:
    """The papers' hybrids come first, and so do their networks among the choices."""
    _import_families()
    return sorted(_subclasses(FamilySpace), key=lambda family: "hybrids" not in family.model_fields)


@cache
def _import_families() -> None:
    for module in pkgutil.iter_modules(import_module(FAMILIES_PACKAGE).__path__):
        if module.ispkg:
            import_module(f"{FAMILIES_PACKAGE}.{module.name}")


def _subclasses(base: Any) -> Iterator[Any]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
