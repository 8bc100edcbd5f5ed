"""The paper's second baseline: spend in proportion to the size of a uniform model's weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from budgetfx.allocation.allocator import Allocation
from budgetfx.allocation.rounding import buy, spread
from budgetfx.plan import Market, Plan
from budgetfx.problem import Array, Rows
from budgetfx.settings import Budget
from budgetfx.training.learner import Learner


def allocate(learner: Learner[Any], markets: Sequence[Market], budget: Budget) -> list[Allocation]:
    return [
        Allocation([Plan(*pair)]) for pair in zip(markets, plans(learner, markets), strict=True)
    ]


def plans(learner: Learner[Any], markets: Sequence[Market]) -> list[Array]:
    fits = learner.fit(_even_units(learner, market) for market in markets)
    return [buy(m, learner.weight_norms(fit)) for m, fit in zip(markets, fits, strict=True)]


def _even_units(learner: Learner[Any], market: Market) -> Array:
    """Uniform noise: every context is seen, so that each has weights to compare."""
    market = replace(market, fixed_cost=0 * market.cost)
    units = spread(market, np.ones(len(market.cost)), base=market.installed)
    return units if isinstance(learner.problem.train, Rows) else np.ceil(units - 1e-9)
