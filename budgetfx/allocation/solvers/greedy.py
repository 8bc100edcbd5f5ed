"""Buy one unit at a time, each the best for its price."""

import numpy as np

from budgetfx.allocation.solvers.knapsack import Curves, demand, probes
from budgetfx.allocation.solvers.rounding import within_budget
from budgetfx.core.arrays import Array
from budgetfx.core.machine import one_blas_thread
from budgetfx.core.objective import Objective, Point
from budgetfx.core.plan import Market

SINGLY = 2_000  # purchases made one at a time; a budget may hold a billion
STRIDE = 0.9  # after those, each round buys all units that are this near to the best value
LOTS = 200  # into which a budget of continuous units is cut
MOST_FUNDED = 1_000  # each step grows with their square, so past this the funded come first


def greedy_plan(objective: Objective, market: Market) -> Array:
    lot = 1.0 if market.whole else market.total / LOTS / market.cost
    rank, purchases = market.name_rank, 0
    with one_blas_thread():
        point = objective.at(market.lower)
        while (more := np.minimum(lot, market.room(point.units))).any():
            units = point.units
            if np.count_nonzero(units) >= MOST_FUNDED and more[units > 0].any():
                more *= units > 0
            price = market.cost * more + market.fixed_cost * (units == 0)
            value = np.where(more > 0, point.falls(units + more) / (price + (more == 0)), -np.inf)
            tied = np.flatnonzero(value >= value.max() - 1e-10 * abs(value.max()))
            best, purchases = tied[np.argmin(rank[tied])], purchases + 1
            if purchases > SINGLY and units[best] > 0:
                point = objective.at(_round(point, market, best, value))
            else:
                point = point.plus(best, more[best])
    return point.units if market.whole else within_budget(market, point.units)


def _round(point: Point, market: Market, best: int, value: Array) -> Array:
    """Buy at once what funded contexts would get before the best value has fallen by a stride."""
    units = point.units
    curves = Curves.through(units, point.falls(probes(units)))
    rate = max(STRIDE * value[best], value.max(where=units == 0, initial=1e-300))
    more = demand(market, curves, np.array(rate), units, units + market.room(units)) - units
    more *= units > 0
    more = np.floor(more * min(1, market.left(units) / max(market.cost @ more, 1e-300)))
    more[best] = max(more[best], not more.any())
    return units + more
