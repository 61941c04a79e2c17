from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

from pcsearch import InputError
from pcsearch.data.splitting.folds import fresh_folds
from pcsearch.data.splitting.splits import (
    assign_folds,
    hold_out,
    join_groups,
    partition_key,
    repeated_hold_outs,
)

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


def uneven(count, seed=0):
    """Labels and groups, for groups of unequal size that mostly hold one class."""
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), 4 + 3 * random.permutation(count))
    return (groups + (random.random(len(groups)) < 0.3)) % 2, groups


def test_seed_0_draws_what_saved_configs_were_scored_on():
    labels, groups = uneven(12)
    first_rows = np.unique(groups, return_index=True)[1]
    assert assign_folds(labels, groups, 5, 0)[first_rows].tolist() == [
        2,
        3,
        4,
        2,
        0,
        1,
        1,
        3,
        4,
        0,
        3,
        4,
    ]
    assert np.unique(groups[hold_out(labels, groups, 0.2, 0)[1]]).tolist() == [0, 3]
    assert np.unique(groups[hold_out(labels, groups, 0.25, 0)[1]]).tolist() == [0, 3, 7]


@pytest.mark.parametrize(("count", "partitions", "tolerance"), [(6, 3, 0.18), (30, 20, 0.07)])
def test_the_seed_changes_folds_of_unequal_groups(count, partitions, tolerance):
    labels, groups = uneven(count)
    draws = [assign_folds(labels, groups, 5, seed) for seed in range(20)]
    assert len(set(map(partition_key, draws))) >= partitions
    for folds in draws:
        assert np.abs(np.bincount(folds) / len(folds) - 0.2).max() < tolerance


@pytest.mark.parametrize("fraction", [0.15, 0.3, 0.4, 0.45])
def test_any_fraction_is_held_out(fraction):
    for labels, groups in (uneven(20), (PCPAM, np.arange(97))):
        kept, aside = hold_out(labels, groups, fraction, 0)
        assert len(aside) / len(labels) == pytest.approx(fraction, abs=0.015)
        assert labels[aside].mean() == pytest.approx(labels.mean(), abs=0.06)
        assert not set(groups[kept]) & set(groups[aside])


def test_fresh_folds_differ_from_the_datasets_and_one_anothers(cohort):
    fresh = fresh_folds(cohort, [0, 0, 1])
    assert len({partition_key(one.folds) for one in [cohort, *fresh]}) == 4
    one_group_a_fold = replace(cohort, groups=cohort.folds)
    with pytest.raises(InputError, match="Drop --repeats"):
        fresh_folds(one_group_a_fold, [1])
