"""What a check found, as a study keeps it, so that results can be read without the images."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

from pydantic import Field

from pcsearch.config.documents import Value
from pcsearch.data.checks.shortcuts import Shortcut
from pcsearch.data.cohort import Cohort, IdRole, leading_role
from pcsearch.data.headings import noun_for


class Census(Value):
    """Counts and headings of the images outside the test set. `locked` counts those inside it.

    `id_role` says what the values of `id_column` are, and `sample_ids` holds each sample's.
    `glass` lists the samples that are one image with no tissue.
    """

    images: int
    classes: dict[str, int]
    label_column: str | None = None
    unit: str | None = None
    id_role: IdRole | None = None
    id_column: str | None = None
    sample_ids: list[str] = Field(default_factory=list, repr=False)
    glass: Sequence[int] = Field(default=(), repr=False)
    group_column: str | None
    groups: int
    copies: int = 0
    magnifications: dict[str, int]
    sizes: dict[str, int]
    own_folds: bool = False
    locked: int = 0
    left_out: list[str] = Field(default_factory=list)
    problems: list[str] = Field(default_factory=list)
    shortcuts: Sequence[Shortcut] = ()

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        sizes = Counter("{}x{}".format(*image.size) for image in cohort.images)
        return cls(
            images=len(cohort),
            classes=cohort.class_counts,
            label_column=cohort.label_column,
            unit=cohort.unit,
            id_role=leading_role(cohort.roles),
            id_column=cohort.id_column,
            sample_ids=cohort.of_samples(cohort.id_column),
            glass=cohort.glass_samples,
            group_column=cohort.group_column,
            groups=len(set(cohort.groups.tolist())),
            magnifications=dict(sorted(Counter(filter(None, cohort.magnifications)).items())),
            sizes=dict(sizes.most_common()),
        )

    @property
    def has_patients(self) -> bool:
        return self.id_role == "patient"

    @property
    def id_noun(self) -> str:
        """What the images are known to be from: a 'patient', a 'slide' or a 'group'."""
        return self.id_role or "image"

    @property
    def sample_noun(self) -> str:
        return self.id_noun if self.unit and self.unit == self.id_column else noun_for(self.unit)
