"""`--backbone`: a space with other backbones in place of its own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pcsearch.config.space import Space
from pcsearch.errors import InputError
from pcsearch.models.backbone.space import BackboneSpace
from pcsearch.models.encoders import listed_encoder
from pcsearch.models.hub import full_name, is_folder, is_timms_own

_AS_PUBLISHED = "published"


def with_backbones(space: Space, given: str | Sequence[str] | None) -> Space:
    """The first takes over the starts of the space's own first, and each other gets one start.

    `given` is a list, or one text with commas.
    """
    if given is None:
        return space
    words = given.split(",") if isinstance(given, str) else given
    names = list(
        dict.fromkeys(_as_a_space_names_it(word.strip()) for word in words if word.strip())
    )
    family = next(one for one in space.families if isinstance(one, BackboneSpace))
    if not names:
        raise InputError("--backbone needs a name. `pcsearch backbones` lists some.")
    if (own := family.backbones) is None:
        raise InputError("This space has no backbones to replace. Drop --space, or --backbone.")
    poolings = [pooling for pooling in own.pooling if pooling not in ("token", _AS_PUBLISHED)]
    choices = own.changed(names=names, pooling=[_AS_PUBLISHED, *poolings])
    # timm's own DINOv2 asks for 518 pixels, which takes five times as long and gains little.
    if not all(map(is_timms_own, names)):
        choices = choices.changed(size=["own"])

    starts: list[dict[str, Any]] = []
    anchors = []
    for number, start in enumerate(space.starts, start=1):
        if start.get("network") == own.names[0]:
            start = {key: value for key, value in start.items() if key != "size"}
            start["network"] = names[0]
            if not starts or start.get("pooling") == "token":
                start["pooling"] = _AS_PUBLISHED
        elif start.get("network") in own.names:
            continue
        starts.append(start)
        if number in space.anchors:
            anchors.append(len(starts))
    if not starts or starts[0].get("network") != names[0]:
        starts.insert(0, {"network": names[0], "pooling": _AS_PUBLISHED})
        anchors = [number + 1 for number in anchors]
    starts += [starts[0] | {"network": name} for name in names[1:]]
    families = [
        family.changed(backbones=choices) if one is family else one for one in space.families
    ]
    return space.changed(families=families, starts=starts, anchors=anchors)


def _as_a_space_names_it(word: str) -> str:
    encoder = listed_encoder(full_name(word))
    if encoder and "@" not in word:
        return encoder.name
    if is_folder(word) or (is_timms_own(word) and Path(word).is_dir()):
        return str(Path(word).expanduser().resolve())
    return full_name(word)
