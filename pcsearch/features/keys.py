"""Naming features by everything that they depend on, in the same way in every process."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pcsearch.config.layers import MAIN, Layer
from pcsearch.config.preprocessing import Preprocessing

# Raise it whenever decoding, a transform or a layer would give other values than before.
FEATURES_VERSION = 2


@dataclass(frozen=True, eq=False)
class FrozenPart:
    """A candidate's preprocessing and first layers, and the values that the rest reads of them.

    `keys[depth]` names each value as it stands after that many layers.
    """

    preprocessing: Preprocessing
    layers: Sequence[Layer]
    outputs: Sequence[str]
    keys: list[dict[str, str]]


def value_keys(
    preprocessing: Preprocessing,
    layers: Sequence[Layer],
    *,
    arithmetic: str,
    checksum: Callable[[str], str],
) -> list[dict[str, str]]:
    """A value's key is a digest of its layer and of the keys of what that layer reads.

    So two networks share a key exactly as far as they compute the same thing.
    """
    keys = [{MAIN: digest_of(FEATURES_VERSION, arithmetic, preprocessing.model_dump_json())}]
    for layer in layers:
        inputs = [keys[-1][name] for name in layer.reads]
        weights = (checksum(layer.origin.weights), layer.origin.prefix) if layer.origin else None
        whole = layer.part_of.arguments if layer.part_of else None
        maker = (layer.make.__module__, getattr(layer.make, "__qualname__", layer.name))
        key = digest_of(inputs, maker, layer.arguments, whole, weights, layer.exact)
        keys.append(keys[-1] | {layer.writes: key})
    return keys


def digest_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
