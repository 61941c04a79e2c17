"""How large the tissue is in a set of images, as far as their tables and paths say."""

from collections.abc import Sequence
from typing import Self

from pcsearch.config.documents import Value
from pcsearch.data.cohort import Cohort
from pcsearch.data.headings import RESOLUTION
from pcsearch.data.text import number_in

# Scanners of one nominal magnification differ by up to about this factor.
_ALIKE = 1.2


class Scale(Value):
    """`mpp` are micrometres a pixel, and `fields` the widths of images in micrometres.

    Each lists the values that occur, and is empty where nothing is known.
    """

    magnifications: tuple[str, ...] = ()
    mpp: tuple[float, ...] = ()
    fields: tuple[float, ...] = ()

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        widths = [image.size[0] for image in cohort.images]
        pairs = set(zip(cohort.cells_named(RESOLUTION), widths, strict=True))
        known = [(mpp, width) for cell, width in pairs if (mpp := number_in(cell))]
        return cls(
            magnifications=tuple(sorted(set(cohort.magnifications) - {""})),
            mpp=tuple(sorted({round(mpp, 3) for mpp, _ in known})),
            fields=tuple(sorted({float(f"{mpp * width:.2g}") for mpp, width in known})),
        )

    def differs(self, magnification: str, resolution: str, width: int) -> str:
        """How an image with these cells differs, in a few words. Empty if it may be alike."""
        if self.mpp and (mpp := number_in(resolution)):
            if not _near(mpp, self.mpp):
                return "other resolution"
            # An image is squeezed to the network's size, so a wider one shows smaller cells.
            return "" if _near(mpp * width, self.fields) else "other field size"
        if self.magnifications and magnification and magnification not in self.magnifications:
            return "other magnification"
        return ""

    def __str__(self) -> str:
        if not self.mpp:
            return " and ".join(self.magnifications)
        return f"{_span(self.mpp)} µm a pixel, in fields about {_span(self.fields)} µm wide"


def _near(value: float, known: Sequence[float]) -> bool:
    return any(1 / _ALIKE <= value / one <= _ALIKE for one in known)


def _span(values: Sequence[float]) -> str:
    return f"{values[0]:g}" if len(values) == 1 else f"{values[0]:g} to {values[-1]:g}"
