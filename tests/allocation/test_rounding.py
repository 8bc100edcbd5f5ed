import numpy as np
import pytest

from budgetfx.allocation.solvers.rounding import buy, spread
from budgetfx.core.plan import Market
from tests.simulated.worlds import sensors


def test_largest_remainder():
    market = Market.of(sensors(4), 10, whole=True)
    assert buy(market, np.array([0.46, 0.27, 0.18, 0.09])).tolist() == [4, 3, 2, 1]


def test_money_freed_by_a_cap_goes_to_the_others_in_proportion():
    market = Market.of(sensors(3, max=[2, 99, 99], cost=[1, 1, 2]), 14, whole=False)
    assert spread(market, np.array([9.0, 1, 2])) == pytest.approx([2, 4, 4])


def test_money_that_the_weighted_cannot_take_goes_to_the_rest():
    market = Market.of(sensors(3, max=[2, 99, 99]), 10, whole=False)
    assert spread(market, np.array([1.0, 0, 0])) == pytest.approx([2, 4, 4])


def test_a_fixed_cost_is_paid_only_for_a_whole_unit():
    market = Market.of(sensors(3, fixed_cost=[3, 3, 3]), 10, whole=False)
    assert spread(market, np.array([3.0, 2, 1])) == pytest.approx([2.4, 1.6, 0])
