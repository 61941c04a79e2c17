"""Encoders that were trained on tissue, and what their files do not say of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pcsearch.config.preprocessing import Preprocessing, Scaling

_IMAGENET = Scaling(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
_HALVES = Scaling(mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))
_BIOPTIMUS = Scaling(mean=(0.707223, 0.578729, 0.703617), std=(0.211883, 0.230117, 0.177517))
_LUNIT = Scaling(
    mean=(0.70322989, 0.53606487, 0.66096631), std=(0.21716536, 0.26081574, 0.20723464)
)
_LAYER_SCALE = {"init_values": 1e-5}
_SWIGLU = _LAYER_SCALE | {"mlp_layer": "SwiGLUPacked", "act_layer": "silu"}
_NO_DERIVATIVES = "CC-BY-NC-ND-4.0"
_ALLOW_COMMERCE = ("Apache-2.0", "MIT")
_KAIKO = "kaiko_ai_towards_large_pathology_fms"


@dataclass(frozen=True)
class Encoder:
    """`arguments` go to timm, beside those of the repository's own config.

    Its published embedding is the class token, `with_patch_mean` after it or alone.
    """

    name: str
    repository: str
    million_parameters: int
    licence: str
    gated: bool
    scaling: Scaling = field(default_factory=lambda: _IMAGENET)
    arguments: Mapping[str, bool | int | float | str] = field(default_factory=dict)
    with_patch_mean: bool = False
    size: int = 224
    microns_per_pixel: float = 0.5
    real_weights_run: bool = False
    research_only: bool = False

    @property
    def page(self) -> str:
        return f"https://huggingface.co/{self.repository}"

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(size=self.size, normalise=self.scaling)

    @property
    def non_commercial(self) -> bool:
        return self.research_only or self.licence not in _ALLOW_COMMERCE

    @property
    def may_be_passed_on(self) -> bool:
        """The makers who chose this licence also have each user promise not to pass on a copy."""
        return self.licence != _NO_DERIVATIVES

    def terms(self) -> str:
        use = ", for non-commercial use only" if self.non_commercial else ""
        if self.research_only:
            use = ", for research only"
        sharing = "Whoever gets a model that holds them is bound by the same terms."
        if not self.may_be_passed_on:
            sharing = "Do not pass on a model that holds them: each user needs their own access."
        licence = f"licensed under {self.licence}{use}"
        return f"The weights of {self.name} are {licence} ({self.page}). {sharing}"


ENCODERS = (
    Encoder("uni", "MahmoodLab/UNI", 303, _NO_DERIVATIVES, gated=True, arguments=_LAYER_SCALE),
    Encoder(
        "uni2",
        "MahmoodLab/UNI2-h",
        681,
        _NO_DERIVATIVES,
        gated=True,
        arguments=_SWIGLU
        | {"depth": 24, "num_heads": 24, "embed_dim": 1536, "mlp_ratio": 5.33334}
        | {"patch_size": 14, "reg_tokens": 8, "no_embed_class": True},
    ),
    Encoder(
        "virchow",
        "paige-ai/Virchow",
        631,
        "Apache-2.0",
        gated=True,
        arguments=_SWIGLU | {"mlp_ratio": 5.3375},
        with_patch_mean=True,
    ),
    Encoder(
        "virchow2",
        "paige-ai/Virchow2",
        631,
        _NO_DERIVATIVES,
        gated=True,
        arguments=_SWIGLU | {"mlp_ratio": 5.3375, "reg_tokens": 4},
        with_patch_mean=True,
    ),
    Encoder(
        "gigapath",
        "prov-gigapath/prov-gigapath",
        1135,
        "Apache-2.0",
        gated=True,
        research_only=True,
        arguments={"patch_size": 16},
    ),
    Encoder("h-optimus-0", "bioptimus/H-optimus-0", 1135, "Apache-2.0", True, _BIOPTIMUS),
    Encoder("h0-mini", "bioptimus/H0-mini", 86, _NO_DERIVATIVES, True, _BIOPTIMUS, _SWIGLU),
    Encoder("phikon", "owkin/phikon", 86, "Owkin non-commercial", gated=False),
    Encoder("phikon-v2", "owkin/phikon-v2", 303, "Owkin non-commercial", gated=False),
    Encoder("midnight", "kaiko-ai/midnight", 1136, "MIT", False, _HALVES, with_patch_mean=True),
    Encoder(
        "kaiko-s16",
        f"1aurent/vit_small_patch16_224.{_KAIKO}",
        22,
        "Kaiko non-commercial",
        gated=False,
        scaling=_HALVES,
    ),
    Encoder(
        "kaiko-b8",
        f"1aurent/vit_base_patch8_224.{_KAIKO}",
        86,
        "Kaiko non-commercial",
        gated=False,
        scaling=_HALVES,
    ),
    Encoder(
        "lunit-s16",
        "1aurent/vit_small_patch16_224.lunit_dino",
        22,
        "Lunit non-commercial",
        gated=False,
        scaling=_LUNIT,
    ),
)


def listed_encoder(name: str) -> Encoder | None:
    """The encoder with our name or this hf-hub:OWNER/NAME, at any @revision, in any letter case."""
    wanted = name.partition("@")[0].casefold()
    for encoder in ENCODERS:
        if wanted in (encoder.name, f"hf-hub:{encoder.repository}".casefold()):
            return encoder
    return None
