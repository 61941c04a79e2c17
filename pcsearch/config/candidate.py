"""The Candidate: everything needed to train one model."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, SerializeAsAny, field_validator, model_validator

from pcsearch.config.documents import Document, Value
from pcsearch.config.family import Network, network_kinds
from pcsearch.config.preprocessing import TEST_FLIPS, Augmentation, Preprocessing
from pcsearch.config.recipe import Recipe
from pcsearch.config.task import Task
from pcsearch.errors import choices_hint

Seed = Annotated[int, Field(ge=0, lt=2**32)]
_PIXELS_A_PLACE = 32


class Ensemble(Network):
    """The mean of its members' probabilities, weighted by any `shares`.

    Each member has its own preprocessing and training.
    """

    kind: Literal["ensemble"] = "ensemble"
    members: tuple["Candidate", ...] = Field(min_length=2, max_length=16)
    shares: tuple[PositiveFloat, ...] | None = None

    @model_validator(mode="after")
    def _is_flat(self) -> Self:
        if self.shares is not None and len(self.shares) != len(self.members):
            raise ValueError("`shares` needs one number for each member")
        for member in self.members:
            if member.is_ensemble or member.decision:
                raise ValueError("a member is neither an ensemble nor has a `decision` of its own")
        return self

    @property
    def has_gradients(self) -> bool:
        return all(member.network.has_gradients for member in self.members)

    def licences(self) -> list[str]:
        return sorted({terms for member in self.members for terms in member.network.licences()})

    def check(self, candidate: "Candidate") -> None:
        members_keys = ("training", "augmentation", "pretrained", "class_weights", "test_flips")
        has_some = any(getattr(candidate, key) for key in members_keys)
        if has_some or candidate.preprocessing != Preprocessing():
            raise ValueError("an ensemble takes `training: null`; its members hold the rest")

    def __str__(self) -> str:
        names = dict.fromkeys(str(member.network) for member in self.members)
        return f"an ensemble of {', '.join(names)}"


class Pretrained(Value):
    """A folder written by `pcsearch pretrain`."""

    path: str
    sha256: str


class Decision(Value):
    """A calibration from out-of-fold predictions. A trained model applies it, and `cv` does not.

    `temperature` divides the log-probabilities. A sample is then called `positive` from
    `threshold` on, if it is of the task's own unit.
    """

    temperature: float = Field(default=1.0, gt=0)
    positive: str | None = None
    threshold: float | None = Field(default=None, ge=0, le=1)

    @model_validator(mode="after")
    def _threshold_has_a_class(self) -> Self:
        if (self.threshold is None) != (self.positive is None):
            raise ValueError("`threshold` and `positive` go together")
        return self

    def rule(self) -> str | None:
        """The threshold in words, if there is one."""
        if self.threshold is None:
            return None
        return f"The answer is {self.positive} from a probability of {self.threshold:.3g} on."


class Candidate(Document):
    network: SerializeAsAny[Network]
    preprocessing: Preprocessing = Field(default_factory=Preprocessing)
    augmentation: Augmentation | None = None
    training: Recipe | None
    class_weights: bool = False
    test_flips: bool = False
    pretrained: Pretrained | None = None
    decision: Decision | None = None
    seed: Seed = 0
    task: Task | None = None

    @field_validator("network", mode="before")
    @classmethod
    def _as_its_kind(cls, content: Any) -> Any:
        if not isinstance(content, Mapping):
            return content
        kinds, kind = network_kinds(), str(content.get("kind"))
        if kind not in kinds:
            raise ValueError(f"`kind` is {content.get('kind')!r}. {choices_hint(kind, kinds)}")
        return kinds[kind].model_validate(content)

    @model_validator(mode="after")
    def _suits_its_network(self) -> Self:
        self.network.check(self)
        if self.training and self.training.crop < 1 and not self.network.takes_crops:
            raise ValueError("`crop` is for hybrids of D, M and T stages")
        if self.is_solved and self.augmentation and not self.augmentation.views:
            raise ValueError("with `training: null`, augmentation needs a number of `views`")
        return self

    @property
    def is_ensemble(self) -> bool:
        return isinstance(self.network, Ensemble)

    @property
    def is_solved(self) -> bool:
        """Whether a solver fits its head, and nothing else is trained."""
        return self.training is None and self.network.solver is not None

    @property
    def members(self) -> tuple["Candidate", ...]:
        """What is trained: itself, or an ensemble's members with its seed."""
        if isinstance(self.network, Ensemble):
            return tuple(member.changed(seed=self.seed) for member in self.network.members)
        return (self,)

    @property
    def shares(self) -> list[float]:
        """Each member's share of a prediction. They add up to one."""
        shares = [1.0] * len(self.members)
        if isinstance(self.network, Ensemble) and self.network.shares:
            shares = list(self.network.shares)
        return [share / sum(shares) for share in shares]

    @property
    def crop(self) -> float:
        """The recipe's, rounded to whole places of a hybrid's last map, and at least two."""
        if self.training is None or self.training.crop == 1:
            return 1.0
        places = self.preprocessing.size // _PIXELS_A_PLACE
        return max(2, round(places * self.training.crop)) / places

    @property
    def scored_flips(self) -> int:
        """How many flips of an image a prediction averages, counting the image as it is."""
        return TEST_FLIPS if self.test_flips else 1
