"""Our allocator: the exact optimum for a linear model, and learned units for the others."""

from collections.abc import Sequence
from typing import Any, cast

from budgetfx.allocation import least_squares
from budgetfx.allocation.allocator import Allocation
from budgetfx.plan import Market, Plan
from budgetfx.settings import Budget
from budgetfx.training.bags import BagLearner
from budgetfx.training.learner import Learner
from budgetfx.training.linear import LinearLearner


def allocate(learner: Learner[Any], markets: Sequence[Market], budget: Budget) -> list[Allocation]:
    if isinstance(learner, LinearLearner):
        plans = [
            least_squares.best_plan(learner, market, least_squares.simple_plans(learner, market))
            for market in markets
        ]
    elif isinstance(learner, BagLearner):
        from budgetfx.allocation import bag_plans

        plans = bag_plans.best_plans(learner, markets, budget)
    else:
        from budgetfx.allocation import network_plans

        plans = network_plans.best_plans(cast(Any, learner), markets, budget)
    return [Allocation([Plan(*pair)]) for pair in zip(markets, plans, strict=True)]
