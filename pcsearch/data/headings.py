"""What a column's heading means."""

import re
from collections.abc import Iterable, Sequence

from pcsearch.data.text import folded, magnification, value_key
from pcsearch.errors import InputError, choices_hint

# Each name is a regular expression for a heading's key.
IMAGE = ("image", "imagepath", "path", "filepath", "file", "filename", "imagefile", "img")
LABEL = ("label", "class", "diagnosis", "category", "target")
PATIENT = (
    *("patient", "paciente", "mrn", "medicalrecord", "prontu[aá]rio", "(pt|pat|p|subj)id", "ptno"),
    *("(nhs|hospital|chart)(no|number)", "subject", "participant", "donor", "bcrpatientbarcode"),
)
CASE = ("case", "accession")
SPECIMEN = ("specimen", "(tissue)?sample", "sampid", "biopsy", "block", "lesion")
SLIDE = ("slide", "wsi")
GROUP = ("group",)
# Broadest first.
ID_KINDS = {"patient": PATIENT, "case": CASE, "specimen": SPECIMEN, "slide": SLIDE, "group": GROUP}
# What an image was cut or copied from. It holds images together, but is no patient.
SOURCE = ("(source|original|parent)(tile|image|file)",)
MAGNIFICATION = ("magnification", "mag")
RESOLUTION = ("mpp", "micronsperpixel")
TILE = ("x", "y", *RESOLUTION)  # where on its slide a tile was cut
SPLIT = ("split", "(data)?set", "subset", "partition", "(data|traintest)split", "usage")
FOLD = ("fold", "(k|cv)fold")
# What is added to a heading that another column has too.
_RENAMED = re.compile(r"^(clinical|input) | in path$")


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", folded(heading))


def find_column(headings: Iterable[str], names: Sequence[str]) -> str | None:
    """The column with the earliest of these conventional names; 'Patient ID' is 'patient'."""
    keys = {heading: heading_key(heading) for heading in headings}
    for name in names:
        for heading, key in keys.items():
            if re.fullmatch(rf"{name}(id|no|nr|num|number|name|code)?", key):
                return heading
    return None


def is_named(heading: str, names: Sequence[str]) -> bool:
    return find_column([heading], names) is not None


def id_kind(heading: str) -> str | None:
    """'patient' for 'MRN', and 'slide' for 'WSI'. None for a heading that names no kind of id."""
    plain = _RENAMED.sub("", heading)
    return next((kind for kind, names in ID_KINDS.items() if is_named(plain, names)), None)


def noun_for(heading: str | None) -> str:
    """What one value of this column of ids is called in a sentence."""
    return "image" if heading is None else id_kind(heading) or "group"


def match_column(headings: Iterable[str], name: str) -> str | None:
    """The column that a user means by this name, whatever its case and punctuation."""
    present = list(headings)
    for spelling in (folded, heading_key):
        for heading in present:
            if spelling(heading) == spelling(name):
                return heading
    return find_column(present, [heading_key(name)]) if id_kind(name) else None


def require_column(headings: Iterable[str], name: str, *, option: str) -> str:
    present = list(headings)
    if heading := match_column(present, name):
        return heading
    raise InputError(f"{option}: there is no column {name!r}. {choices_hint(name, present)}")


def cell_key(heading: str, cell: str) -> str:
    """A cell's plain spelling. Under a heading for magnifications, '40' is '40x'."""
    key = value_key(cell)
    return (is_named(heading, MAGNIFICATION) and magnification(f"{key}x")) or key
