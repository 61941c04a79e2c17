"""What a table's column names, cells and class names mean."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from pcsearch.data.source import folded
from pcsearch.errors import InputError, choices_hint

Row = dict[str, str]
HANDFUL = 5  # so few values are sexes, sites or batches, and not patients

# Each name is a regular expression for a column's key.
IMAGE = ("image", "imagepath", "path", "filepath", "file", "filename", "imagefile", "img")
LABEL = ("label", "class", "diagnosis", "category", "target")
PATIENT = (
    *("patient", "paciente", "mrn", "medicalrecord", "prontu[aá]rio", "(pt|pat|p)id", "ptno"),
    *("(nhs|hospital|chart)(no|number)", "subject", "participant", "donor"),
)
SLIDE = ("slide", "wsi")
# Broadest first: a patient's slides must not be split either.
GROUP = (*PATIENT, "case", "accession", *SLIDE, "group")
# What an image was cut or copied from. It holds images together, but is no patient.
SOURCE = ("(source|original|parent)(tile|image|file)",)
MAGNIFICATION = ("magnification", "mag")
RESOLUTION = ("mpp", "micronsperpixel")
TILE = ("x", "y", *RESOLUTION)  # where on its slide a tile was cut
SPLIT = ("split", "(data)?set", "subset", "partition", "(data|traintest)split", "usage")
FOLD = ("fold", "(k|cv)fold")

_MAGNIFICATION_VALUE = re.compile(r"(?:x ?(\d+(?:\.\d+)?)|(\d+(?:\.\d+)?) ?[x×])")
_SPREADSHEET_ERROR = re.compile(r"#[^\W\d_][\w/¡ ]*[!?]|#n/[adv]|#nv|#{3,}|err:\d{3}")
_MISSING_WORDS = ("na", "n/a", "n.a.", "nan", "<na>", "null", "-", "--", "–", "—", "?", ".")
_CANCER = r"c[aâá]ncer|carcinoma|malignan"
_DISEASE = rf"{_CANCER}|tumou?r|\bo?scc\b|abnormal|disease"
_RULED_OUT = re.compile(
    r"\b(?:non|not?|without|free of|negative for|no evidence of|no residual) ?"
    rf"(?:(?:adeno)?(?:{_DISEASE})|neoplas)\w*"
    rf"|(?:{_DISEASE})\w*? ?(?:free|negative|neg|absent)\b"
)
_HEALTHY = re.compile(r"(?<!non )(?<!not )\b(?:normal|benign|healthy|controls?\b)")
_NEGATIVE = re.compile(r"no|non|neg|negativ[eo]s?")
_POSITIVE = re.compile(r"pos|positiv[eo]s?")
_FLAGS = {
    **dict.fromkeys(("1", "true", "yes", "y", "x"), True),
    **dict.fromkeys(("0", "false", "no", "n", ""), False),
}


def column_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", folded(name))


def find_column(columns: Iterable[str], names: Sequence[str]) -> str | None:
    """The column with the earliest of these conventional names; 'Patient ID' is 'patient'."""
    keys = {column: column_key(column) for column in columns}
    for name in names:
        for column, key in keys.items():
            if re.fullmatch(rf"{name}(id|no|nr|num|number|name|code)?", key):
                return column
    return None


def is_named(column: str, names: Sequence[str]) -> bool:
    return find_column([column], names) is not None


def match_column(columns: Iterable[str], name: str) -> str | None:
    """The column that a user means by this name, whatever its case and punctuation."""
    present = list(columns)
    for spelling in (folded, column_key):
        for column in present:
            if spelling(column) == spelling(name):
                return column
    return None


def find_meant(columns: Iterable[str], name: str) -> str | None:
    """As `match_column`, but 'patient' also finds 'MRN' or 'case', and 'slide' finds 'WSI'."""
    present = list(columns)
    if column := match_column(present, name) or find_column(present, [column_key(name)]):
        return column
    if is_named(name, (*PATIENT, "case")):
        return find_column(present, (*PATIENT, "case", "accession"))
    return find_column(present, SLIDE) if is_named(name, SLIDE) else None


def noun_for(column: str | None) -> str:
    """What one value of this column of ids is called in a sentence."""
    if column is None:
        return "image"
    for noun, names in (("patient", PATIENT), ("case", ("case", "accession")), ("slide", SLIDE)):
        if is_named(column, names):
            return noun
    return "group"


def require_column(columns: Iterable[str], name: str, *, option: str) -> str:
    present = list(columns)
    if column := match_column(present, name):
        return column
    raise InputError(f"{option}: there is no column {name!r}. {choices_hint(name, present)}")


def magnification(text: str) -> str | None:
    """'40X', 'x40' and '40 ×' as '40x'; None for other text."""
    match = _MAGNIFICATION_VALUE.fullmatch(folded(text))
    return f"{match[1] or match[2]}x" if match else None


def resolution(text: str) -> float | None:
    """Micrometres a pixel, from a cell such as '0.5' or '0,5'."""
    if re.fullmatch(r"\d*[.,]?\d+", text):
        return float(text.replace(",", ".")) or None
    return None


def cell_key(column: str, value: str) -> str:
    """The form in which two spellings of one of this column's values are equal."""
    return cell_keys(column, [value])[0]


def cell_keys(column: str, values: Sequence[str]) -> list[str]:
    key_of = _magnification_key if is_named(column, MAGNIFICATION) else _plain_key
    keys = {value: key_of(value) for value in set(values)}
    return [keys[value] for value in values]


def keys_in(rows: Sequence[Row], column: str) -> list[str]:
    return cell_keys(column, [row[column] for row in rows])


def commonest_spellings(column: str, values: Sequence[str]) -> list[str]:
    counts = Counter(values)
    keys = {value: cell_key(column, value) for value in counts}
    spelling = {keys[value]: value for value in sorted(counts, key=lambda v: (counts[v], v))}
    return [spelling[keys[value]] for value in values]


def is_spreadsheet_error(cell: str) -> bool:
    """'#REF!', '#N/A' and the like."""
    return _SPREADSHEET_ERROR.fullmatch(cell.casefold()) is not None


def means_missing(cell: str) -> bool:
    return not cell or cell.casefold() in _MISSING_WORDS or is_spreadsheet_error(cell)


def flags_in(rows: Sequence[Row], column: str) -> list[bool] | None:
    """The column as yes and no, if that is all that it holds."""
    keys = keys_in(rows, column)
    return [_FLAGS[key] for key in keys] if set(keys) <= _FLAGS.keys() else None


def with_every_column(rows: Sequence[Row]) -> list[Row]:
    """The rows, each with an empty cell for the columns that only others have."""
    blank = {column: "" for row in rows for column in row}
    return [blank | row for row in rows]


def is_healthy(name: str) -> bool:
    words = words_of(name)
    rest = _RULED_OUT.sub("", words)
    if re.search(_CANCER, rest):
        return False
    return rest != words or bool(_HEALTHY.search(words) or _NEGATIVE.fullmatch(words))


def is_disease(name: str) -> bool:
    words = words_of(name)
    if _RULED_OUT.search(words) or _HEALTHY.search(words):
        return False
    return bool(re.search(_DISEASE, words) or _POSITIVE.fullmatch(words))


def disease_class(classes: Sequence[str]) -> str | None:
    """Of two classes, the one that is plainly the disease."""
    if len(classes) != 2:
        return None
    for name, other in (classes, classes[::-1]):
        if is_disease(name) and is_healthy(other):
            return name
    return None


def words_of(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", folded(name)))


def _plain_key(value: str) -> str:
    return re.sub(r"^(\d+)\.0+$", r"\1", folded(value))


def _magnification_key(value: str) -> str:
    return magnification(value) or magnification(_plain_key(value) + "x") or folded(value)
