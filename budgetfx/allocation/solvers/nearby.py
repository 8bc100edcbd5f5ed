"""Feasible plans close to learned units, which know nothing of lumps or fixed costs."""

import numpy as np

from budgetfx.allocation.solvers import knapsack
from budgetfx.allocation.solvers.rounding import spread
from budgetfx.core.arrays import Array
from budgetfx.core.plan import Market

CARE = knapsack.Care(depth=8, width=4, tolerance=1e-4)
UNFUNDED = 0.5  # how near to worth funding a context is taken to be, if it got nothing


def plans_near(market: Market, units: Array, count: int, halfway: Array | float = 1.0) -> Array:
    """`halfway` is the number of units that gives half of all that a context can give."""
    spend = units * market.cost
    if not market.whole:
        # The plan itself, and without its lightest contexts.
        cuts = np.sort(spend[spend > 0])[: max(1, count // 2)]
        return np.stack([spread(market, spend * (spend >= cut)) for cut in cuts.tolist() or [0]])
    # The loss is taken as sum(a / (n + halfway)), with each a such that `units` is its optimum.
    offset = np.broadcast_to(halfway, (count, len(units)))
    pull = market.cost * (units + offset) ** 2 * np.where(units > 0, 1, UNFUNDED)
    curves, scale = knapsack.Curves(pull / offset, pull, offset), market.total
    lower, upper = (np.tile(bound, (count, 1)) for bound in (market.lower, market.upper))
    best = knapsack.solve(market, curves[np.arange(1)], lower[:1], upper[:1], CARE, scale)[0]

    # The others each do without one of the units that were only just worth their price.
    fewer = np.maximum(best - 1, market.lower)
    price = market.spend(best) - market.spend(fewer)
    value = (curves.worth(best) - curves.worth(fewer))[0] / np.where(price > 0, price, np.nan)
    weakest = np.argsort(value, kind="stable")[: count - 1]
    upper[np.arange(1, len(weakest) + 1), weakest] = fewer[weakest]
    plans = knapsack.solve(market, curves, lower, upper, CARE, scale)
    return knapsack.fill(market, curves, plans, np.tile(market.upper, (count, 1)))
