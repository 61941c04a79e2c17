"""Opening a cohort's files, and leaving out those that cannot serve."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from pcsearch.data.cohort import Cohort
from pcsearch.data.importing.masks import painted
from pcsearch.data.pixels.scanning import ImageFile, copy_clusters, scan
from pcsearch.data.problems import Problems
from pcsearch.data.splitting.splits import join_groups
from pcsearch.errors import count_of


def with_images(cohort: Cohort, problems: Problems, *, skip_unreadable: bool = False) -> Cohort:
    """The images that can be read. Any that has a digest must still have those pixels."""
    scanned = scan([cohort.file(row) for row in range(len(cohort))])
    rows = list(zip(cohort.names, cohort.digests, scanned, strict=True))
    faults = [f"{name}: {why}" for name, _, why in rows if not isinstance(why, ImageFile)]
    problems.unreadable(faults, skip=skip_unreadable)
    readable = [(name, digest, one) for name, digest, one in rows if isinstance(one, ImageFile)]
    if changed := [name for name, digest, image in readable if digest not in ("", image.digest)]:
        problems.error(
            "These images have other pixels than when they were listed. Restore them. To accept "
            "them in a table of samples, empty their cells under 'digest':",
            changed,
        )
    images = [image for _, _, image in readable]
    kept = cohort.subset([isinstance(one, ImageFile) for one in scanned]) if faults else cohort
    return replace(kept, images=images, digests=[image.digest for image in images])


def without_masks(cohort: Cohort, named: Collection[str], problems: Problems) -> Cohort:
    """Leave out masks that their names did not give away. A file that a row names is trusted."""
    if blank := [name for name, one in zip(cohort.names, cohort.images, strict=True) if one.blank]:
        problems.warn(
            f"Consider removing {count_of(len(blank), 'image')} of one flat colour:", blank
        )
    masks = set(compress(cohort.names, painted(cohort.images)))
    if trusted := sorted(masks.intersection(named)):
        problems.warn("These images look like masks, not tissue. Check the table:", trusted)
    left_out = sorted(masks.difference(named))
    problems.leave_out("image", "of a few flat colours, as masks are", left_out, warn=True)
    return _without(cohort, left_out)


def without_contradictions(cohort: Cohort, problems: Problems) -> Cohort:
    twins, labels = _with_several_labels(cohort, cohort.digests), cohort.cells("label")
    if twins:
        problems.warn(
            f"Left out {count_of(len(twins), 'set')} of identical images with different labels:",
            [" = ".join(f"{cohort.names[row]} ({labels[row]})" for row in rows) for rows in twins],
        )
    names = [cohort.names[row] for rows in twins for row in rows]
    problems.leave_out("image", "whose identical twin has another label", names)
    return _without(cohort, names)


def copies_in(cohort: Cohort) -> np.ndarray:
    """A number for each image, which it shares with its copies."""
    copies = copy_clusters(cohort.digests, [image.signature for image in cohort.images])
    # Glass looks the same on every slide, so equal blank tiles say nothing of their patients.
    has_ids = bool(cohort.id_column or "source" in cohort.roles)
    glass = [image.blank and has_ids for image in cohort.images]
    return np.where(glass, len(cohort) + np.arange(len(cohort)), copies).astype(np.int64)


def with_copies_together(cohort: Cohort, copies: np.ndarray, problems: Problems) -> Cohort:
    if cohort.unit is None and (mixed := _with_several_labels(cohort, copies.tolist())):
        problems.warn(
            f"Found {count_of(len(mixed), 'set')} of likely copies with different labels. Each set "
            "shares a fold; check their labels:",
            [" ~ ".join(cohort.names[row] for row in rows) for rows in mixed],
        )
    return replace(cohort, groups=join_groups(copies, cohort.groups))


def _with_several_labels(cohort: Cohort, keys: Sequence[Hashable]) -> list[list[int]]:
    """The rows that share a key, wherever their labels differ."""
    members, labels = defaultdict(list), cohort.cells("label")
    for row, key in enumerate(keys):
        members[key].append(row)
    return [rows for rows in members.values() if len({labels[row] for row in rows}) > 1]


def _without(cohort: Cohort, names: Collection[str]) -> Cohort:
    unwanted = set(names)
    return cohort.subset([name not in unwanted for name in cohort.names]) if unwanted else cohort
