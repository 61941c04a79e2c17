"""Which column is the site, and where else one id may stand for several people."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from pcsearch.data import headings
from pcsearch.data.diseases import is_disease, is_healthy
from pcsearch.data.importing.draft import Draft
from pcsearch.data.importing.names import barcode_in
from pcsearch.data.importing.paths import own_paths
from pcsearch.data.source import Data
from pcsearch.data.text import folded, for_each, magnification, words_of

# The likeliest to matter first.
_SITES = (
    r"hospital|institut(e|ion)|cent(er|re|ro)|clinic|lab(oratory)?",
    r"site",
    r"scanner",
    r"batch",
)
_QUALIFIER = (
    r"id|no|nr|number|name|code|of|origin|tissue|source|medical|clinical|study|referring|treating|"
    r"contributing|submitting|recruiting|stain(ing)?|scan(ning)?|slide|model|vendor|type"
)
_ORGAN = re.compile(
    r"\b(adrenal|anus|appendix|bladder|bone|bowel|brain|breast|buccal|ca?ecum|cervi[xc]\w*|colon|"
    r"colorect\w*|duoden\w*|endometri\w*|o?esophag\w*|foreskin|gastric|gingiva|glans|head|ileum|"
    r"kidney|larynx|left|lips?|liver|lobe|lung|lymph|marrow|mouth|mucosa|neck|oral|ovar\w*|palate|"
    r"pancrea\w*|peni\w*|\w*pharynx|pleura|prostate|rect\w*|right|sigmoid|skin|spleen|stomach|"
    r"test[ie]s|thymus|thyroid|tongue|tonsil|uter\w*|vulva|primary|metasta\w*|distal|proximal)\b"
)
_TCGA_SITE = re.compile(r"TCGA-(\w\w)-", re.IGNORECASE)


def site_column(draft: Draft, data: Data) -> str | None:
    """The column that --site names, or one that is plainly a hospital, scanner or batch."""
    if data.site and data.site.lower() == "none":
        return None
    if data.site:
        return headings.require_column(draft.columns, data.site, option="--site")
    if draft.is_settled:
        return "site" if any(draft["site"]) else None
    stated = {column: draft[column] for column in draft.stated}
    if column := plain_site(stated.items()) or draft.found.get("site"):
        # An image with no row in the sheet still lies in its site's folder.
        in_paths = draft[draft.found.get("site", column)]
        draft.columns[column] = [a or b for a, b in zip(draft[column], in_paths, strict=True)]
        return column
    patients = draft.usual(headings.PATIENT, "patient")
    for column in filter(None, [draft.found.get("patient"), patients]):
        sources = for_each(_TCGA_SITE.match, draft[column])
        if all(sources):
            return draft.add_found("site", [match[1].upper() for match in sources if match])
    return None


def plain_site(columns: Iterable[tuple[str, Sequence[str]]]) -> str | None:
    """The column whose heading says that it is a site. One that holds organs is none."""
    present = dict(columns)
    for site in _SITES:
        for column, cells in present.items():
            words = words_of(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column))
            if not re.fullmatch(rf"(({_QUALIFIER}) )*({site})( ({_QUALIFIER}))*", words):
                continue
            values = set(cells) - {""}
            organs = sum(bool(_ORGAN.search(words_of(value))) for value in values)
            if values and not (site == "site" and 2 * organs >= len(values)):
                return column
    return None


def places_of(
    draft: Draft, ids: Sequence[str], site: str | None, classes: Collection[str], *, in_paths: bool
) -> list[str]:
    """For each image, the place within which its id is sure to name one person.

    That is its site, and for an id from the paths, the folders above the id.
    """
    sites = draft[site] if site else [""] * len(draft)
    paths = own_paths(draft) if in_paths else [""] * len(draft)
    rows = list(zip(ids, sites, (path.rpartition("/")[0] for path in paths), strict=True))
    above = {row: _folders_above(row[0], row[2]) for row in set(rows)}
    ids_by_class = defaultdict(set)
    for (name, _, _), folders in above.items():
        for folder in folders:
            if folded(folder) in classes or is_healthy(folder) or is_disease(folder):
                ids_by_class[folder].add(folded(name))
    # A patient may have images of two classes. Where most do, each class counts from 1 again.
    shared = [] if _mostly_shared(ids_by_class.values()) else list(ids_by_class)
    place = {}
    for row, folders in above.items():
        name, own_site, _ = row
        parts = dict.fromkeys([own_site, *(one for one in folders if one not in shared)])
        place[row] = "" if barcode_in(name) else "/".join(filter(None, parts))
    return [place[row] for row in rows]


def _folders_above(name: str, parent: str) -> list[str]:
    folders = []
    for folder in filter(None, parent.split("/")):
        if re.search(rf"(?<![^\W_]){re.escape(folded(name))}(?![^\W_])", folded(folder)):
            break
        if not magnification(folder):
            folders.append(folder)
    return folders


def _mostly_shared(ids_by_class: Iterable[set[str]]) -> bool:
    largest = sorted(ids_by_class, key=len)[-2:]
    return len(largest) == 2 and 2 * len(largest[0] & largest[1]) > len(largest[0])
