"""The question that a config was chosen to answer, so that it is not trained for another."""

from pydantic import Field

from pcsearch.config.documents import Value

Merges = dict[str, tuple[str, ...]]  # from a class to the user's labels that it stands for


class Task(Value):
    """`label` is the column that was predicted, and `positive` the disease class.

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
