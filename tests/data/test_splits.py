import numpy as np
from hypothesis import given, strategies as st

from pcsearch.data.splits import assign_folds, hold_out, join_groups, repeated_hold_outs

PCPAM = np.repeat([0, 1], [55, 42])


@given(st.integers(0, 10**6), st.integers(5, 30), st.integers(2, 5), st.booleans())
def test_groups_stay_whole_and_no_fold_is_empty(seed, count, classes, pure):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), rng.integers(1, 9, count))
    labels = groups % classes if pure else rng.integers(classes, size=len(groups))
    folds = assign_folds(labels, groups, 5, seed)
    assert set(folds) == set(range(5))
    assert all(len(set(folds[groups == group])) == 1 for group in range(count))
    if pure:
        for label in range(classes):
            assert len(set(folds[labels == label])) == min(5, len(set(groups[labels == label])))


def test_ungrouped_folds_are_stratified_and_follow_the_seed():
    folds = assign_folds(PCPAM, np.arange(97), 5, 0)
    assert list(np.bincount(folds[PCPAM == 0])) == [11] * 5
    assert sorted(np.bincount(folds[PCPAM == 1])) == [8, 8, 8, 9, 9]
    assert np.array_equal(folds, assign_folds(PCPAM, np.arange(97), 5, 0))
    assert not np.array_equal(folds, assign_folds(PCPAM, np.arange(97), 5, 1))


def test_memberships_join_transitively():
    assert list(join_groups([0, 0, 1, 2, 3], ["a", "b", "b", "c", "a"])) == [0, 0, 0, 1, 0]


def test_nine_different_hold_outs_of_60_20_20():
    splits = repeated_hold_outs(PCPAM, np.arange(97), 0)
    assert len({tuple(test) for _, test in splits}) == 9
    for rest, test in splits:
        training, validation = hold_out(PCPAM[rest], rest, 0.25, 0)
        assert 57 <= len(training) <= 59 and {len(validation), len(test)} <= {19, 20}
        assert not set(rest) & set(test)
