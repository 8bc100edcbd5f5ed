import numpy as np
import pytest

from budgetfx.core.errors import DataError
from budgetfx.prepare.splits import Dealer


@pytest.mark.parametrize("method", ["blocks", "random", "each"])
@pytest.mark.parametrize(("count", "folds"), [(10, 5), (103, 2), (1000, 5), (1000, 30)])
def test_every_row_is_tested_once_and_blocks_stay_whole(method, count, folds):
    *dealt, whole = Dealer(count, method, 0).folds(folds)
    assert sorted(np.concatenate([parts.test for parts in dealt])) == list(range(count))
    for parts in (*dealt, whole, Dealer(count, method, 0).once()):
        sets = [rows for rows in parts[:3] if rows is not None]
        assert sorted(np.concatenate(sets)) == list(range(count))
        assert sum(len(set(parts.blocks[rows])) for rows in sets) == len(set(parts.blocks))
    assert whole.test is None


def test_one_split_is_runs_of_rows_dealt_by_the_seed():
    parts = Dealer(1000, "blocks", 0).once()
    assert list(map(len, parts[:3])) == [600, 200, 200]
    assert (parts.blocks == np.arange(1000) // 40).all()
    assert set(parts.test) != set(Dealer(1000, "blocks", 1).once().test)


def test_chronological_is_one_forward_test():
    forward, whole = Dealer(100, "chronological", 3).folds(5)
    assert np.concatenate(forward[:3]).tolist() == list(range(100))
    assert (len(forward.test), len(whole.train) + len(whole.validation)) == (20, 100)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("sizes", [[100] * 10, [960, 30, 10]])
def test_classes_in_runs_are_in_every_training_set(sizes, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    dealer = Dealer(1000, "blocks", seed, None, np.eye(len(sizes))[labels], "abcdefghij")
    for parts in (dealer.once(), *dealer.folds(5)):
        assert len(set(labels[parts.train])) == len(sizes)


@pytest.mark.parametrize("method", ["blocks", "random", "each"])
def test_groups_stay_whole_and_a_class_of_one_group_is_refused(method):
    groups = np.random.default_rng(0).integers(40, size=600)
    for parts in Dealer(600, method, 0, groups).folds(5)[:-1]:
        assert sum(len(set(groups[rows])) for rows in parts[:3]) == 40
    with pytest.raises(DataError, match="'rare' occurs in too few groups"):
        Dealer(600, method, 0, groups, np.eye(2)[1 * (groups == 7)], ["usual", "rare"]).folds(5)


def test_too_few_rows_are_refused():
    with pytest.raises(DataError, match="at least 10"):
        Dealer(9, "blocks", 0)
