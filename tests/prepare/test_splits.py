import numpy as np
import pytest

from budgetfx.core.errors import DataError
from budgetfx.prepare.splits import SPLITS, split_bags, split_rows


@pytest.mark.parametrize("method", SPLITS)
@pytest.mark.parametrize("count", [10, 14, 26, 1003])
def test_every_row_and_every_block_is_in_one_split(method, count):
    parts = split_rows(count, method, seed=1)
    assert sorted(np.concatenate([rows for rows, _ in parts])) == list(range(count))
    blocks = [set(blocks) for _, blocks in parts]
    assert sum(map(len, blocks)) == len(set.union(*blocks))
    assert min(map(len, blocks)) >= 2


def test_blocks_are_contiguous_and_dealt_15_5_5():
    parts = split_rows(1000, "blocks", seed=0)
    assert [len(set(blocks)) for _, blocks in parts] == [15, 5, 5]
    assert all((rows // 40 == blocks).all() for rows, blocks in parts)
    assert set(parts[2][1]) != set(split_rows(1000, "blocks", seed=1)[2][1])


def test_chronological_tests_on_the_future():
    parts = split_rows(1000, "chronological", seed=3)
    assert [(rows[0], rows[-1]) for rows, _ in parts] == [(0, 599), (600, 799), (800, 999)]


def test_random_rows_make_at_most_100_blocks():
    assert [len(set(blocks)) for _, blocks in split_rows(400, "random", 0)] == [100, 80, 80]


def test_bags_are_dealt_60_20_20():
    parts = split_bags(160, seed=0)
    assert [len(part) for part in parts] == [96, 32, 32]
    assert sorted(np.concatenate(parts)) == list(range(160))


def test_too_few_rows_are_refused():
    with pytest.raises(DataError, match="at least 10"):
        split_rows(9, "blocks", 0)
