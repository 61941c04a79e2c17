"""The question that a config was chosen to answer, so that it is not trained for another."""

from pcsearch.config.documents import Value


class Task(Value):
    """`label` is the column that was predicted, and `positive` the disease class.

    If the study drew a test set, `locked` and `searched` hold the digests of its two sides.
    """

    label: str | None
    classes: tuple[str, ...]
    positive: str | None = None
    locked: tuple[str, ...] = ()
    searched: tuple[str, ...] = ()
