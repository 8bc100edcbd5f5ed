"""Our allocator: learn continuous units, list whole plans near them, and let real fits decide.

A surrogate only proposes. Each candidate is fitted under its real measurement, and the one with
the lowest validation loss is the plan.
"""

from collections.abc import Sequence
from typing import Any

from budgetfx.allocation import least_squares
from budgetfx.allocation.allocator import Allocation
from budgetfx.plan import Market, Plan
from budgetfx.problem import Rows
from budgetfx.settings import Budget
from budgetfx.training.learner import Learner
from budgetfx.training.linear import LinearLearner


def allocate(learner: Learner[Any], markets: Sequence[Market], budget: Budget) -> list[Allocation]:
    if isinstance(learner, LinearLearner):
        return [Allocation([Plan(m, least_squares.best_plan(learner, m))]) for m in markets]
    from budgetfx.allocation.proposals import propose

    candidates = propose(learner, markets, budget)
    scores = iter(learner.validate(units for plans in candidates for units in plans))
    # Standard errors. Plans for bags were searched for on the validation data, which flatters them.
    doubt = 1 if isinstance(learner.problem.train, Rows) else 2
    allocations = []
    for market, plans in zip(markets, candidates, strict=True):
        own = [next(scores) for _ in plans]
        # The first candidate is the prior favourite: it yields only to a gain beyond luck.
        margins = [(score - own[0]).loss + doubt * (score - own[0]).se for score in own]
        clear = [i for i, margin in enumerate(margins) if margin < 0] or [0]
        best = min(clear, key=lambda i: own[i].loss)
        allocations.append(Allocation([Plan(market, plans[best])]))
    return allocations
