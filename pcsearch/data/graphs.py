"""Joining things that are linked, directly or through others."""

import numpy as np


def merged(sets: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each item's set, once the sets of every pair of linked items are one.

    `sets` (items,) counts from 0 in order of first appearance, and so does the result.
    `first` and `second` (links,) are the items at the two ends of each link.
    """
    if np.array_equal(sets[first], sets[second]):
        return sets
    # Only now, because most data has nothing to merge and SciPy is slow to import.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = sets.max() + 1
    links = coo_array((np.ones(len(first)), (sets[first], sets[second])), shape=(count, count))
    return connected_components(links, directed=False)[1].astype(np.int64)[sets]
