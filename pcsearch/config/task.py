"""The question that a config was chosen to answer, so that it is not trained for another."""

from collections.abc import Iterable

from pydantic import Field

from pcsearch.config.documents import Value

Merges = dict[str, tuple[str, ...]]  # from a class to the user's labels that it stands for


class Task(Value):
    """What is predicted: the column `label`, its classes, and the disease among them.

    `unit` is the column, such as the patient, whose images got one answer together.

    If the study drew a test set, `locked` and `searched` hold the digests of its two sides.
    """

    label: str | None
    classes: tuple[str, ...]
    positive: str | None = None
    merge: Merges = Field(default_factory=dict)
    unit: str | None = None
    locked: tuple[str, ...] = ()
    searched: tuple[str, ...] = ()

    def has_classes(self, classes: Iterable[str]) -> bool:
        return set(map(str.casefold, self.classes)) == set(map(str.casefold, classes))
