"""Plans for a network on a table. A surrogate only proposes them, and real fits decide."""

from collections.abc import Sequence

import numpy as np

from budgetfx.allocation import least_squares
from budgetfx.allocation.choice import unless_beaten
from budgetfx.allocation.joint import learn_units
from budgetfx.allocation.nearby import plans_near
from budgetfx.plan import Market
from budgetfx.problem import Array
from budgetfx.settings import Budget
from budgetfx.training.network import NetworkLearner

QUIET_START = 10.0  # times the budget, for the run that looks for effects that noise hides
NEARBY = 4  # plans fitted for each run


def best_plans(learner: NetworkLearner, markets: Sequence[Market], budget: Budget) -> list[Array]:
    linear = learner.linear
    simple = [least_squares.simple_plans(linear, market) for market in markets]
    exact = [least_squares.best_plan(linear, *pair) for pair in zip(markets, simple, strict=True)]
    even = np.ones((len(markets), len(markets[0].cost)))
    # Half of the warm start is spread evenly, so that it shuts out no context.
    warm = np.stack([u * m.cost / m.total for u, m in zip(exact, markets, strict=True)])
    warm += even / even.shape[1]
    boosts = np.repeat([1.0, QUIET_START], len(markets))
    runs = learn_units(learner, [*markets, *markets], np.vstack([warm, even]), boosts, budget.steps)

    halfway = linear.mean_per_context(linear.noise.halfway())
    candidates = [
        [
            exact[i],
            *simple[i][:1],
            *(
                near
                for u in runs[i :: len(markets)]
                for near in plans_near(market, u, NEARBY, halfway)
            ),
        ]
        for i, market in enumerate(markets)
    ]
    scores = iter(learner.validate(units for plans in candidates for units in plans))
    return [plans[unless_beaten([next(scores) for _ in plans])] for plans in candidates]
