"""`--unit`: the images that share one label and get one answer, such as a patient's."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pcsearch.data.grouping import Groups
from pcsearch.data.ids import id_key
from pcsearch.data.problems import Problems
from pcsearch.data.reading import columns
from pcsearch.data.reading.columns import Row
from pcsearch.data.reading.manifest import Manifest
from pcsearch.data.splitting.splits import join_groups
from pcsearch.errors import count_of, listing


def find_units(
    rows: Sequence[Row], manifest: Manifest, groups: Groups, problems: Problems
) -> tuple[list[str], Groups]:
    """Each image's unit by name, and the groups once no unit spans two of them."""
    column = manifest.unit
    assert column is not None
    cells = [row[column] for row in rows]
    if empty := [row["image"] for row in rows if columns.means_missing(row[column])]:
        problems.error(f"--unit: fill in {column!r} for {count_of(len(empty), 'image')}:", empty)
    patients = manifest.grouping.column
    owners = None
    if patients and columns.is_named(patients, (*columns.PATIENT, "case")):
        owners = [row[patients] for row in rows]
    names = unit_names(column, cells, owners)
    labels: dict[str, dict[str, str]] = defaultdict(dict)
    for name, row, key in zip(names, rows, columns.keys_in(rows, manifest.label), strict=True):
        labels[name][key] = row[manifest.label]
    if mixed := [
        f"{name}: {listing(own.values())}" for name, own in labels.items() if len(own) > 1
    ]:
        noun = columns.noun_for(column)
        problems.error(
            f"--unit needs one label for each {noun}, and {len(mixed)} have several. Give each "
            f"{noun}'s own label with --clinical, or drop --unit to learn each image's:",
            mixed,
        )
    return names, replace(groups, joined=join_groups(names, groups.joined))


def unit_names(column: str, cells: Sequence[str], owners: Sequence[str] | None) -> list[str]:
    """One spelling for each id. `owners` are the patients, each of whom may have a 'slide 1'."""
    keys = columns.cell_keys(column, cells)
    if columns.is_named(column, columns.GROUP):
        key_of = {cell: id_key(cell) for cell in set(cells)}
        keys = [key_of[cell] for cell in cells]
    if owners and columns.is_named(column, columns.SLIDE):
        owner_keys = {owner: id_key(owner) for owner in set(owners)}
        both = [f"{owner_keys[owner]}/{key}" for owner, key in zip(owners, keys, strict=True)]
        if len(set(both)) > len(set(keys)):
            keys = both
            cells = [f"{owner}/{cell}" for owner, cell in zip(owners, cells, strict=True)]
    spelling: dict[str, str] = {}
    return [spelling.setdefault(key, cell) for key, cell in zip(keys, cells, strict=True)]
