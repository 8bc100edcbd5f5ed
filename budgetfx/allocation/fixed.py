"""The user's own plan."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from budgetfx.allocation.allocator import Allocation
from budgetfx.plan import Market, Plan
from budgetfx.settings import Budget
from budgetfx.training.learner import Learner


def allocate(learner: Learner[Any], markets: Sequence[Market], budget: Budget) -> list[Allocation]:
    """`budget.plan` holds the units per context by now; what is installed need not be listed."""
    return [
        Allocation([Plan(market, np.where(budget.plan == 0, market.installed, budget.plan))])
        for market in markets
    ]
