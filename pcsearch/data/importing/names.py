"""The ids in the file names that well-known data sets and tools write."""

import re

_ANYWHERE = (
    r"(?P<patient>TCGA-[0-9A-Z]{2}-[0-9A-Z]{4})(?![0-9A-Z])",
    r"(?P<patient>GTEX-[0-9A-Z]{4,5})(?![0-9A-Z])",
    r"(?P<patient>C3[LN]-\d{5})",  # CPTAC
    r"SOB_[BM]_[A-Z]+[-_](?P<patient>\d\d-\d+[A-Z]*)",  # BreakHis
)
_IN_THE_FILE_NAME = (
    r"^SOB_.*-(?P<magnification>40|100|200|400)-\d+",
    r"^(?P<patient>\d+)_idx\d+_x\d+_y\d+",  # IDC
    r"^UID_(?P<patient>H?\d+)_\d+_\d+_",  # C-NMC
    r"(?<![a-z])(?P<patient>patient[ _-]?\d+)",
    r"(?<![a-z])(?P<patient>subject[ _-]?\d+)",
    r"^(?P<slide>.+?) ?\[(?:d=[\d.]+,)?x=\d+,y=\d+,w=\d+,h=\d+",  # QuPath's tiles
    r"^(?P<slide>.+?)[ _]\([\d.]+, ?\d+, ?\d+, ?\d+, ?\d+\)",  # QuPath's regions
    r"^(?P<slide>.*\d.*?)[ _-]x[=_-]?\d+[ _,-]y[=_-]?\d+",
    r"(?<![a-z])(?P<case>case[ _-]?\d+)[ _-]\w",
    r"(?<![a-z])(?P<slide>slide[ _-]?\d+)[ _-]\w",
    r"^(?P<source>.+)\.rf\.[0-9a-z]{20,}\.",  # Roboflow's altered copies
)
_PATH_PATTERNS = [re.compile(pattern, re.IGNORECASE) for pattern in _ANYWHERE]
_FILE_PATTERNS = [re.compile(pattern, re.IGNORECASE) for pattern in _IN_THE_FILE_NAME]


def barcode_in(text: str) -> str:
    """The patient in a barcode of TCGA, GTEx, CPTAC or BreakHis, or else ''."""
    for pattern in _PATH_PATTERNS:
        if matches := pattern.findall(text):
            return str(matches[-1])
    return ""


def ids_in(path: str) -> dict[str, str]:
    ids = {}
    if patient := barcode_in(path):
        ids["patient"] = patient
    file = path.rpartition("/")[2]
    for pattern in _FILE_PATTERNS:
        if match := pattern.search(file):
            ids = match.groupdict() | ids
    return ids
