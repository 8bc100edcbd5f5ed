"""Plans for a network on a table. A surrogate only proposes them, and real fits decide."""

from collections.abc import Sequence

import numpy as np

from budgetfx.allocation.allocator import Budget, Case
from budgetfx.allocation.gradient import linear
from budgetfx.allocation.solvers.nearby import plans_near
from budgetfx.core.arrays import Array
from budgetfx.core.score import unless_beaten
from budgetfx.learners.learner import score_all

QUIET_START = 10.0  # times the budget, for the run that looks for effects that noise hides
NEARBY = 4  # plans fitted for each run


def best_plans(cases: Sequence[Case], budget: Budget) -> list[Array]:
    from budgetfx.allocation.solvers.joint import learn_units

    candidates, warm = [], []
    for learner, market in cases:
        simple = linear.simple_plans(learner.linear, market)
        candidates.append([linear.best_plan(learner.linear, market, simple), *simple[:1]])
        # Half of the warm start is spread evenly, so that it shuts out no context.
        warm.append(candidates[-1][0] * market.cost / market.total + 1 / len(market.cost))
    starts, boosts = np.vstack([warm, np.ones_like(warm)]), np.repeat([1, QUIET_START], len(cases))
    runs = learn_units([*cases, *cases], starts, boosts, budget.steps)
    for i, (learner, market) in enumerate(cases):
        halfway = learner.linear.noise.halfway()
        for units in runs[i :: len(cases)]:
            candidates[i] += list(plans_near(market, units, NEARBY, halfway))
    jobs = [(c.learner, units) for c, own in zip(cases, candidates, strict=True) for units in own]
    scores = iter(score_all(jobs, lambda learner, plans: learner.validate(plans)))
    return [plans[unless_beaten([next(scores) for _ in plans])] for plans in candidates]
