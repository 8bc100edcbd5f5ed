import numpy as np
import pytest

from budgetfx.core.errors import InfeasibleError
from budgetfx.core.plan import Market, Plan
from tests.simulated.worlds import sensors


def test_spend_counts_new_units_and_first_units():
    contexts = sensors(3, cost=[2, 1, 1], fixed_cost=[5, 3, 4], installed=[0, 2, 0])
    plan = Plan(Market.of(contexts, 20, whole=True), [2, 5, 0])
    assert plan.spend.tolist() == [9, 3, 0]
    assert plan.share.tolist() == [0.75, 0.25, 0]


def test_plan_is_immutable():
    plan = Plan(Market.of(sensors(2), 3, whole=True), [1, 2])
    with pytest.raises(ValueError, match="read-only"):
        plan.units[0] = 9


@pytest.mark.parametrize(
    ("units", "message"),
    [
        ([3, 2], r"3 \(x0\) \+ 2 \(x1\) = 5"),
        ([0.5, 1], "whole numbers"),
        ([0, 3], "bounds of 0 to 2"),
        ([np.nan, 1], "bounds"),
    ],
)
def test_infeasible_plan_is_refused(units, message):
    with pytest.raises(InfeasibleError, match=message):
        Plan(Market.of(sensors(2, max=[9, 2]), 4, whole=True), units)


def test_infeasible_bounds_name_the_sum():
    with pytest.raises(InfeasibleError, match=r"6 \(x0\) \+ 5 \(x1\) = 11.*budget of 10"):
        Market.of(sensors(2, cost=[2, 1], min=[3, 1], fixed_cost=[0, 4]), 10, whole=True)


def test_decimal_prices_that_add_up_are_affordable():
    market = Market.of(sensors(1, cost=[0.1]), 0.3, whole=True)
    assert market.room(market.lower).tolist() == [3]
